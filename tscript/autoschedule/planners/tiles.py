"""The steps that give a band of loops a tiling."""

from __future__ import annotations

from math import ceil, prod

from tscript import ops
from tscript.analysis.borders import outcomes
from tscript.analysis.nests import has_loops, mentions
from tscript.analysis.regions import bounds
from tscript.autoschedule.cost import CostModel
from tscript.autoschedule.estimates import span_of, typical, typical_bytes, typical_count
from tscript.autoschedule.plan import Declined, Plan, is_parallel, loops_in, outermost_loops, size_of
from tscript.autoschedule.planners.threads import ENOUGH_TASKS, is_worth_threads, share
from tscript.autoschedule.profile import Profile, Region
from tscript.autoschedule.tilings import Tiling, heaviest, operands, repeating
from tscript.core.dtypes import INT64
from tscript.nodes import PREFETCH, Expr, For, If, Load, LoopKind, Var, build
from tscript.nodes.traversal import statements
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.annotate import annotate
from tscript.schedule.primitives.fuse import fuse
from tscript.schedule.primitives.jam import jam
from tscript.schedule.primitives.kinds import parallel, unroll, vectorize
from tscript.schedule.primitives.partition import cut
from tscript.schedule.primitives.precompute import precompute
from tscript.schedule.primitives.prefetch import prefetch
from tscript.schedule.primitives.promote import promote
from tscript.schedule.primitives.reorder import reorder
from tscript.schedule.primitives.rfactor_lanes import rfactor_lanes
from tscript.schedule.primitives.simplify import simplify
from tscript.schedule.primitives.tile import tile
from tscript.transforms.loops import ceiling
from tscript.transforms.widen import VECTORS

_TILES_PER_PANEL = 12  # a task with fewer tiles would not pay for packing its own panel
_TILES_PER_BLOCK = 4  # of an author's parallel loop, if its count is symbolic
_ELEMENTS_PER_BLOCK = 1024  # the same, for a parallel loop with no loop inside
_AHEAD = 4096  # the prefetch distance in a panel of weights, in bytes
_FEW_TILES = 32
_STREAMED_ROWS = 4
_MAX_STREAMED_NODES = 80
_SMALL_WINDOW = 27  # iterations; a window up to this size is unrolled
_MAX_UNROLLED_NODES = 1500


def take_steps(plan: Plan, model: CostModel, tiling: Tiling, order: list[For]) -> list[Loop]:
    """Apply the tiling. Gives the new loops that fill panels, which still need a plan."""
    steps = _Steps(plan, model, tiling, order)
    steps.take()
    return steps.unplanned


class _Steps:
    """`order` has the loops around a tile. `vector` and `row` are those within it, once they are split off."""

    def __init__(self, plan: Plan, model: CostModel, tiling: Tiling, order: list[For]) -> None:
        self.plan, self.sch, self.model, self.tiling = plan, plan.sch, model, tiling
        self.order: list[Loop] = list(order)
        self.vector, self.row = (self._named(var) for var in (tiling.vector, tiling.row))
        self.last = max(order, key=self._depth)
        self.is_deep = has_loops(self.last.body)
        self.terms: Loop | None = None  # the loop over what one dot product instruction sums
        self.sharing: list[Loop] = []  # the loops of `order` that reuse the same panels
        self.tasks: list[Loop] = []
        self.unplanned: list[Loop] = []
        self.panels: Loop | None = None  # the loop over the tiles along the vectors
        self.streamed: tuple[Loop, str] | None = None  # the loop that reads a long panel of weights, and the panel

    def _named(self, var: Var | None) -> Loop | None:
        return next((each for each in self.order if each.var is var), None)

    def _loop(self, loop: Loop) -> For:
        return self.plan.site(loop).stmt

    def _depth(self, loop: Loop) -> int:
        return len(self.plan.site(loop).around)

    def _count(self, loop: Loop) -> Expr:
        site = self.plan.site(loop)
        return span_of(site.stmt, site.facts).expr(INT64)

    def _is_within(self, loop: Loop, size: int) -> bool:
        return self.plan.site(loop).facts.interval(self._count(loop))[1] <= size

    def _reorder(self, *loops: Loop) -> None:
        if (depths := list(map(self._depth, loops))) != sorted(depths):
            reorder(self.sch, *loops)

    def _after(self, loop: Loop) -> list[Loop]:
        return self.order[self.order.index(loop) + 1 :]

    def take(self) -> None:
        self._keep_parallel_loops()
        if self.vector is None:
            self._reorder(*self.order)
            return
        if self.tiling.wraps is not None:
            self._fuse_rows()
        vector = self._tile_vector(self.vector)
        if self.tiling.packs:
            self._pack(vector)
        if self.row is not None:
            self._tile_rows(vector, self.row)
        elif self.tiling.streams:
            self._stream(vector)
        else:
            self._cut_triangles(vector)
            self._unroll_windows(vector)
            self._mark(self._without_fresh_end(vector))
        if self.streamed and self.panels and self.row is not None and self._has_few_tiles():
            # Prefetch the next panel while this one is in use, or its first tile would stall.
            self.plan.tries(prefetch, self.sch, self.streamed[0], self.panels, self.streamed[1])
        if self.tasks:
            share(self.plan, self.tasks[0])

    def _has_few_tiles(self) -> bool:
        """Whether a panel may serve so few tiles that the cache misses of the first one matter."""
        levels = (each for each in self._heaviest().levels if each.var in self.tiling.order)
        rows = prod(each.trips for each in levels if each.var is not self.tiling.vector and each.is_constant)
        return rows <= _FEW_TILES * self.tiling.rows

    def _keep_parallel_loops(self) -> None:
        """Keep the author's parallel loops outermost. One that is tiled leaves a parallel loop over blocks there."""
        kept: list[Loop] = []
        for loop in sorted((each for each in self.order if is_parallel(self._loop(each))), key=self._depth):
            if loop is not self.vector and loop is not self.row:
                kept.append(self.order.pop(self.order.index(loop)))
                continue
            unit = self.tiling.width if loop is self.vector else self.tiling.rows
            tiles = self.plan.site(loop).facts.exact(ceiling(self._count(loop), unit * ENOUGH_TASKS)).value
            usual = (
                ceil(_ELEMENTS_PER_BLOCK / unit) if not self.is_deep else _TILES_PER_BLOCK if loop is self.row else 1
            )
            blocks, inner = tile(self.sch, loop, unit * max(usual if tiles is None else tiles, 1))
            self.order[self.order.index(loop)] = inner
            self.vector, self.row = (inner if each is loop else each for each in (self.vector, self.row))
            kept.append(blocks)
        self.order[:0] = kept

    def _fuse_rows(self) -> None:
        """Make one loop of the rows and the loop around them, so that only the very last tile is short."""
        assert self.row is not None
        self._reorder(*self.order)
        at = self.order.index(self.row) - 1
        self.row = fuse(self.sch, self.order[at], self.row)
        self.order[at : at + 2] = [self.row]

    def _tile_vector(self, vector: Loop) -> Loop:
        """Tile the vector loop, and move the loop over its lanes inside the rest of the band. Gives that loop."""
        tiling, loop, later = self.tiling, self._loop(vector), self._after(vector)
        later = [each for each in later if each is not self.row or not self._is_within(each, tiling.rows)]
        is_plain = not (later or tiling.packs or tiling.streams or self._triangles(vector))
        if is_plain or self._is_within(vector, tiling.width):
            self.order.remove(lanes := vector)
        else:
            if mentions((loop.start, loop.stop), *(each.var for each in later)):  # all rows must have the same tiles
                self._reorder(*self.order)
            self.panels, lanes = tile(self.sch, vector, tiling.width)
            self.order[self.order.index(vector)] = self.panels
        self._reorder(*self.order, lanes)
        self.sharing = later
        return lanes

    def _without_fresh_end(self, vector: Loop) -> Loop:
        """Cut off the last terms of a sum, to run as scalars, if they read what the outer loop has just stored.

        A vector load would wait for that store to reach the cache, and the fold of its lanes would lengthen the chain.
        """
        site = self.plan.site(vector)
        outer = site.loops[-1] if site.loops and not self.plan.is_independent(site) else None
        if outer is None or not mentions(site.stmt.stop, outer.var):
            return vector
        if not any(each.first.memory in site.scope.inside.by_memory for each in self.plan.site(outer).carried):
            return vector
        rounded = build.apply(ops.MAX, self._count(vector) - 1, 0) // self.tiling.lanes * self.tiling.lanes
        return cut(self.sch, vector, [site.stmt.start + rounded])[0]

    def _mark(self, vector: Loop) -> None:
        (vectorize if self.plan.is_independent(self.plan.site(vector)) else rfactor_lanes)(self.sch, vector)
        if self.tiling.vectors > 1:
            annotate(self.sch, vector, VECTORS, self.tiling.vectors)

    def _pack(self, vector: Loop) -> None:
        heavy = self._heaviest()
        if (terms := self.model.terms(heavy)) > 1 and isinstance(heavy.loop, For):  # these lie together in a panel
            self.terms = self._in_groups(heavy.loop, terms)
        profile, region, values = self._operands(vector)
        if not all(profile.is_constant(value) for value in values) and self._share_out():
            profile, region, values = self._operands(vector)
        inner = region.loop
        assert isinstance(inner, For)
        panels = {value: f"{_loads(profile, value)[0].buffer.name}_panel" for value in values}
        for value, panel in panels.items():
            top = self.plan.site(inner).around[0]
            is_once = profile.is_constant(value) and isinstance(top, For)
            before = top if is_once and isinstance(top, For) else self._home(profile, region, value, vector)
            filling = precompute(self.sch, inner, value, before, panel, [vector, *filter(None, [self.terms])])
            if is_once:
                self.plan.close(filling[:1], "it runs only once")
            else:
                self.unplanned += filling[:1]
        weights = list(filter(profile.is_constant, values))
        size = sum(typical_bytes(load.buffer, profile.facts) for value in weights for load in _loads(profile, value))
        if size > self.plan.machine.caches.l1:
            streaming = self.plan.site(inner).loops[-1] if self.terms else inner
            annotate(self.sch, streaming, PREFETCH, _AHEAD)
            self.streamed = streaming, panels[weights[-1]]

    def _operands(self, vector: Loop) -> tuple[Profile, Region, list[Expr]]:
        site = self.plan.site(vector)
        top = next((each for each in site.loops if self.plan.is_open(each)), site.stmt)
        profile = Profile(self.plan.site(top))
        region = profile.regions[self._loop(self.terms)] if self.terms else heaviest(profile.inside(site.stmt)[1:])
        return profile, region, operands(profile, region, vector.var, self.row.var if self.row else None)

    def _home(self, profile: Profile, region: Region, value: Expr, vector: Loop) -> Loop:
        """The loop before which a panel is filled: the outermost that reuses it, or else the vector loop."""
        allowed = repeating(profile, region, value, self.row.var if self.row else None)
        for loop in self.plan.site(vector).loops:
            if loop.var in allowed and all(self._depth(loop) > self._depth(each) for each in self.tasks):
                return loop
        return vector

    def _heaviest(self) -> Region:
        return heaviest(each for each in self.model.profile.inside(self.last) if each.loop is not self.last)

    def _in_groups(self, loop: For, size: int) -> Loop:
        """Tile the loop by `size`, and give the unrolled inner loop. Leftover iterations get a loop of their own."""
        whole: Loop = loop
        if self.plan.site(loop).facts.exact(self._count(loop) % size).value != 0:
            rounded = build.apply(ops.MAX, self._count(loop), 0) // size * size
            whole, _ = cut(self.sch, loop, [self._loop(loop).start + rounded])
        groups, turns = tile(self.sch, whole, size)
        simplify(self.sch, groups)
        unroll(self.sch, turns)
        return turns

    def _stream(self, vector: Loop) -> None:
        """Accumulate in memory, several rows at a time: more loads are in flight, and the sums are stored less."""
        region = self._heaviest()
        loop, is_long = region.loop, region.levels[-1].trips >= 4 * _STREAMED_ROWS
        is_sum = bool(self.model.carried(region)) and not has_loops(loop.body) and size_of(loop) <= _MAX_STREAMED_NODES
        if isinstance(loop, For) and is_long and is_sum and not self._triangles(vector):
            self._in_groups(loop, _STREAMED_ROWS)
        self._cut_triangles(vector)
        for piece in jam(self.sch, vector):
            self._leave_group_whole(piece)
            for group in outermost_loops(self._loop(piece).body):
                if any(isinstance(stmt, If) for stmt in statements(group)):  # a load would wait for a masked store
                    self.plan.tries(promote, self.sch, group)
            vectorize(self.sch, piece)

    def _leave_group_whole(self, piece: Loop) -> None:
        around = self.plan.site(piece).loops
        if around and around[-1].kind is LoopKind.UNROLL:
            reorder(self.sch, piece, around[-1])

    def _share_out(self) -> bool:
        """If there are too few panels for the threads, divide each one's tiles between tasks that pack their own.

        It gives whether any loop has changed.
        """
        top = self.plan.site(self.order[0]) if self.sharing else None
        if (
            top is None
            or is_parallel(top.stmt)
            or self.plan.has_threads_around(top)
            or not is_worth_threads(self.plan, top)
        ):
            return False
        first, *rest = self.sharing
        panels, counters = self.order[: self.order.index(first)], [each.var for each in self.order]
        if any(
            mentions((self._loop(each).start, self._loop(each).stop), *counters) for each in self.order
        ) or self._triangles(first):
            return False
        count = build.product(build.apply(ops.MAX, self._count(each), 1) for each in panels)
        if top.facts.interval(count)[0] >= ENOUGH_TASKS:
            return False
        if first is self.row:
            if self._is_within(first, self.tiling.rows * _TILES_PER_PANEL):
                return False
            first, self.row = tile(self.sch, first, self.tiling.rows)
        facts, sizes = self.plan.site(first).facts, {self.row: self.tiling.rows}
        within = prod(typical_count(self._loop(each), facts) / sizes.get(each, 1) for each in rest)
        tiles, wanted = self._count(first), ceiling(build.const(ENOUGH_TASKS, INT64), count)
        shares = build.apply(ops.MAX, build.apply(ops.MIN, wanted, tiles // ceil(_TILES_PER_PANEL / within)), 1)
        if facts.interval(shares)[1] > 1:
            for each in *panels, first:
                parallel(self.sch, each)
            blocks, _ = tile(self.sch, first, facts.canonical(build.apply(ops.MAX, ceiling(tiles, shares), 1)))
            self.tasks = [*panels, blocks]
        return True

    def _tile_rows(self, vector: Loop, row: Loop) -> None:
        between = [each for each in self._after(row) if each is self.panels] if row in self.order else []
        if mentions((self._loop(vector).start, self._loop(vector).stop), row.var):
            row, vector = self._rectangle(row)
        if not self._is_within(row, self.tiling.rows):
            _, row = tile(self.sch, row, self.tiling.rows)
        self._reorder(*between, vector, row)
        self._cut_triangles(row)
        self._cut_triangles(vector)
        self._mark(vector)
        if not self.is_deep:
            self._unroll_windows(vector)
            return
        pieces = jam(self.sch, row, pad=True)
        for piece in pieces:
            site = self.plan.site(piece)
            is_epilogue = piece is pieces[-1] and len(pieces) > 1  # it runs once, and may be long
            if site.facts.exact(site.stmt.stop).value is not None and not is_epilogue:
                unroll(self.sch, piece)
            self._leave_group_whole(piece)

    def _rectangle(self, row: Loop) -> tuple[Loop, Loop]:
        """Cut out the rows of a triangle that span the whole tile. Gives their row loop and their vector loop.

        The other rows, on the diagonal, run one by one.
        """
        site = self.plan.site(row)
        lanes = outermost_loops(site.stmt.body)[0]
        facts, counter = site.facts, site.facts.atom(row.var)
        points = []
        for end, limit, side in (lanes.start, 0, 1), (lanes.stop, self.tiling.width, -1):
            for form in outcomes(facts.exact(end), facts):
                slope, rest = form.split(counter)
                if slope.value in (1, -1) and row.var not in rest.variables:  # where this end passes the tile's
                    points.append((rest * -1 + limit) * slope.constant + (slope.constant == side))
        ordered = sorted({each.key: each for each in points}.values(), key=lambda each: typical(each, facts) or 0)
        found = None
        for piece in cut(self.sch, row, [point.expr(INT64) for point in ordered]):
            inner = outermost_loops(self._loop(piece).body)
            if found is None and len(inner) == 1 and not mentions((inner[0].start, inner[0].stop), piece.var):
                found = piece, inner[0]
            else:
                for each in inner:
                    self._mark(each)
        if found is None:
            raise Declined
        return found

    def _triangles(self, loop: Loop) -> list[For]:
        """The loops inside the band whose bounds move with a counter."""
        site = self.plan.site(loop)
        band = {each.var for each in self.order}
        inner = (each for each in loops_in(site.stmt.body) if each.var not in band)
        moving = (each for each in inner if mentions((each.start, each.stop), loop.var))
        return [each for each in moving if typical(span_of(each, site.facts), site.facts) is not None]

    def _cut_triangles(self, point: Loop) -> None:
        """Cut each inner loop with a bound that follows `point`, so that its main part is the same for the tile."""
        for loop in self._triangles(point):
            if (site := self.plan.find(loop)) is None:
                continue
            ends = (site.stmt.start, 1), (site.stmt.stop, 0)
            moving = [(site.facts.exact(end), side) for end, side in ends if mentions(end, point.var)]
            boxes = [(bounds(site.facts, form, {point.var}), side) for form, side in moving]
            if len(boxes) == 1 and (box := boxes[0][0]):  # with both ends moving, little is left that is the same
                self.plan.tries(cut, self.sch, loop, [box[boxes[0][1]].expr(INT64)])

    def _unroll_windows(self, vector: Loop) -> None:
        """Unroll small inner nests, so that accesses of neighbouring elements are in straight-line code."""
        site = self.plan.site(vector)
        pending = outermost_loops(site.stmt.body)
        while pending:
            nest = list(loops_in(top := pending.pop()))
            turns = prod(span_of(each, site.facts).value or _SMALL_WINDOW + 1 for each in nest)
            if turns <= _SMALL_WINDOW and turns * size_of(top) * self.tiling.vectors <= _MAX_UNROLLED_NODES:
                for each in nest:
                    unroll(self.sch, each)
            else:
                pending += outermost_loops(top.body)


def _loads(profile: Profile, value: Expr) -> list[Load]:
    return [part for part in profile.parts(value) if isinstance(part, Load)]
