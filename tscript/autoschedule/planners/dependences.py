"""Finds independent loops where a nest has none: by cutting out the one turn that the others depend on, by private
copies of a sum, by tiles in time, or along a wavefront."""

from __future__ import annotations

from math import isqrt, prod

from tscript import ops
from tscript.analysis.nests import has_loops, mentions
from tscript.arith import solver
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import range_of
from tscript.autoschedule.estimates import span_of, typical, typical_count, work
from tscript.autoschedule.plan import Declined, Plan, is_parallel, loops_in, outermost_loops, size_of
from tscript.autoschedule.planners.threads import ENOUGH_TASKS, is_worth_threads, share
from tscript.core.dtypes import INT64
from tscript.nodes import For, Var, build
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.kinds import parallel
from tscript.schedule.primitives.partition import cut
from tscript.schedule.primitives.reorder import reorder
from tscript.schedule.primitives.rfactor_within import rfactor_within, sums_of
from tscript.schedule.primitives.shift import skew
from tscript.schedule.primitives.tile import tile
from tscript.schedule.primitives.tile_time import tile_time
from tscript.schedule.primitives.version import version
from tscript.schedule.sites import Site
from tscript.transforms.loops import ceiling

_MAX_COPIED_NODES = 500
_WORK_PER_COPIED = 64  # operations that pay for starting and adding up one element of a private copy
_SWEEPS = 8  # sweeps in one time tile
_WORK_PER_CELL = 18  # assumed operations per cell, to make a wavefront's tile worth a thread


def cut_pivots(plan: Plan) -> None:
    """Cut out the one iteration that writes what the others read, as `i == k` in `D[i, j] = f(D[i, k], D[k, j])`."""
    middles: set[Var] = set()
    for site in plan.loops():
        loop = site.stmt
        is_wanted = not has_loops(loop.body) or not plan.has_threads_around(site)
        if loop.var in middles or not is_wanted or is_parallel(loop) or size_of(loop) > _MAX_COPIED_NODES:
            continue
        if plan.is_movable(site) and len(site.carried) == 1 and (pivot := _pivot(site)):
            plan.tries(_cut_out, plan, loop, pivot, middles)


def _pivot(site: Site[For]) -> Polynomial | None:
    facts, inside, counter = site.facts, site.scope.inside, site.facts.atom(site.stmt.var)
    accesses = inside.by_memory.get(site.carried[0].first.memory, [])
    for write in (each for each in accesses if each.writes):
        for read in (each for each in accesses if not each.writes and each.buffer is write.buffer):
            for moving, fixed in zip(map(facts.exact, write.indices), map(facts.exact, read.indices), strict=True):
                factor, rest = moving.split(counter)
                if (
                    factor.value == 1
                    and (point := fixed - rest).is_stable
                    and inside.defined.isdisjoint(point.variables)
                ):
                    return point
    return None


def _cut_out(plan: Plan, loop: For, pivot: Polynomial, middles: set[Var]) -> None:
    before, middle, after = cut(plan.sch, loop, [pivot.expr(INT64), (pivot + 1).expr(INT64)])
    if not all(plan.is_independent(plan.site(each)) for each in (before, after)):
        raise Declined
    middles.add(middle.var)


def turn_substitutions(plan: Plan) -> None:
    """Run a factorisation by columns: in a row each sum needs the one before, but in a column only the pivot's."""
    for site in plan.loops():
        columns = site.stmt.body[0] if len(site.stmt.body) == 1 else None
        if not isinstance(columns, For) or not has_loops(columns.body) or size_of(columns) > _MAX_COPIED_NODES:
            continue
        if mentions(columns.stop, site.stmt.var) and _lacks_threads(plan, site) and plan.site(columns).carried:
            plan.tries(_turn, plan, site.stmt, columns)


def _turn(plan: Plan, rows: For, columns: For) -> None:
    reorder(plan.sch, columns, rows)
    site = plan.site(rows)
    if len(site.carried) != 1 or not (pivot := _pivot(site)):
        raise Declined
    _cut_out(plan, site.stmt, pivot, set())


def _lacks_threads(plan: Plan, site: Site[For]) -> bool:
    if any(map(is_parallel, loops_in(site.stmt))) or not plan.is_movable(site) or not site.carried:
        return False
    is_likely = not site.loops or (typical(work((site.stmt,), site.facts), site.facts) or 0) >= plan.machine.task_work
    return is_likely and is_worth_threads(plan, site) and not plan.has_threads_around(site)


def copy_sums(plan: Plan) -> None:
    """Give parallel tasks private copies of a sum. Sizes alone decide how many, so threads cannot change a result."""
    for site in plan.loops():
        if _lacks_threads(plan, site):
            plan.tries(_copy_sums, plan, site)


def _copy_sums(plan: Plan, site: Site[For]) -> None:
    loop, facts, sums = site.stmt, site.facts, sums_of(site, site)
    if any(
        each.first.buffer.dtype.kind == "float" and (plan.exact or each.first.buffer.dtype.bits < 32) for each in sums
    ):
        raise Declined
    shapes = ([build.cast(each.first.buffer.shape[axis], INT64) for axis in each.moving] for each in sums)
    copied = sum((build.product(shape) for shape in shapes), build.const(0, INT64))
    per_copy = build.apply(ops.MAX, copied * min(_WORK_PER_COPIED, plan.machine.task_work), plan.machine.task_work)
    count = span_of(loop, facts).expr(INT64)
    affordable = build.apply(ops.MAX, work((loop,), facts).expr(INT64) // per_copy, 1)
    copies = facts.canonical(build.apply(ops.MIN, affordable, ENOUGH_TASKS))
    if facts.interval(copies)[1] < 2 or facts.interval(count)[1] < 4:
        raise Declined
    if facts.interval(copies)[0] < 2:
        _, other = version(plan.sch, loop, copies >= 2)
        plan.in_order.add(other.var)
    size = build.apply(ops.MAX, ceiling(count, copies), 1)
    parts, _ = tile(plan.sch, loop, facts.canonical(size))
    rfactor_within(plan.sch, parts, parts)
    parallel(plan.sch, parts)
    top = plan.site(parts)
    plan.in_order.update(each.var for each in outermost_loops(top.siblings[top.position + 1 :][: len(sums)]))


def tile_in_time(plan: Plan) -> None:
    """Tile repeated sweeps in time, so that a block of rows takes several steps while it is in the cache."""
    for site in plan.loops():
        loop, facts = site.stmt, site.facts
        sweeps = [
            each for each in loop.body if isinstance(each, For) and not mentions((each.start, each.stop), loop.var)
        ]
        if not 0 < len(sweeps) == len(loop.body) <= _SWEEPS // 2 or len({has_loops(each.body) for each in sweeps}) > 1:
            continue
        if plan.is_in_order(site):
            continue
        is_flat = not has_loops(sweeps[0].body)
        arrays = {access.buffer for access in site.scope.inside}
        most = sum(prod(facts.interval(size)[1] for size in each.shape) * each.dtype.bytes for each in arrays)
        if most <= (plan.machine.caches.l1 if is_flat else plan.machine.caches.l2) or is_parallel(loop):
            continue
        is_long = range_of(span_of(loop, facts))[1] >= 2 and typical_count(sweeps[0], facts) >= 8 * _SWEEPS
        if is_long and _repeats(site) and site.carried and all(plan.is_independent(plan.site(e)) for e in sweeps):
            plan.tries(_tile_in_time, plan, site, sweeps, is_flat)


def _repeats(site: Site[For]) -> bool:
    """Whether each iteration writes the same elements again, and not a new row of a table."""
    counter = site.facts.atom(site.stmt.var)
    return any(
        all(site.facts.form(index).split(counter)[0].value == 0 for index in each.indices)
        for each in site.scope.inside
        if each.writes
    )


def _tile_in_time(plan: Plan, site: Site[For], sweeps: list[For], is_flat: bool) -> None:
    if plan.has_threads_around(site) or not any(
        mentions(e.indices, sweeps[0].var) for e in site.scope.inside if e.writes
    ):
        raise Declined
    rows: list[Loop] = list(sweeps)
    if is_flat:  # a stretch of elements stands for a row
        row_bytes = sum({access.buffer: access.buffer.dtype.bytes for access in site.scope.inside}.values())
        length = max(plan.machine.caches.l1 // (2 * _SWEEPS * row_bytes), 2)
        rows = [tile(plan.sch, each, 1 << length.bit_length() - 1)[0] for each in sweeps]
    first = plan.site(rows[0])
    height = ceiling(span_of(first.stmt, first.facts).expr(INT64), ENOUGH_TASKS // 2)
    share(plan, tile_time(plan.sch, site.stmt, _SWEEPS // len(sweeps), first.facts.canonical(height)))


def follow_wavefronts(plan: Plan) -> None:
    """Where each cell needs its earlier neighbours, tile the nest and run each diagonal's tiles in parallel."""
    for site in plan.loops():
        rows = site.stmt
        columns = rows.body[0] if len(rows.body) == 1 else None
        if not isinstance(columns, For) or has_loops(columns.body) or mentions((columns.start, columns.stop), rows.var):
            continue
        is_wide = all(
            typical_count(each, site.facts) >= 4 * size
            for each, size in zip((rows, columns), _wave_tile(plan), strict=True)
        )
        if is_wide and _lacks_threads(plan, site) and _is_on_cells(site, columns) and plan.site(columns).carried:
            with solver.limited(1):  # skewed tiles have many clamps in their bounds
                any(plan.tries(_wavefront, plan, rows, columns, slope) for slope in (0, 1))


def _wave_tile(plan: Plan) -> tuple[int, int]:
    height = max(isqrt(plan.machine.task_work // _WORK_PER_CELL // 2), 2)
    return height, 2 * height


def _is_on_cells(site: Site[For], columns: For) -> bool:
    writes = [each for each in site.scope.inside.all if each.writes and each.memory not in site.scope.inside.defined]
    if not all(site.facts.form(index).is_stable for each in writes for index in each.indices):
        return False
    return all(mentions(each.indices, site.stmt.var) and mentions(each.indices, columns.var) for each in writes)


def _wavefront(plan: Plan, rows: For, columns: For, slope: int) -> None:
    sch, (height, width) = plan.sch, _wave_tile(plan)
    row_tiles, inner_rows = tile(sch, rows, height)
    across = skew(sch, columns, inner_rows, slope) if slope else columns
    if slope:
        reorder(sch, across, inner_rows)
    column_tiles, inner_columns = tile(sch, across, width)
    reorder(sch, column_tiles, inner_rows, inner_columns)
    waves = skew(sch, column_tiles, row_tiles, 1 + slope)
    reorder(sch, waves, row_tiles)
    parallel(sch, row_tiles)
    plan.close([waves], "it runs along a wavefront")
