"""`reverse_compute_at`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.dependences import Dependences
from tscript.analysis.relations import Relations
from tscript.arith import solver
from tscript.nodes import Body, Expr, For, Stmt
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import BlockOrName, Loop
from tscript.schedule.legality import commit_keeping_kinds, require_never_before, require_no_break, require_seen
from tscript.schedule.nesting import Span, meeting_spans, nest_over
from tscript.schedule.primitives.compute_at import inserted, insertion_point, placed
from tscript.schedule.sites import Site
from tscript.schedule.stages import Stage
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import defined_variables


@primitive("ReverseComputeAt", "block loop", "preserve_unit_loops index")
def reverse_compute_at(
    sch: State, block: BlockOrName, loop: Loop, preserve_unit_loops: bool = False, index: int = -1
) -> None:
    """Move a consumer under a loop of its producers. Each of its iterations runs once, as soon as it can.

        for i, j in T.grid(4, 8): B[i, j] = 0    for i in range(4):
        for i, j in T.grid(4, 8):                    for j in range(8): B[i, j] = 0
            C[i, j] = B[i, j]                        for ax0 in range(8): C[i, ax0] = B[i, ax0]

    It goes last, or with `index=-2` just after the last producer, or at a position that `index` gives.
    """
    stage, target, top = placed(sch, block, loop, later=False)
    body, first, last = top.siblings, top.position, stage.top.position
    old = top.scope_of(body[first : last + 1])
    require_seen(top, old.inside)
    inputs = {each.memory for each in stage.reads}
    provided = [each for each in old.inside.made_by(*target.stmt.body) if each.writes and each.memory in inputs]
    if not provided:
        raise refusal(
            f"nothing under the loop over `{target.stmt.var.name}` writes what `{stage.name}` reads", target.stmt
        )
    stage.require_in_domain()
    stage.require_whole_runs(once=bool(stage.ordered) or stage.reads_old_output)
    if found := stage.scope.ordered(stage.others, stage.accesses):
        raise conflict(found, f"`{stage.name}` must stay after another access of `{found.first.buffer.name}`")
    producers = [n for n, stmt in enumerate(target.stmt.body) if Accesses([stmt], old.facts).written & inputs]
    position = insertion_point(index, producers[-1] + 1, len(target.stmt.body), target.stmt)
    with solver.budget(40):
        nest = _when_ready(stage, target, top, old, provided, preserve_unit_loops)
    made = (inserted(top, target, position, nest), *body[first + 1 : last])
    scope = top.scope_of(made)
    moved = scope.inside.made_by(*nest)
    others = [each for each in scope.inside.all if each not in moved]
    require_never_before(scope, moved, others, f"computing `{stage.name}` there")
    commit_keeping_kinds(sch, top.with_siblings((*body[:first], *made, *stage.without_it(), *body[last + 1 :])))


def _when_ready(
    stage: Stage, target: Site[For], top: Site[Stmt], scope: Dependences, provided: list[Access], keeps_units: bool
) -> Body:
    """The stage's nest for one iteration of the target: those instances whose inputs it is the last to write."""
    outer = [*target.loops[len(top.loops) :], target.stmt]
    if any(each.step is not None for each in outer) or not all(_is_reached(each, len(outer)) for each in provided):
        raise refusal("the loop must count up by 1, under no condition", target.stmt)
    for loop in outer:
        require_no_break(loop, nor_continue=True)
    relations = Relations(scope)
    axes = [axis.var for axis in stage.axes]
    reads = [each for each in scope.inside.made_by(*stage.block.body) if not each.writes]
    links = [
        relations.touched(read, axes).apply_range(relations.touched(write, slice(len(outer))).reverse())
        for read in reads
        for write in provided
        if read.memory is write.memory and read.buffer is write.buffer
    ]
    own = Relations(scope, relations.parameters)
    domain = own.touched(stage.point(stage.site, len(top.around))).range()
    if own.doubt:
        raise refusal(f"it is not known which iterations of `{stage.name}` run, since {own.doubt}", stage.block)
    ready = reduce(lambda a, b: a.union(b), links).intersect_params(relations.context()).lexmax() if links else None
    if ready is None or not relations.is_subset(domain, ready.domain()):
        raise refusal(f"some iterations of `{stage.name}` read nothing that the loop writes", stage.block)
    _require_order_kept(stage, ready, relations)
    facts = target.down(target.stmt.body[0]).outside()
    facts.bind_all(target.stmt.body)
    spans = meeting_spans(stage.block, stage.reads, provided, facts, set(defined_variables(target.stmt.body)))

    def attempt(spans: Sequence[Span | None]) -> Body | None:
        trial = nest_over(stage.block, spans, facts, keeps_units=keeps_units)
        visited = _visited(stage, target, top, trial, len(outer), relations)
        wanted = ready.reverse().wrap().flatten()
        if not relations.is_subset(wanted, visited):
            return None
        if relations.is_subset(visited, wanted):
            return trial

        def condition(_: list[For], values: list[Expr]) -> Expr:
            return relations.condition(wanted, visited, [*(each.var for each in outer), *values])

        return nest_over(stage.block, spans, facts, keeps_units=keeps_units, condition=condition)

    if (nest := attempt(spans) or attempt([None] * len(spans))) is None:
        raise refusal(f"it is not known which iterations of `{stage.name}` each of the loop's makes ready", target.stmt)
    return nest


def _is_reached(access: Access, depth: int) -> bool:
    return all(gate.depth >= depth for gate in access.place.gates())


def _visited(stage: Stage, target: Site[For], top: Site[Stmt], nest: Body, depth: int, like: Relations) -> Any:
    """The counters down to the target, with the values of the axes, at which a nest under it runs the stage."""
    holder = inserted(top, target, len(target.stmt.body), nest)
    site = next(
        each for each in Site(top.replaced(holder), top.effects, top.around, holder).inside() if each.stmt in nest
    )
    block = next(each for each in site.inside() if not isinstance(each.stmt, For))
    relations = like.for_scope(top.scope_of((holder,)))
    visited = relations.touched(stage.point(block, len(top.around)), slice(depth)).wrap().flatten()
    if relations.doubt:
        raise refusal(f"it is not known where `{stage.name}` would run, since {relations.doubt}", target.stmt)
    return visited


def _require_order_kept(stage: Stage, ready: Any, relations: Relations) -> None:
    if not stage.ordered:
        return
    names = [f"a{n}" for n in range(len(stage.axes))]
    kept = ", ".join(name for name, axis in zip(names, stage.axes, strict=True) if axis not in stage.ordered)
    element = solver.read("Map", f"{{ [{', '.join(names)}] -> [{kept}] }}")
    pairs = element.apply_range(element.reverse()).intersect(ready.domain().lex_lt_set(ready.domain()))
    if not relations.is_subset(pairs, ready.lex_le_map(ready)):
        raise refusal(f"`{stage.name}` would then take its terms in another order", stage.block)
