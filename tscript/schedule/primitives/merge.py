"""`merge`."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import Order
from tscript.core.dtypes import INT64
from tscript.nodes import Body, Expr, For, LoopKind, Scope, Var, build
from tscript.nodes.traversal import bound_by, walk
from tscript.schedule.bindings import guarded, has_stable_bounds
from tscript.schedule.counting import require_unit_step
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.sites import Site, parting
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.simplify import has_effect_on_rest
from tscript.transforms.substitute import substitute


@primitive("Merge", "*loops")
def merge(sch: State, *loops: Loop) -> LoopHandle:
    """Make one serial loop of several that follow each other, and likewise of the loops around each.

        for i in range(n):           for i_m in range(n):
            B[i] = A[i]                  B[i_m] = A[i_m]
        for j in range(n):               C[i_m] = B[i_m]
            C[j] = B[j]

    Where their ranges differ, each body gets a condition.
    """
    if len(loops) < 2:
        raise refusal("it needs at least two loops")
    merged = loops[0]
    for other in loops[1:]:
        while True:
            a, b = sch.loop(merged), sch.loop(other)
            tops = [top.up(top.stmt) for top in parting(a, b) or () if isinstance(top.stmt, For)]
            if len(tops) < 2 or len(a.around) != len(b.around):
                raise refusal("the loops must be in one body, or at one depth of loops that are", b.stmt)
            made = _joined(sch, *sorted(tops, key=lambda site: site.position))
            if tops[0].stmt is a.stmt:
                merged = made
                break
    assert isinstance(merged, LoopHandle)
    return merged


def _joined(sch: State, first: Site[For], second: Site[For]) -> LoopHandle:
    body, a, b = first.siblings, first.stmt, second.stmt
    between = body[first.position + 1 : second.position]
    scope = first.scope_of((a, *between, b))
    facts = scope.facts
    for loop in a, b:
        require_unit_step(loop)
        require_no_break(loop, nor_continue=True)
        if not has_stable_bounds(loop, facts):
            raise refusal(f"the bounds of the loop over `{loop.var.name}` read data or may fail", loop)
    require_seen(first, scope.inside)
    ours, others, theirs = (scope.inside.made_by(*part) for part in ((a,), between, (b,)))
    passed = scope.between(ours, others, [{}])
    if passed and (scope.between(others, theirs, [{}]) or _guards(between, b)):
        raise conflict(passed, "a statement between the loops must stay between them")
    dtype = a.var.dtype if a.var.dtype is b.var.dtype else INT64
    counter = Var(a.var.name if a.var.name.endswith("_m") else f"{a.var.name}_m", dtype)
    start, stop = (
        facts.canonical(build.apply(op, *(build.cast(getattr(loop, field), dtype) for loop in (a, b))))
        for op, field in ((ops.MIN, "start"), (ops.MAX, "stop"))
    )

    def part(loop: For) -> Body:
        tests: list[Expr] = [counter >= loop.start] * (facts.exact(start).key != facts.exact(loop.start).key)
        tests += [counter < loop.stop] * (facts.exact(stop).key != facts.exact(loop.stop).key)
        inner = (Scope(loop.body),) if has_effect_on_rest(loop.body) else loop.body
        return substitute(guarded(inner, build.all_of(tests), facts), {loop.var: build.cast(counter, loop.var.dtype)})

    parts = part(a), part(b)
    merged = For(start, stop, None, counter, parts[0] + parts[1], LoopKind.SERIAL, span=a.span)
    made: Body = (merged, *between) if passed else (*between, merged)
    scope = first.scope_of(made)
    later, earlier = (scope.inside.made_by(*each) for each in reversed(parts))
    if found := scope.between(later, earlier, [{counter: Order.LATER}]):
        raise conflict(
            found,
            f"one loop could reverse two accesses of `{found.first.buffer.name}`, which would then run as follows",
        )
    func = first.with_siblings((*body[: first.position], *made, *body[second.position + 1 :]))
    sch.commit(func)
    return sch.loop_handle(merged)


def _guards(between: Body, loop: For) -> bool:
    """Whether a loop may need some statements before it: for a name that they define, or for a check."""
    defined = {var for stmt in between for var in bound_by(stmt)}
    return bool(Accesses(between).failing) or not defined.isdisjoint(walk(loop))
