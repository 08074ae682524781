"""Guesses at what only a call knows: how long loops are, and how much work they do."""

from __future__ import annotations

import operator
from collections.abc import Callable
from math import prod
from weakref import WeakKeyDictionary

from tscript import ops
from tscript.analysis.regions import bounds
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Atom, Polynomial
from tscript.arith.ranges import range_of
from tscript.core.trampoline import Task, run
from tscript.nodes import Body, Buffer, Call, Expr, For, FuncCall, IntImm, Load, Node, Stmt, Store, Var, While
from tscript.nodes.traversal import bodies, children, statements, walk
from tscript.ops import Op
from tscript.transforms.substitute import defined_variables

# The value assumed for a symbolic size, by the number of nested symbolic loops. Many tile sizes divide these.
_SIZES = (960, 960, 960, 960, 96, 48)
DATA_COUNT = 24  # stands for the count of a `while`, or of a loop whose bounds come from data
_MATH_WORK = 20
_CALL_WORK = 2000
_MOST_TERMS = 8
_MAX_ATOM = 60  # nodes

_ARITHMETIC: dict[Op, Callable[..., float]] = {
    ops.MIN: min,
    ops.MAX: max,
    ops.CAST: float,
    ops.MUL: operator.mul,
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.FLOORDIV: lambda a, b: a / max(b, 1),
    ops.DIV: lambda a, b: a / max(b, 1),
    ops.FLOORMOD: lambda a, b: b / 2,
    ops.SHIFT_LEFT: lambda a, b: a * 2 ** min(max(b, 0), 6),
    ops.SHIFT_RIGHT: lambda a, b: a / 2 ** min(max(b, 0), 6),
}


_TYPICAL_SIZES: WeakKeyDictionary[Analyzer, int] = WeakKeyDictionary()


def typical_size(facts: Analyzer) -> int:
    """The value assumed for a symbolic size: smaller in a deeper nest, which would otherwise never finish."""
    if facts not in _TYPICAL_SIZES:
        depths: dict[Var, int] = {}
        for loop in reversed(facts.loops.values()):
            inner = (depths.get(each.var, 0) for each in statements(loop.body) if isinstance(each, For))
            depths[loop.var] = max(inner, default=0) + (
                range_of(span_of(loop, facts))[1] > _SIZES[0] and not isinstance(loop.stop, IntImm)
            )
        _TYPICAL_SIZES[facts] = _SIZES[min(max(depths.values(), default=0), len(_SIZES) - 1)]
    return _TYPICAL_SIZES[facts]


def typical(form: Polynomial, facts: Analyzer) -> float | None:
    """The form's value at typical sizes, halfway through each loop. None if it comes from data."""
    total = float(form.constant)
    for monomial, scale in form.terms.items():
        values = [value for atom in monomial if (value := _typical_atom(atom, facts)) is not None]
        if len(values) < len(monomial):
            return None
        total += scale * prod(values)
    return total


def _typical_atom(atom: Atom, facts: Analyzer) -> float | None:
    expr, (least, most) = atom.expr, atom.interval
    value: float | None = None
    if isinstance(expr, Var) and expr in facts.loops:
        start = typical(facts.exact(facts.loops[expr].start), facts) or 0
        value = start + (typical_count(facts.loops[expr], facts) - 1) / 2
    elif isinstance(expr, Var):
        value = None if expr.mutable else typical_size(facts)
        if not expr.mutable and (named := facts.values.get(expr)) is not None:
            form = facts.exact(named) if is_index(named.dtype) else None
            value = None if form is None or expr in form.variables else typical(form, facts)
    elif atom.wraps is not None:
        value = typical(atom.wraps, facts)
    elif isinstance(expr, Call) and expr.op in _ARITHMETIC and atom.size <= _MAX_ATOM:
        args = [typical(facts.exact(arg), facts) if is_index(arg.dtype) else None for arg in expr.args]
        value = None if None in args else _ARITHMETIC[expr.op](*args)
    return None if value is None else min(max(value, least), most)


def span_of(loop: For, facts: Analyzer) -> Polynomial:
    return facts.exact(loop.stop) - facts.exact(loop.start)


def typical_count(loop: For, facts: Analyzer) -> float:
    span = span_of(loop, facts)
    if span.value is not None:
        return max(span.value, 1)
    value, most = typical(span, facts), range_of(span)[1]
    sizes = {var for var in span.variables if var not in facts.loops and var not in facts.values}
    # Assume a typical count if the estimate is empty, or is small only because `n - m` assumes equal sizes.
    if value is not None and (value <= 0 or (value < DATA_COUNT and len(sizes) > 1)):
        value = typical_size(facts)
    return max(min(DATA_COUNT if value is None else value, most), 1)


def typical_bytes(buffer: Buffer, facts: Analyzer) -> float:
    return prod(typical(facts.exact(size), facts) or typical_size(facts) for size in buffer.shape) * buffer.dtype.bytes


def work(body: Body, facts: Analyzer, *counters: Var) -> Polynomial:
    """Roughly how many scalar operations a body does, in terms of outer variables other than `counters`."""
    return run(_work(body, facts, {*defined_variables(body), *counters}))


def _work(body: Body, facts: Analyzer, inner: set[Var]) -> Task[Polynomial]:
    total = Polynomial()
    for stmt in body:
        operands = [] if isinstance(stmt, For) else [child for child in children(stmt) if isinstance(child, Expr)]
        own = 2 * isinstance(stmt, Store)
        for node in walk(operands, lambda node: isinstance(node, Call) and not is_counting(node, facts)):
            own += _MATH_WORK if isinstance(node, Call) and node.op.ulps else isinstance(node, Call | Load)
        total += own + _CALL_WORK * sum(map(is_long_call, walk(operands)))
        for part in bodies(stmt).values():
            total += (yield _work(part, facts, inner)) * _count(stmt, facts, inner)
    return Polynomial(dict(list(total.terms.items())[:_MOST_TERMS]), total.constant)


def _count(stmt: Stmt, facts: Analyzer, inner: set[Var]) -> Polynomial | int:
    if not isinstance(stmt, For):
        return DATA_COUNT if isinstance(stmt, While) else 1
    span = span_of(stmt, facts)
    box = None if typical(span, facts) is None else bounds(facts, span, inner)
    is_known = box is not None and box[1].is_stable and (box[1].value is None or box[1].value < 2**30)
    return box[1] if box and is_known else DATA_COUNT


def is_long_call(node: Node) -> bool:
    """Whether the node calls a function. Short ones have been inlined, so this one probably has loops."""
    return isinstance(node, FuncCall)


def is_counting(expr: Expr, facts: Analyzer) -> bool:
    """Whether it is arithmetic on counters and sizes alone."""
    return is_index(expr.dtype) and facts.form(expr).is_stable
