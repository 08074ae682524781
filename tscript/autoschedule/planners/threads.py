"""Shares independent loops between threads, where there is enough work to pay for waking them."""

from __future__ import annotations

from math import prod

from tscript.analysis.nests import mentions
from tscript.arith.ranges import range_of
from tscript.autoschedule.estimates import is_long_call, span_of, typical, work
from tscript.autoschedule.plan import STRAIGHT, Declined, Plan, is_parallel, loops_in, outermost_loops
from tscript.core.dtypes import INT64
from tscript.nodes import For, LoopKind, While
from tscript.nodes.traversal import walk
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.kinds import parallel, parallel_if
from tscript.schedule.primitives.tile import tile
from tscript.schedule.sites import Site
from tscript.transforms.widen import VECTORS, lanes_for

ENOUGH_TASKS = 16
_FEW_TASKS = 4
_LEAST_TASK = 8000  # operations in a task, enough to hide the divisions that recover its counters
_BLOCK = 2048  # iterations of an innermost loop: whole vectors and cache lines, whatever the dtype


def plan_threads(plan: Plan) -> None:
    pending: list[Loop] = list(reversed(outermost_loops(plan.func.body)))
    while pending:
        site = plan.site(pending.pop())
        loop = site.stmt
        if is_parallel(loop) or not (is_worth_threads(plan, site) or not plan.is_open(loop)):
            continue
        is_free = plan.is_open(loop) and not any(map(is_parallel, loops_in(loop))) and plan.is_independent(site)
        if not (is_free and plan.tries(_share_band, plan, site)) and loop.kind not in STRAIGHT:
            pending += reversed(outermost_loops(loop.body))


def is_worth_threads(plan: Plan, site: Site[For]) -> bool:
    """Whether the loop may have enough work. Deep in a nest it typically must, since the run-time test costs too."""
    if plan.is_in_order(site):
        return False
    amount = work((site.stmt,), site.facts)
    if sum(isinstance(each, For | While) for each in site.around) > 1:
        return (typical(amount, site.facts) or 0) >= plan.machine.task_work / 2
    return range_of(amount)[1] >= _enough_work(plan, site)


def _enough_work(plan: Plan, site: Site[For]) -> int:
    """The least work that pays for threads. It is less inside an outer loop, which keeps them awake."""
    is_repeated = any(isinstance(each, For | While) for each in site.around)
    return plan.machine.task_work * (1 if is_repeated else 2)


def _share_band(plan: Plan, site: Site[For]) -> None:
    """Make parallel the first loops of the band: as many as it takes to give every thread a task."""
    facts, chosen, tasks = site.facts, list[Loop](), 1
    for loop in plan.band(site):
        count = span_of(loop, facts).value
        is_innermost = loop.kind in STRAIGHT or not _is_deep(loop)
        if mentions((loop.start, loop.stop), *(each.var for each in chosen)) or loop.kind is LoopKind.UNROLL:
            break
        if is_innermost and chosen and not (tasks and tasks < _FEW_TASKS) and not _is_deep(loop):
            break
        if chosen and not tasks and (chosen[1:] or (typical(work(loop.body, facts), facts) or 0) < _LEAST_TASK):
            break
        chosen.append(tile(plan.sch, loop, _block(plan, loop, site))[0] if is_innermost else loop)
        if is_innermost or (tasks := tasks * (count or 0)) >= ENOUGH_TASKS:
            break
    most = prod(range_of(span_of(plan.site(each).stmt, plan.site(each).facts))[1] for each in chosen)
    if not chosen or most < 2 or (most < _FEW_TASKS and _has_more_inside(plan, chosen[-1])):
        raise Declined
    share(plan, chosen[0])
    for each in chosen[1:]:
        parallel(plan.sch, each)


def _is_deep(loop: For) -> bool:
    return any(isinstance(node, For | While) or is_long_call(node) for node in walk(loop.body))


def _block(plan: Plan, loop: For, top: Site[For]) -> int:
    """The iterations of an innermost loop in one task: enough to hide the divisions that recover its counters."""
    step = 1
    if loop.kind is LoopKind.VECTORIZED:
        step = lanes_for(loop, top.facts, plan.machine.vector_bits) * int(loop.annotations.get(VECTORS, 1))
    each = typical(work(loop.body, top.facts), top.facts) or 1
    wanted = min(_BLOCK, plan.machine.task_work / each / 8)
    return (1 << int(max(wanted // step, 1)).bit_length() - 1) * step


def _has_more_inside(plan: Plan, loop: Loop) -> bool:
    inner = (plan.site(each) for each in outermost_loops(plan.site(loop).stmt.body))
    counts = ((range_of(span_of(each.stmt, each.facts))[1], each) for each in inner if each.stmt.kind not in STRAIGHT)
    return any(
        count >= ENOUGH_TASKS and is_worth_threads(plan, each) and plan.is_independent(each) for count, each in counts
    )


def share(plan: Plan, loop: Loop) -> None:
    """Make the loop parallel, under a run-time test of its work if the sizes do not settle that."""
    site = plan.site(loop)
    amount, enough = work((site.stmt,), site.facts), _enough_work(plan, site)
    if range_of(amount)[0] < enough:
        parallel_if(plan.sch, loop, site.facts.canonical(amount.expr(INT64)) >= enough)
    elif not is_parallel(site.stmt):
        parallel(plan.sch, loop)
