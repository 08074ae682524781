"""A plan in words: a sentence for each step, and the reason for each loop that is left to run in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tscript.analysis.control import leaves_early
from tscript.autoschedule.plan import STRAIGHT, Plan, loops_in
from tscript.autoschedule.planning import Planned
from tscript.nodes import PREFETCH, UNROLL_BY, Expr, For, IntImm, LoopKind, PrimFunc, While
from tscript.nodes.traversal import statements
from tscript.schedule.errors import ScheduleError
from tscript.schedule.handles import LoopHandle
from tscript.schedule.legality import require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import Step
from tscript.transforms.widen import VECTORS, why_not_widened
from tscript.writing.excerpts import clipped

# By primitive or annotation, with its arguments in braces. Those that only prepare for others have no sentence.
_SENTENCES = {
    PREFETCH: "prefetched {ann_val} bytes ahead in the loop over {block_or_loop}",
    UNROLL_BY: "took {ann_val} iterations at a time in the loop over {block_or_loop}",
    VECTORS: "took {ann_val} vectors at a time along {block_or_loop}",
    "cut": "cut the loop over {loop} at {points}",
    "distribute": "gave the parts of the loop over {loop} a loop each",
    "forward": "computed the values that the loop over {loop} names where they are used",
    "fuse": "made one loop of those over {loops}",
    "hoist": "took the checks and loads that do not change out of the loop over {loop}",
    "inline": "computed what the loop over {loop} stores where it is read",
    "jam": "moved the loop over {loop} inside the loops that it held",
    "merge": "merged the loops over {loops}",
    "parallel": "shared the loop over {loop} between threads",
    "parallel_if": "shared the loop over {loop} between threads, where the sizes give them enough work",
    "peel": "wrote out {count} iteration(s) of the loop over {loop}",
    "precompute": "computed {value} ahead into `{name}`, before the loop over {before}",
    "carry": "handed on in variables what each iteration of the loop over {loop} stores for the next",
    "prefetch": "fetched in the loop over {loop} the part of `{buffer}` for the next iteration of {outer}",
    "promote": "kept in variables the elements that the loop over {loop} updates",
    "reorder": "put the loops in the order {ordered_loops}",
    "rfactor_lanes": "made vectors along {loop}, with a partial result in each lane",
    "rfactor_order": "took the terms of a sum in the order {ordered_loops}",
    "rfactor_within": "gave each iteration of the loop over {loop} a copy of what it accumulates",
    "shift": "shifted the loop over {loop} by {amount}",
    "skew": "skewed the loop over {loop} by that over {outer}",
    "tile": "split the loop over {loop} into tiles of {size}",
    "tile_time": "ran {steps} steps of the loop over {loop} on each block of rows, with the blocks on threads",
    "unroll": "unrolled the loop over {loop}",
    "unswitch": "took a condition out of the loop over {loop}",
    "vectorize": "made vectors along {loop}",
    "version": "gave the loop over {loop} a second form, for large sizes",
}


def explained(planned: Planned) -> Iterator[tuple[For, str, str, str]]:
    """For each step with a sentence: its loop, the sentence, and the names of its planner and its primitive."""
    plan = planned.plan
    for planner, step in planned.steps:
        if (sentence := _SENTENCES.get(step.arguments.get("ann_key", step.primitive.name))) and (
            loop := _subject(step)
        ):
            shown = {name: _shown(value) for name, value in step.arguments.items()}
            yield loop, sentence.format(**shown), planner, step.primitive.name
    for loop in loops_in(plan.func):
        site = plan.site(loop)
        if loop.span and loop.kind is LoopKind.SERIAL and (reason := _why_in_order(plan, site)):
            yield loop, reason, "", ""


def _subject(step: Step) -> For | None:
    first = next(iter(step.arguments.values()))
    handle = first[0] if isinstance(first, tuple) else first
    before: PrimFunc | None = step.before
    return next((each for each in loops_in(before or ()) if each.var is handle.var), None)


def _shown(value: Any) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ", ".join(map(_shown, value))
    if isinstance(value, For | LoopHandle):
        return f"`{value.var.name}`"
    if isinstance(value, IntImm):
        return str(value.value)
    return f"`{clipped(value.script().strip().splitlines()[-1], 60)}`" if isinstance(value, Expr) else str(value)


def _why_in_order(plan: Plan, site: Site[For]) -> str | None:
    loop, name = site.stmt, f"the loop over `{site.stmt.var.name}`"
    if any(each.kind in STRAIGHT for each in site.loops):
        return None
    if reason := plan.closed.get(loop.var):
        is_first = not site.loops or plan.closed.get(site.loops[-1].var) != reason
        return f"left {name} as it is: {reason}" if is_first else None
    if leaves_early(loop.body):
        return f"kept {name} in order: it may end early"
    try:
        require_seen(site, site.scope.inside)
    except ScheduleError as error:
        return f"kept {name} in order: {error.message}"
    is_innermost = not any(isinstance(stmt, For | While) for stmt in statements(loop.body))
    if site.carried and (is_innermost or not any(each.kind is LoopKind.PARALLEL for each in site.loops)):
        found = site.carried[0]
        through = f"on each other through `{found.first.buffer.name}`"
        if found.first.memory in site.scope.inside.by_memory and not found.is_likely and found.doubt:
            return f"kept {name} in order: it is not known whether its iterations depend {through}, since {found.doubt}"
        return f"kept {name} in order: its iterations depend {through}"
    if not is_innermost:
        return None
    obstacle = why_not_widened(loop.replace(start=IntImm(0, loop.var.dtype)), exact=plan.exact)
    return f"made no vectors along `{loop.var.name}`" + (
        f", because of {obstacle}" if obstacle else ": they would not pay"
    )
