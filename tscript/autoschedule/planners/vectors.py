"""Chooses for each nest the loop that runs in lanes, the tile around it, and the order of the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from math import ceil, gcd, prod
from typing import NamedTuple

from tscript.analysis.nests import has_loops, mentions
from tscript.arith.ranges import range_of
from tscript.autoschedule.cost import CostModel
from tscript.autoschedule.estimates import span_of
from tscript.autoschedule.plan import Plan, is_parallel, loops_in, outermost_loops, size_of
from tscript.autoschedule.planners.tiles import take_steps
from tscript.autoschedule.profile import Profile, Region
from tscript.autoschedule.tilings import Tiling, heaviest
from tscript.core.dtypes import INT64
from tscript.nodes import Expr, For, IntImm, Var, While, build
from tscript.nodes.traversal import statements
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.rfactor_lanes import only_accumulates
from tscript.schedule.primitives.version import version
from tscript.transforms.widen import lanes_for, why_not_widened

_MARGIN = 1.05  # what a plainer tiling may cost over the best, and still be taken
_TIE = 1.001  # within this ratio, tiling a whole band beats tiling its inner loops, for the sake of threads
_FEW = 8  # iterations; a nest may get a second version for calls in which a symbolic loop is this short
_GAIN = 2  # the speed-up that such a second version must bring
_MAX_COPIED_NODES = 600
_TRIES = 4  # how many of a loop's tilings are tried, if steps are refused
_MOST_ADDRESSES = 8  # row addresses that fit the scalar registers
_WAYS, _WAY_BYTES = 8, 4096  # of the L1 cache
_LONG_SUM = 24  # iterations
_MOST_ROWS, _MOST_ACCUMULATORS = 14, 28
_STREAMED_BYTES = (1024, 4096)  # of a row of accumulators, which stays in the first cache
_BLOCK_BYTES = 256  # of the rows of a block that is transposed


def plan_vectors(plan: Plan) -> None:
    pending: list[Loop] = list(reversed(outermost_loops(plan.func.body)))
    while pending:
        if (site := plan.find(pending.pop())) is None:
            continue
        if plan.is_open(site.stmt):
            pending += reversed(_Chooser(plan, site.stmt).take_best())
        else:
            pending += reversed(outermost_loops(site.stmt.body))


class _Choice(NamedTuple):
    cycles: float
    tiling: Tiling | None  # None leaves the loop as it is, and chooses for the loops inside it


class _Chooser:
    """`short` has the counters of the loops that are taken to have only a few turns."""

    def __init__(self, plan: Plan, top: For, short: Sequence[Var] = ()) -> None:
        self.plan, self.top, self.short = plan, top, short
        site = plan.site(top)
        self.profile, self.facts = Profile(site, dict.fromkeys(short, _FEW / 2)), site.facts
        self.loops = {loop.var: loop for loop in (*site.loops, *statements(top)) if isinstance(loop, For)}
        is_independent = cache(self._is_independent)
        self.model = CostModel(self.profile, plan.machine, is_independent)
        self.choices: dict[For, list[_Choice]] = {}
        for loop in reversed([each for each in statements(top) if isinstance(each, For)]):
            self.choices[loop] = self._ranked(loop)

    def _is_independent(self, var: Var) -> bool:
        loop = self.loops.get(var)
        return loop is not None and (is_parallel(loop) or self.plan.is_independent(self.plan.site(loop)))

    def take_best(self) -> list[Loop]:
        """Apply the cheapest tilings that are accepted. Gives the new loops that still need a plan."""
        made: list[Loop] = []
        pending = [self.top]
        while pending:
            loop = pending.pop()
            for _, tiling in self.choices[loop][:_TRIES]:
                if tiling is not None and self.plan.tries(self._take, tiling, made):
                    break
                if tiling is None:
                    pending += reversed(outermost_loops(loop.body))
                    break
            else:
                pending += reversed(outermost_loops(loop.body))
        return made

    def _take(self, tiling: Tiling, made: list[Loop]) -> None:
        band = [self.loops[var] for var in tiling.order]
        top = min(band, key=lambda loop: len(self.plan.site(loop).around))
        tiled = (var for var in (tiling.vector, tiling.row) if var is not None and self._may_be_short(var, top))
        needy = [var for var in tiled if self._needs_turns(tiling, top, var)]
        are_long = build.all_of(span_of(self.loops[var], self.facts).expr(INT64) > _FEW for var in needy)
        copy = version(self.plan.sch, top, are_long)[1] if needy else None
        made += take_steps(self.plan, self.model, tiling, band)
        if copy is not None:
            nest, names = self.plan.site(copy).stmt, {var.name for var in needy}
            short = [each.var for each in loops_in(nest) if each.var.name in names]
            made += _Chooser(self.plan, nest, short).take_best()

    def _may_be_short(self, var: Var, top: For) -> bool:
        """Whether the loop's count is a size that may be small, as a batch is, and the nest may be versioned."""
        count = span_of(self.loops[var], self.facts)
        is_size = count.is_stable and count.variables.isdisjoint((*self.facts.loops, *self.facts.values))
        is_copied = bool(self.short) or self.plan.is_in_order(self.plan.site(top))
        least, most = range_of(count)
        return is_size and least <= _FEW < most and not is_copied and size_of(top) <= _MAX_COPIED_NODES

    def _needs_turns(self, tiling: Tiling, top: For, var: Var) -> bool:
        """Whether another tiling is much faster than this one when the loop over `var` is short."""
        if len(self.profile.inside(top)) <= len(tiling.order):
            return False
        brief = _Chooser(self.plan, self.plan.site(top).stmt, [var])
        return brief.model.cycles(brief.profile.inside(brief.top), tiling) > _GAIN * brief.choices[brief.top][0].cycles

    def _ranked(self, loop: For) -> list[_Choice]:
        regions, inner = self.profile.inside(loop), outermost_loops(loop.body)
        deeper = {region for each in inner for region in self.profile.inside(each)}
        as_written = self.model.cycles([each for each in regions if each not in deeper], Tiling())
        choices = [_Choice(as_written + sum(self.choices[each][0].cycles for each in inner), None)]
        choices += [_Choice(self.model.cycles(regions, each), each) for each in self._tilings(loop, regions)]
        ranked = sorted(choices, key=lambda choice: choice.cycles)
        plain = next(each for each in choices if each.cycles <= ranked[0].cycles * _MARGIN)
        is_tiled = any(each.tiling and each.tiling.row is not None for each in ranked[:2])
        tiled = (each for each in ranked if each.tiling and each.cycles <= ranked[0].cycles * _TIE)
        best = next(tiled, plain) if is_tiled else plain
        return [best, *(each for each in ranked if each is not best)]

    def _tilings(self, loop: For, regions: list[Region]) -> Iterator[Tiling]:
        """The tilings to price for the band that starts at `loop`, the plainest first."""
        site = self.plan.site(loop)
        if has_loops(loop.body) and self.plan.is_in_order(site):  # a rarely run version is not worth much code
            return
        if not (band := self.plan.band(site)):
            if not is_parallel(loop) and self.plan.is_movable(site) and only_accumulates(site) and self._widens(loop):
                lanes, count = self._lanes(loop), self._count(loop)
                inner = regions[1:]
                for packs in (
                    (False, True) if inner and self.model.operands(heaviest(inner), loop.var, None) else (False,)
                ):
                    counts = (n for n in (1, 2, 4) if n * lanes <= count)
                    yield from (Tiling((loop.var,), loop.var, lanes, n, packs=packs) for n in counts)
            return
        body = band[-1].body
        is_deep = any(isinstance(stmt, For | While) for stmt in statements(body))
        for vector in reversed(band):
            others = [each.var for each in band if each is not vector]
            if self._count(vector) < 2 or vector.var in self.short:
                continue
            if self._widens(vector.replace(body=body)):
                lanes = self._lanes(vector.replace(body=body))
                plain = Tiling((*others, vector.var), vector.var, lanes)
                yield from self._around_loops(plain, regions) if is_deep else self._flat(plain, regions)
            elif vector is not band[-1] and not is_parallel(vector) and not has_loops(body):
                yield Tiling((*others, vector.var))

    def _widens(self, loop: For) -> bool:
        return why_not_widened(loop.replace(start=IntImm(0, loop.var.dtype)), exact=self.plan.exact) is None

    def _count(self, loop: For | Var) -> float:
        return self.profile.regions[loop if isinstance(loop, For) else self.loops[loop]].levels[-1].trips

    def _lanes(self, loop: For) -> int:
        lanes = lanes_for(loop, self.facts, self.plan.machine.vector_bits)
        while lanes > 2 and lanes // 2 >= self._count(loop.var):
            lanes //= 2
        return lanes

    def _flat(self, plain: Tiling, regions: list[Region]) -> Iterator[Tiling]:
        """The tilings of a band with no loop inside. Strided operands may be transposed in blocks."""
        yield plain
        assert plain.vector is not None
        crossed = [each for each in regions[-1].references if each.strides.get(plain.vector, 0) not in (0, 1)]
        for row in reversed(plain.order[:-1]):
            if sizes := [each.node.buffer.dtype.bytes for each in crossed if each.strides.get(row) in (1, -1)]:
                rows = int(min(self._count(row), _BLOCK_BYTES // max(sizes)))
                rest = [var for var in plain.order[:-1] if var is not row]
                for order in (row, plain.vector), (plain.vector, row):
                    yield Tiling((*rest, *order), plain.vector, plain.lanes, 1, row, rows)

    def _around_loops(self, plain: Tiling, regions: list[Region]) -> Iterator[Tiling]:
        assert plain.vector is not None
        vector, lanes = plain.vector, plain.lanes
        inner = [each for each in regions if each.levels[-1].var not in plain.order]
        heavy = heaviest(inner)
        most = ceil(self._count(vector) / lanes)
        counts = [n for n in (1, 2, 4) if n <= most]
        yield from (Tiling(plain.order, vector, lanes, n) for n in counts)
        if self.model.operands(heavy, vector, None):
            order = self._sharing_order(plain, heavy, None)
            yield from (Tiling(order, vector, lanes, n, packs=True) for n in counts)
        if all(
            isinstance(each.loop, For) and not any(vector in level.diverges for level in each.levels) for each in inner
        ):
            bytes_per_lane = self.plan.machine.vector_bits // 8 // lanes
            for n in {min(most, size // bytes_per_lane // lanes) for size in _STREAMED_BYTES if most > 4}:
                yield Tiling(plain.order, vector, lanes, min(n, 1024 // lanes), streams=True)
        for row in reversed(plain.order[:-1]) if not self.short else ():
            yield from self._register_tiles(plain, heavy, row, most)

    def _register_tiles(self, plain: Tiling, heavy: Region, row: Var, most: int) -> Iterator[Tiling]:
        """The tilings in which several rows share the vectors that they load."""
        assert plain.vector is not None
        vector, count = plain.vector, ceil(self._count(row))
        shared, sums = self.model.operands(heavy, vector, row), len(self.model.carried(heavy))
        loaded = [each for each in heavy.references if vector in each.varies and row not in each.varies]
        if not loaded or not sums or count < 2 or not isinstance(heavy.loop, For):
            return
        ends = self.loops[vector].start, self.loops[vector].stop
        if is_parallel(self.loops[row]) and mentions(ends, row):  # its blocks would not line up with the panels
            return
        if any(not {row, vector}.isdisjoint(level.diverges) for level in heavy.levels):
            return
        orders = [self._sharing_order(plain, heavy, row)]
        is_rectangle = not any(
            mentions((self.loops[each].start, self.loops[each].stop), *plain.order) for each in plain.order
        )
        if is_rectangle and not any(is_parallel(self.loops[each]) for each in (row, vector)):
            # If all panels fit a cache, the result is better written row by row.
            orders.append((*(each for each in plain.order[:-1] if each is not row), row, vector))
        is_constant = next(level for level in heavy.levels if level.var is vector).is_constant
        wraps = {order: self._wrapped(heavy, order, row, shared) for order in orders if shared and is_rectangle}
        for vectors in (n for n in ((1, 2, 3, 4) if is_constant else (1, 2, 4)) if n <= most):
            free = self.plan.machine.vector_registers - vectors * len(shared or loaded)
            for rows in _heights(heavy, row, free, vectors * sums):
                for order, packs in product(orders, (False, True) if shared else (False,)):
                    yield Tiling(order, vector, plain.lanes, vectors, row, rows, packs)
            for (order, outer), rows in product(wraps.items(), _uneven_heights(count, free, vectors * sums)):
                if outer is not None:
                    yield Tiling(order, vector, plain.lanes, vectors, row, rows, packs=True, wraps=outer)

    def _wrapped(self, heavy: Region, order: tuple[Var, ...], row: Var, shared: list[Expr]) -> Var | None:
        """The loop around the rows, if a tile may take rows from two of its iterations, as from two of an image."""
        terms = prod(each.trips for each in heavy.levels if each.var not in order)
        if row is order[0] or terms < _LONG_SUM or any(level.follows for level in heavy.levels):
            return None
        outer = order[order.index(row) - 1]
        loops = self.loops[outer], self.loops[row]
        is_fixed = all(span_of(each, self.facts).value and not is_parallel(each) for each in loops)
        return outer if is_fixed and not any(outer in self.profile.varies(each) for each in shared) else None

    def _sharing_order(self, plain: Tiling, heavy: Region, row: Var | None) -> tuple[Var, ...]:
        """The band's order with the loops that reuse a panel inside the loop over the panels."""
        assert plain.vector is not None
        moving = {var for value in self.model.operands(heavy, plain.vector, row) for var in self.profile.varies(value)}
        others = [var for var in plain.order[:-1] if var is not row]
        bounds = [(self.loops[var].start, self.loops[var].stop) for var in plain.order]
        outer = [var for var in others if var in moving or any(mentions(each, var) for each in bounds)]
        return (*outer, plain.vector, *(var for var in others if var not in outer), *([] if row is None else [row]))


def _heights(region: Region, row: Var, registers: int, sums: int) -> list[int]:
    """The counts of rows to offer for a tile that has so many registers, and so many accumulators in a row."""
    level = next(each for each in region.levels if each.var is row)
    count = ceil(level.trips)
    usual = _usual_height(count, registers, sums)
    if usual < 2:
        return []
    heights = [min(range(usual, usual // 2, -1), key=lambda rows: -count % rows), usual]
    if region.levels[-1].trips < _LONG_SUM:  # the C compiler unrolls a short sum, which takes registers
        return list(dict.fromkeys(heights))
    # In a long sum a taller tile pays, even if one accumulator is spilled for the scalar operand.
    tallest = min((registers - (registers < _MOST_ACCUMULATORS)) // sums, _rows_at_one_address(region, row))
    heights += [rows for rows in range(usual + 1, tallest + 1) if level.is_constant and count % rows == 0][-1:]
    return list(dict.fromkeys(heights))


def _usual_height(count: int, registers: int, sums: int) -> int:
    return min((registers - 1) // sums, _MOST_ACCUMULATORS // sums, _MOST_ADDRESSES, count)


def _uneven_heights(count: int, registers: int, sums: int) -> list[int]:
    """The heights to offer for tiles that wrap. Those help only if the usual tile leaves some rows over."""
    usual = _usual_height(count, registers, sums)
    return [rows for rows in (usual, usual - 1) if count % rows] if usual > 2 and count % usual else []


def _rows_at_one_address(region: Region, row: Var) -> int:
    """The most rows that a tile can address. Rows that fall in one cache set must also fit its ways."""
    most = _MOST_ROWS
    for each in (each for each in region.references if row in each.varies):
        stride = each.stride(row)
        sets = _WAY_BYTES // gcd(stride * each.node.buffer.dtype.bytes, _WAY_BYTES) if stride else 1
        most = min(most, _WAYS * sets if stride else _MOST_ADDRESSES)
    return most
