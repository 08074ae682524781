"""What the loop optimiser asks about a nest of loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.dependences import Dependences
from tscript.analysis.layouts import flat_index
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import extremes
from tscript.core.trampoline import Task, run
from tscript.nodes import Assign, Body, Call, Expr, For, Load, Node, Stmt, Store, Var
from tscript.nodes.traversal import bodies, children, statements, walk

_MATH_COST = 20
_UNKNOWN_COUNT = 16


def perfect(loop: For, facts: Analyzer) -> list[For]:
    """The loops that are each the whole body of the one before, with counts that depend on none of them."""
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], For):
        count = facts.exact(inner.stop)
        if not count.is_stable or not count.variables.isdisjoint(outer.var for outer in nest):
            break
        nest.append(inner)
    return nest


def nested(loops: Sequence[For], body: Body) -> Body:
    """`body` inside these loops, the first outermost."""
    for loop in reversed(loops):
        body = (loop.replace(body=body),)
    return body


def has_loops(body: Body) -> bool:
    return any(isinstance(stmt, For) for stmt in statements(body))


def assigned_outside(loop: For, inside: Accesses) -> list[Var]:
    """The mutable variables that carry a value from one iteration to the next."""
    return list({s.var: None for s in statements(loop.body) if isinstance(s, Assign) and s.var not in inside.defined})


def dependence(loop: For, facts: Analyzer, inside: Accesses | None = None) -> Expr | None:
    """A pointer through which one iteration may reach what another writes."""
    inside = inside or Accesses([loop])
    found = (each.first.memory for each in Dependences(facts, inside).carried(loop))
    return next((memory for memory in found if memory in inside.by_memory), None)


def is_independent(loop: For, facts: Analyzer) -> bool:
    inside = Accesses([loop])
    return not assigned_outside(loop, inside) and dependence(loop, facts, inside) is None


def independent_band(loop: For, facts: Analyzer) -> list[For]:
    """The outer loops of a perfect nest that may run in any order."""
    nest = perfect(loop, facts)
    return list(takewhile(lambda each: is_independent(each, facts) and facts.exact(each.stop).is_stable, nest))


def contiguous_loop(band: Sequence[For], facts: Analyzer) -> For | None:
    """The loop along which everything that the nest writes is contiguous."""
    inside = Accesses(band[-1:])
    stores = [access for access in inside if access.writes and access.memory not in inside.defined]
    return next(
        (each for each in reversed(band) if stores and all(stride(s, each.var, facts) == 1 for s in stores)), None
    )


def stride(access: Access, var: Var, facts: Analyzer) -> int | None:
    """How many elements an access moves as `var` grows by one: 0 if it stays, and None unless that is a constant."""
    position = facts.form(flat_index(access.buffer, access.indices))
    factor, rest = position.split(facts.atom(var))
    return None if var in rest.variables else factor.value


def mentions(node: Node | Iterable[Node], *variables: Var) -> bool:
    return any(type(found) is Var and any(found is var for var in variables) for found in walk(node))


def lane_bits(body: Body, facts: Analyzer) -> int:
    """How wide a lane this body needs. Counters do not count, since they become ramps in addresses."""
    widest = 8
    for node in walk(body, lambda node: not (isinstance(node, Expr) and _is_counting(node, facts))):
        if isinstance(node, Store) or (isinstance(node, Expr) and not _is_counting(node, facts)):
            dtype = node.buffer.dtype if isinstance(node, Store) else node.dtype
            widest = max(widest, max(dtype.bits, 32) if dtype.kind == "float" else dtype.bits * dtype.is_number)
    return widest


def _is_counting(expr: Expr, facts: Analyzer) -> bool:
    return is_index(expr.dtype) and facts.form(expr).is_stable


def work(body: Body, facts: Analyzer, inner: set[Var]) -> Polynomial:
    """Roughly how many scalar operations a body does, in terms of the variables that are not `inner`."""
    return run(_work(body, facts, inner))


def _work(body: Body, facts: Analyzer, inner: set[Var]) -> Task[Polynomial]:
    total = Polynomial()
    for stmt in body:
        operands = [child for child in children(stmt) if isinstance(child, Expr)]
        for node in walk(operands, lambda node: isinstance(node, Call) and not _is_counting(node, facts)):
            total += _MATH_COST if isinstance(node, Call) and node.op.ulps else isinstance(node, Call | Load)
        total += 2 * isinstance(stmt, Store)
        for part in bodies(stmt).values():
            total += (yield _work(part, facts, inner)) * _count(stmt, facts, inner)
    return total if len(total.terms) <= 8 else Polynomial(dict(list(total.terms.items())[:8]), total.constant)


def _count(stmt: Stmt, facts: Analyzer, inner: set[Var]) -> Polynomial | int:
    if not isinstance(stmt, For):
        return 1
    box = extremes(facts.exact(stmt.stop), lambda atom: not inner.isdisjoint(atom.variables))
    is_known = box is not None and box[1].is_stable and (box[1].value is None or box[1].value < 2**30)
    return box[1] if box and is_known else _UNKNOWN_COUNT
