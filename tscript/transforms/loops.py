"""Making and reshaping loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tscript import ops
from tscript.arith.analyzer import COMPARISONS, Analyzer
from tscript.arith.canonical import is_index
from tscript.core.dtypes import INT64
from tscript.nodes import Call, Expr, For, IntImm, Let, Load, LoopKind, Node, Stmt, Store, Var, build
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.transforms.substitute import defined_variables, refresh

UNROLL_LIMIT = "tscript.unroll"  # a loop with this annotation is written out if it runs at most so many statements


def counted(
    name: str, count: Expr | int, body: Callable[[Var], Iterable[Stmt]], kind: LoopKind = LoopKind.SERIAL
) -> For:
    """`for name in range(count)`. A plain number counts in int64."""
    stop = IntImm(count, INT64) if isinstance(count, int) else count
    var = Var(name, stop.dtype)
    return For(IntImm(0, stop.dtype), stop, None, var, tuple(body(var)), kind)


def is_counted(loop: For) -> bool:
    return loop.step is None and is_constant(loop.start, 0)


def constant_count(loop: For) -> int | None:
    return max(loop.stop.value, 0) if is_counted(loop) and isinstance(loop.stop, IntImm) else None


def counter_guards(loop: For, facts: Analyzer) -> list[Call]:
    """The comparisons that hold for a range of the counter, and depend on nothing else in the loop."""
    inner, counter = set(defined_variables(loop.body)), facts.atom(loop.var)
    guards = []
    for node in walk(loop.body):
        if isinstance(node, Call) and node.op in (ops.LT, ops.LE, ops.GT, ops.GE):
            for form in facts.constraints(node):
                slope, rest = form.split(counter)
                named = {var for var in walk(node) if isinstance(var, Var)}
                if slope.value and loop.var not in rest.variables and inner.isdisjoint(named):
                    guards.append(node)
    return guards


def from_zero(loop: For, facts: Analyzer) -> list[Stmt] | None:
    """The same loop counting from 0 by 1, after what evaluates its bounds once. None if that could overflow."""
    if loop.step is not None and not isinstance(loop.step, IntImm):
        return None
    step, dtype = 1 if loop.step is None else loop.step.value, loop.var.dtype
    limits = *facts.interval(loop.start), *facts.interval(loop.stop), step
    is_small = all(abs(limit) < 2**62 for limit in limits)
    if not step or not (is_small or (step == 1 and dtype.kind == "int")):
        return None
    start, stop = Var("start", dtype), Var("stop", dtype)
    end: Expr = stop
    if not is_small and not facts.is_nonnegative(facts.exact(loop.start)):  # no run gets through 2**63 iterations
        end = build.apply(ops.MIN, end, build.apply(ops.MIN, start, 0) + dtype.limits[1])
    if not is_small and (end is not stop or limits[2] < 0):
        end = build.apply(ops.MAX, end, start)
    distance = (build.cast(end, INT64) - build.cast(start, INT64)) * (1 if step > 0 else -1)
    count = build.apply(ops.FLOORDIV, distance + (abs(step) - 1), abs(step))

    def body(counter: Var) -> list[Stmt]:
        return [Let(build.cast(build.cast(start, INT64) + counter * step, dtype), loop.var), *loop.body]

    made = counted(loop.var.name, count, body, loop.kind).replace(span=loop.span, annotations=loop.annotations)
    return [Let(loop.start, start), Let(loop.stop, stop), made]


def ceiling(count: Expr, size: Expr | int) -> Expr:
    """How many groups of `size` it takes to hold `count`."""
    return (count + size - 1) // size


def with_wide_counters(nest: For, facts: Analyzer) -> For:
    """A nest of counted loops with int64 counters, which new arithmetic on them cannot make wrap.

    Indices and comparisons are widened first, while the old counters' ranges still show that they do not wrap.
    """
    counters = [stmt.var for stmt in statements(nest) if isinstance(stmt, For) and stmt.var.dtype is not INT64]
    narrowed: dict[Node, Expr] = {var: build.cast(var.replace(dtype=INT64), var.dtype) for var in counters}
    wide_counters: dict[Node, Var] = {cast: cast.args[0] for cast in narrowed.values() if isinstance(cast, Call)}

    def wide(expr: Expr) -> Expr:
        return facts.exact(expr).expr(INT64) if is_index(expr.dtype) and expr.dtype.bits < 64 else expr

    def widen_uses(node: Node) -> Node | None:
        if isinstance(node, Load | Store):
            return node.replace(indices=tuple(map(wide, node.indices)))
        if isinstance(node, Call) and node.op in COMPARISONS:
            forms = [facts.form(arg) for arg in node.args]
            variables = {var for form in forms for var in form.variables}
            is_on_data = variables.isdisjoint(facts.loops) and not variables.isdisjoint(facts.values)
            if all(form.is_stable for form in forms) and not is_on_data:
                return node.replace(args=tuple(map(wide, node.args)))
        return node.replace(stop=build.cast(wide(node.stop), INT64)) if isinstance(node, For) else None

    def widen_counters(node: Node) -> Node | None:
        if isinstance(node, For):
            return node.replace(start=IntImm(0, INT64), var=wide_counters.get(node.var, node.var))
        if isinstance(node, Call) and node.op is ops.CAST and node.args[0] in wide_counters:
            return build.cast(wide_counters[node.args[0]], node.dtype)
        return narrowed.get(node)

    return refresh(rewrite(rewrite(nest, widen_uses), widen_counters))
