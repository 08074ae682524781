"""`tile_time`."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.accesses import Access
from tscript.arith.ranges import range_of
from tscript.core.dtypes import INT64
from tscript.nodes import Body, For, If, Let, LoopKind, Stmt, Var, build
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import count_of, counter_value, extreme, require_unit_step
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.expressions import Value, expression, require_known_before
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import ceiling, counted
from tscript.transforms.substitute import free_variables, substitute

_LARGEST = 2**40  # of counts and rows, so that no sum of them wraps
_MOST_STEPS = 1024
_MOST_REACH = 64


@primitive()
def tile_time(sch: State, loop: Loop, steps: int, rows: Value) -> LoopHandle:
    """Run `steps` iterations of a loop over sweeps on some rows, before going on to the next rows.

        for t in range(8):                       for t_tile, phase in T.grid(2, 2):
            for i in range(n): B[i] = f(A)           for block in T.parallel(...):
            for i in range(n): A[i] = f(B)               for front, t in T.grid(..., 4):
                                                             if ...: B[front - 2 * t] = f(A)
                                                             if ...: A[front - 2 * t - 1] = f(B)

    Each sweep must be independent, and touch only rows near its own. In the first phase each block of at least `rows`
    rows narrows from sweep to sweep, so that it needs nothing from the others. The second fills the gaps between them.
    It gives the parallel loop.
    """
    site = sch.loop(loop)
    time, facts, height = site.stmt, site.facts, build.cast(expression(rows, site), INT64)
    require_known_before(height, site)
    if not 1 <= steps <= _MOST_STEPS:
        raise refusal(f"a tile takes from 1 to {_MOST_STEPS} steps, not {steps}", time)
    sweeps = _sweeps(site)
    reach = _reach(site)
    counts = [count_of(each, facts).expr(INT64) for each in (time, *sweeps)]
    if any(abs(end) > _LARGEST for each in (*counts, height) for end in facts.interval(each)):
        raise refusal("the counts may be so large that the new bounds would not fit int64", time)
    total, size = Var("rows", INT64), Var("block_rows", INT64)
    lag = (steps * len(sweeps) - 1) * reach  # of the last sweep behind the first

    def fronts(tile: Var, phase: Var, block: Var) -> Iterator[Stmt]:
        first, is_gap = block * size, build.equal(phase, 1)

        def turn(front: Var, step: Var) -> Iterator[Stmt]:
            for number, (sweep, count) in enumerate(zip(sweeps, counts[1:], strict=True)):
                behind = (step * len(sweeps) + number) * reach
                row = first + front - behind
                low, high = (build.apply(ops.SELECT, is_gap, *ends) for ends in ((0, 2 * behind), (2 * behind, size)))
                tests = front >= low, front < high, row >= 0, row < count
                values = {time.var: counter_value(time, tile * steps + step), sweep.var: counter_value(sweep, row)}
                yield If(build.all_of(tests), substitute(sweep.body, values), span=sweep.span)

        turns = build.apply(ops.MIN, counts[0] - tile * steps, steps)
        length = build.apply(ops.SELECT, is_gap, build.const(2 * lag, INT64), size)
        yield counted("front", length, lambda front: [counted(time.var.name, turns, lambda step: turn(front, step))])

    made: list[For] = []

    def phases(tile: Var) -> Body:
        def blocks(phase: Var) -> list[For]:
            count = ceiling(total, size) + phase
            made.append(counted("block", count, lambda block: fronts(tile, phase, block), LoopKind.PARALLEL))
            return [made[0].replace(span=time.span)]

        return (counted("phase", 2, blocks),)

    bindings = Let(extreme(ops.MAX, counts[1:]), total), Let(build.apply(ops.MAX, height, max(2 * lag, 1)), size)
    tiles = counted(f"{time.var.name}_tile", ceiling(counts[0], steps), phases).replace(span=time.span)
    sch.commit(site.replaced(*bindings, tiles))
    return sch.loop_handle(made[0])


def _sweeps(site: Site[For]) -> list[For]:
    time = site.stmt
    sweeps = [stmt for stmt in time.body if isinstance(stmt, For)]
    if not sweeps or len(sweeps) < len(time.body):
        raise refusal(f"the loop over `{time.var.name}` must hold nothing but loops", time)
    require_seen(site, site.scope.inside)
    for loop in time, *sweeps:
        require_unit_step(loop)
        require_no_break(loop, nor_continue=True)
        if not has_stable_bounds(loop, site.facts) or time.var in free_variables((loop.start, loop.stop)):
            raise refusal(f"the bounds of the loop over `{loop.var.name}` may change", loop)
    for sweep in sweeps:
        for found in site.down(sweep).carried:
            raise conflict(found, f"the rows of a sweep may depend on each other through `{found.first.buffer.name}`")
    return sweeps


def _reach(site: Site[For]) -> int:
    """How many iterations apart two sweeps can be, and still touch one element that either writes."""
    inside, reach = site.scope.inside, 0
    for memory in (each for each in inside.groups if each in inside.written and each not in inside.defined):
        accesses = inside.groups[memory]
        found = [_reach_along(site, accesses, axis) for axis in range(len(accesses[0].indices))]
        if (
            nearest := min((each for each in found if each is not None), default=None)
        ) is None or nearest > _MOST_REACH:
            raise refusal(f"a sweep may touch any row of `{accesses[0].buffer.name}`, not only near ones", site.stmt)
        reach = max(reach, nearest)
    return reach


def _reach_along(site: Site[For], accesses: list[Access], axis: int) -> int | None:
    """Where each index is one multiple of the number of its sweep's iteration, and an offset within constant limits."""
    facts, buffer = site.facts, accesses[0].buffer
    if buffer.strides and buffer not in facts.parameters:  # two rows may be one memory
        return None
    scales, windows = set(), []
    for access in accesses:
        if access.buffer is not buffer or len(access.place.loops) < 2:
            return None
        facts.bind_all(access.elements)
        sweep = access.place.loops[1]
        scale, rest = facts.exact(access.indices[axis]).split(facts.atom(sweep.var))
        scales.add(scale.value)
        windows.append((access.writes, *range_of(rest + scale * facts.exact(sweep.start))))
    if len(scales) > 1 or not (step := scales.pop()):
        return None
    gaps = (
        max(high - its_low, its_high - low)
        for writes, low, high in windows
        if writes
        for _, its_low, its_high in windows
    )
    return max(gaps) // abs(step)
