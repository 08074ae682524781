"""`compute_at`."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.nodes import Block, Body, For, Stmt
from tscript.schedule.errors import refusal
from tscript.schedule.handles import AT_ROOT, INLINED, BlockOrName, Loop
from tscript.schedule.legality import commit_keeping_kinds, require_never_before, require_seen
from tscript.schedule.nesting import meeting_spans, nest_over
from tscript.schedule.primitives.inline import compute_inline
from tscript.schedule.sites import Site, parting
from tscript.schedule.stages import Stage, require_no_new_unwritten_reads, require_used_only_in, require_written_first
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import defined_variables


@primitive("ComputeAt", "block loop", "preserve_unit_loops index")
def compute_at(sch: State, block: BlockOrName, loop: Loop, preserve_unit_loops: bool = False, index: int = -1) -> None:
    """Move a producer under a loop of its consumers, where it computes what each iteration needs.

        for i in range(8): B[i] = A[i]       for i in range(7):
        for i in range(7):                       for ax0 in range(2): B[i + ax0] = A[i + ax0]
            C[i] = B[i] + B[i + 1]               C[i] = B[i] + B[i + 1]

    It goes just before the first consumer, or with `index=-2` first, or at a position that `index` gives.
    """
    if loop is AT_ROOT or loop is INLINED:
        return compute_inline(sch, block) if loop is INLINED else None
    stage, target, top = placed(sch, block, loop, later=True)
    stage.require_temporary_outputs()
    body, first, last = top.siblings, stage.top.position, top.position
    left = stage.without_it()
    require_used_only_in(
        top,
        (*body[:first], *left, *body[first + 1 : last], *top.with_inner(target), *body[last + 1 :]),
        stage.writes,
        "the loop",
    )
    old = stage.top.scope_of(body[first : last + 1])
    require_seen(stage.top, old.inside)
    require_written_first(old, stage.outputs, f"may be read where `{stage.name}` has not just written it")
    uses = [access for access in target.scope.inside if access.memory in stage.outputs]
    for access in (each for each in uses if each.writes or each.stmt is target.stmt):
        raise refusal(f"the loop uses `{access.buffer.name}` for more than to read it in its body", access.stmt)
    if not uses:
        raise refusal(
            f"nothing under the loop over `{target.stmt.var.name}` reads what `{stage.name}` writes", target.stmt
        )
    stage.require_whole_runs()
    stage.require_settled_inputs()
    stage.require_in_domain()
    users = [
        n
        for n, stmt in enumerate(target.stmt.body)
        if not stage.outputs.isdisjoint(Accesses([stmt], target.facts).groups)
    ]
    position = insertion_point(index, 0, users[0], target.stmt)
    facts = target.down(target.stmt.body[position]).outside()
    facts.bind_all(target.stmt.body[position:])
    spans = meeting_spans(stage.block, stage.writes, uses, facts, set(defined_variables(target.stmt.body[position:])))
    spans = [None if axis in stage.ordered else span for axis, span in zip(stage.axes, spans, strict=True)]
    nest = nest_over(stage.block, spans, facts, keeps_units=preserve_unit_loops)
    holder = inserted(top, target, position, nest)
    scope = stage.top.scope_of(made := (*left, *body[first + 1 : last], holder))
    require_written_first(scope, stage.outputs, "might then be read where it has not been computed")
    moved, stayed = scope.inside.made_by(*nest), set(scope.inside.made_by(*left, *nest))
    later = [each for each in scope.inside.all if each.writes and each not in stayed]
    require_never_before(scope, later, moved, f"computing `{stage.name}` there")
    func = top.with_siblings((*body[:first], *made, *body[last + 1 :]))
    if not stage.covers_domain():
        if not stage.is_safe_everywhere():
            raise refusal(f"`{stage.name}` might then run, and fail, where its loops do not take it now", stage.block)
        require_no_new_unwritten_reads(top, func, (each.memory for each in stage.reads))
    commit_keeping_kinds(sch, func)
    return None


def placed(sch: State, block: BlockOrName, loop: Loop, *, later: bool) -> tuple[Stage, Site[For], Site[Stmt]]:
    """The stage, the loop, and the statement that holds the loop beside the one that holds the stage."""
    site, target = sch.block(block), sch.loop(loop)
    tops = parting(site, target)
    if tops is None or (tops[1].position > tops[0].position) != later:
        place = f"{'after' if later else 'before'} `{site.stmt.name}`, and not around it"
        raise refusal(f"the loop over `{target.stmt.var.name}` must come {place}", target.stmt)
    stage = Stage(sch, site, depth := len(tops[0].around))
    target = sch.loop(loop)
    if any(isinstance(each, Block) and each.axes for each in (*target.around[depth:], *stage.site.around[depth:])):
        raise refusal(f"`{stage.name}` and the loop are not in the same block", target.stmt)
    return stage, target, target.up(target.path[depth])


def insertion_point(index: int, least: int, most: int, loop: For) -> int:
    position = {-1: most, -2: least}.get(index, index)
    if not least <= position <= most:
        raise refusal(f"`index` must be -2, -1, or from {least} to {most}, not {index}", loop)
    return position


def inserted(top: Site[Stmt], target: Site[For], position: int, new: Body) -> Stmt:
    """What the top statement becomes."""
    body = target.stmt.body
    return top.with_inner(target, target.stmt.replace(body=(*body[:position], *new, *body[position:])))[0]
