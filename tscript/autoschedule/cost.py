"""The cost model: the cycles that a nest takes under a tiling, from its arithmetic, recurrences, caches and threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import ceil, prod

from tscript import ops
from tscript.autoschedule import prices
from tscript.autoschedule.estimates import typical_bytes
from tscript.autoschedule.profile import Level, Profile, Reference, Region
from tscript.autoschedule.tilings import Tiling, heaviest, operands
from tscript.autoschedule.traffic import Stream, Turns, traffic
from tscript.core.dtypes import FLOAT32, FLOAT64
from tscript.machine import Machine
from tscript.nodes import Assign, Call, Expr, For, If, Let, Load, Local, Node, Store, Var, While
from tscript.nodes.traversal import bottom_up, statements

_CORES = 4  # assumed for every CPU, so that a plan and its results do not depend on the real count
_DIVERGENCE = 1.6  # how much longer than the mean the longest lane of a divergent loop runs
_UNHIDDEN = 0.7  # arithmetic and memory stalls overlap in part: this share of the lesser is added
_CROWDING = 0.25  # arithmetic and loads compete for issue slots: this share of the lesser is added
_DIAGONAL = 2.0  # the extra cost of a triangle's diagonal rows, which run without tiles
_WINDOW = 32  # iterations of an inner loop that fit a core's out-of-order window
_SHORT = 4  # iterations; a loop this short is unrolled


class CostModel:
    """`is_independent` tells of a loop's counter whether threads may share it."""

    def __init__(self, profile: Profile, machine: Machine, is_independent: Callable[[Var], bool]) -> None:
        self.profile, self.machine, self.is_independent = profile, machine, is_independent
        self.operands = cache(lambda region, vector, row: operands(profile, region, vector, row))
        self._latency = cache(self._find_latency)
        self._fused = cache(self._find_fused)

    def cycles(self, regions: Sequence[Region], tiling: Tiling) -> float:
        inside = [region for region in regions if set(tiling.order) <= set(region.counters)]
        inner = [region for region in inside if region.levels[-1].var not in tiling.order]
        packed = heaviest(inner) if tiling.packs and inner else None  # only the heaviest region gets panels
        busy = (region for region in inside if region.operations or region.references)
        return sum(self._region(region, tiling, packs=region is packed) for region in busy)

    def carried(self, region: Region) -> set[Var]:
        """The variables that the region's own statements carry from one iteration to the next."""
        declared = {stmt.var for stmt in region.statements if isinstance(stmt, Local)}
        return {stmt.var for stmt in region.statements if isinstance(stmt, Assign)} - declared

    def terms(self, region: Region) -> int:
        """How many of the region's iterations one dot product instruction sums."""
        sums = [stmt.value for stmt in region.statements if isinstance(stmt, Assign) and isinstance(stmt.value, Call)]
        terms = [arg for value in sums if value.op is ops.ADD for arg in value.args]
        if region.levels[-1].trips < 2 * _SHORT:
            return 1
        return max((prices.dot_terms(term, self.profile.facts, self.machine) for term in terms), default=1)

    def _region(self, region: Region, tiling: Tiling, *, packs: bool) -> float:
        loops = list(self._loops(region, tiling))
        packed = self.operands(region, tiling.vector, tiling.row) if packs else []
        gone = {part for value in packed for part in self.profile.parts(value)}
        references = [each for each in region.references if each.node not in gone]

        turns = prod(each.trips for each in loops)
        compute = turns * self._turn(region, tiling, references, gone, len(packed))
        if self._is_reduction(region, tiling):
            compute += turns / loops[-1].trips * len(self.carried(region)) * (prices.FOLD + tiling.vectors)
        if tiling.wraps is not None and region.levels[-1].var in tiling.order:
            compute += turns * tiling.rows * prices.WRAP
        if any(tiling.vector in level.diverges for level in region.levels):
            compute *= _DIVERGENCE
        for level in region.levels:
            if level.var in tiling.order:
                has_diagonal = tiling.row is not None and {tiling.row, tiling.vector} <= {level.var, *level.follows}
            else:
                has_diagonal = tiling.vector in level.follows - level.diverges
            if has_diagonal:
                compute *= 1 + _DIAGONAL * tiling.width / level.trips

        sizes = ((tiling.row, tiling.rows), (tiling.vector, tiling.width))
        points = [Turns(var, min(size, self._level(region, var).trips)) for var, size in sizes if var is not None]
        panels = [self._panel(value, loops, points[-1]) for value in packed]
        memory = traffic(
            [*self._streams(references, [*loops, *points]), *panels], [*loops, *points], self.machine.caches
        )
        serial = max(compute, memory) + min(compute, memory) * _UNHIDDEN
        for value in packed:
            is_weight = self.profile.is_constant(value)
            serial += self._fetching(value, loops, tiling) if is_weight else self._packing(region, value, tiling)
        return self._shared(serial, loops, tiling)

    def _level(self, region: Region, var: Var) -> Level:
        return next(level for level in region.levels if level.var is var)

    def _is_reduction(self, region: Region, tiling: Tiling) -> bool:
        return region.levels[-1].var is tiling.vector and bool(self.carried(region))

    def _loops(self, region: Region, tiling: Tiling) -> Iterator[Turns]:
        """The loops around one tile, the outermost first."""
        order = iter(tiling.order)
        for written in region.levels:
            level = self._level(region, next(order)) if written.var in tiling.order else written
            if level.var is tiling.vector:
                yield Turns(level.var, self._steps(level, region, tiling), tiling.width)
            elif level.var is tiling.row:
                outer = 1 if tiling.wraps is None else self._level(region, tiling.wraps).trips
                yield Turns(level.var, ceil(outer * level.trips / tiling.rows) / outer, tiling.rows)
            else:
                yield Turns(level.var, level.trips)

    def _steps(self, level: Level, region: Region, tiling: Tiling) -> float:
        """The steps of the vector loop. A last, partial step counts as more than its share, but less than one."""
        whole, left = divmod(int(level.trips), tiling.lanes)
        is_in_pieces = level.is_constant and region.levels[-1].var in tiling.order
        vectors = whole + (left.bit_count() if is_in_pieces else left > 0 if level.is_constant else 1)
        return (
            vectors / tiling.vectors
            if tiling.streams
            else (ceil(vectors / tiling.vectors) + vectors / tiling.vectors) / 2
        )

    def _turn(self, region: Region, tiling: Tiling, references: list[Reference], gone: set[Node], panels: int) -> float:
        """The cycles of one pass through a tile."""
        varies, last = self.profile.varies, region.levels[-1]
        innermost = tiling.order[-1] if last.var in tiling.order else last.var
        is_short = (level := self._level(region, innermost)).is_constant and level.trips <= _SHORT

        def copies(counters: frozenset[Var]) -> float:
            count = (tiling.vectors if tiling.vector in counters else 1) * (
                tiling.rows if tiling.row in counters else 1
            )
            return count if innermost in counters else count / level.trips  # the C compiler hoists it

        def lanes(counters: frozenset[Var]) -> int:
            return tiling.lanes if tiling.vector in counters else 1

        arithmetic, memory = 0 if is_short else prices.LOOP, 0.5 * panels * tiling.vectors
        for node in region.operations:
            if node not in gone and node not in self._fused(region):
                arithmetic += copies(varies(node)) * prices.of_operation(node, lanes(varies(node)))
        for each in references:
            stride, walks = (
                each.stride(tiling.vector),
                self._walks(each, region, tiling),
            )
            price = prices.of_reference(each, stride, lanes(each.varies), self.machine, walks=walks)
            count = copies(each.varies) * (2 if self._is_masked(each, region, tiling) and stride != 1 else 1)
            arithmetic, memory = arithmetic + count * price.arithmetic, memory + count * price.memory
        carried = len(self.carried(region)) * tiling.vectors * tiling.rows
        if tiling.streams or carried > self.machine.vector_registers - 2:
            memory += (1 if tiling.streams else 1.5) * carried  # accumulators in memory; streamed rows share them
        if tiling.rows > 1 and last.var not in tiling.order:
            is_wide = self.machine.vector_bits == 512
            memory *= prices.WIDE_TILE_LOAD if is_wide else 1 if is_short else prices.TILE_LOAD
        throughput = max(arithmetic, memory) + _CROWDING * min(arithmetic, memory)
        if (terms := self.terms(region)) > 1 and (panels or self._is_reduction(region, tiling)):
            return max(throughput * 0.6, 2) / terms
        waits = last.var not in tiling.order or self._is_reduction(region, tiling)
        return max(throughput, waits * self._latency(region) * min(last.trips / _WINDOW, 1) ** 0.5)

    def _is_masked(self, reference: Reference, region: Region, tiling: Tiling) -> bool:
        return tiling.vector in reference.masks or any(tiling.vector in level.diverges for level in region.levels)

    def _walks(self, reference: Reference, region: Region, tiling: Tiling) -> bool:
        """Whether each lane takes neighbouring elements together, in one statement after another or in a loop."""
        stride = reference.stride(tiling.vector)
        if tiling.vector in reference.indirect or self._is_masked(reference, region, tiling):
            return False
        if isinstance(reference.node, Store) and stride is not None and 1 < stride <= 4:
            stores = (each.node for each in region.references if isinstance(each.node, Store))
            if sum(each.buffer is reference.node.buffer for each in stores) > 1:
                return True
        last = region.levels[-1]
        along = tiling.row if last.var in tiling.order else last.var
        is_straight = not any(isinstance(stmt, For | While | If) for stmt in region.statements)
        return along is not None and is_straight and reference.strides.get(along) in (1, -1)

    def _find_fused(self, region: Region) -> set[Node]:
        """The products that become part of a fused multiply-add."""
        sums = (node for node in region.operations if isinstance(node, Call) and node.op in (ops.ADD, ops.SUB))
        products = ([arg for arg in node.args if isinstance(arg, Call) and arg.op is ops.MUL] for node in sums)
        return {
            found[0] for found in products if found and found[0].dtype in (FLOAT32, FLOAT64) and self.machine.has_fma
        }

    def _find_latency(self, region: Region) -> float:
        """The cycles of the longest chain of operations that one iteration carries to the next."""
        counter, carried = region.levels[-1].var, self.carried(region)
        stores = [each for each in region.references if isinstance(each.node, Store)]
        stored = {each.node.buffer.data for each in stores}
        is_recurrent = bool(stored) and not self.is_independent(counter)
        ready: dict[Node, float | None] = dict.fromkeys(carried, 0)
        for each in region.references if is_recurrent else ():
            if isinstance(each.node, Load) and each.node.buffer.data in stored and self._follows(each, stores, counter):
                ready[each.node] = prices.FORWARDING * (counter not in each.varies)
        longest = 0.0
        for stmt in region.statements:
            value = stmt.condition if isinstance(stmt, If) else getattr(stmt, "value", None)
            for node in bottom_up(value, ready, lambda node: getattr(node, "args", ())) if value is not None else ():
                inputs = [time for arg in getattr(node, "args", ()) if (time := ready[arg]) is not None]
                ready[node] = max(inputs) + prices.latency(node) * (node not in self._fused(region)) if inputs else None
            time = ready[value] if value is not None else None
            if isinstance(stmt, Let | Local | Assign) and stmt.var not in carried:
                ready[stmt.var] = time
            elif time is not None and not isinstance(stmt, If):
                longest = max(longest, time)
            elif time is not None and any(isinstance(each, Assign) for each in statements(stmt)):
                longest = max(longest, time + 1)
        return longest

    def _follows(self, load: Reference, stores: list[Reference], counter: Var) -> bool:
        """Whether the load may read what the previous iteration stored."""
        facts = self.profile.facts
        for store in (each for each in stores if each.node.buffer is load.node.buffer):
            gaps = [
                (facts.form(a) - facts.form(b)).value
                for a, b in zip(load.node.indices, store.node.indices, strict=False)
            ]
            if None not in gaps and (any(gaps) or counter not in load.varies):
                return True
        return False

    def _streams(self, references: list[Reference], loops: list[Turns]) -> list[Stream]:
        found: dict[object, Stream] = {}
        for each in sorted(references, key=lambda each: isinstance(each.node, Store)):
            buffer = each.node.buffer
            jumps = {loop: each.distances.get(loop.var, 0) * loop.step for loop in loops}
            stream = Stream(
                buffer.dtype.bytes, jumps, isinstance(each.node, Store), typical_bytes(buffer, self.profile.facts)
            )
            found[buffer.data, frozenset(each.distances.items())] = stream
        return list(found.values())

    def _panel(self, value: Expr, loops: list[Turns], lanes: Turns) -> Stream:
        """The stream of a packed panel, which is read contiguously."""
        varies, size = self.profile.varies(value), value.dtype.bytes * lanes.trips
        jumps = {lanes: float(value.dtype.bytes)}
        for each in (each for each in reversed(loops) if each.var in varies):
            jumps[each], size = size, size * each.trips
        return Stream(value.dtype.bytes, jumps, False, float("inf"))

    def _fetching(self, weight: Expr, loops: list[Turns], tiling: Tiling) -> float:
        """The cycles to fetch a weight from memory. Each core fetches all of it, unless the cores divide it.

        One fetch is hidden, if the second cache has room for the next panel beside the one in use.
        """
        varies, caches = self.profile.varies(weight), self.machine.caches
        moving = [each for each in loops if each.var in varies]
        panel = weight.dtype.bytes * tiling.width * prod(each.trips for each in moving if each.var not in tiling.order)
        size = panel * prod(each.trips for each in moving if each.var in tiling.order)
        outermost = next((each for each in loops if each.trips > 1), loops[0])
        fetches = 1 if outermost.var in varies else min(outermost.trips, _CORES)
        return size / caches.line * prices.FAR_LINE * (fetches - (2 * panel <= caches.l2))

    def _packing(self, region: Region, value: Expr, tiling: Tiling) -> float:
        varies, parts, lanes = self.profile.varies(value), self.profile.parts(value), tiling.lanes
        costs = [prices.PACKING]
        costs += (prices.of_operation(node, lanes) for node in region.operations if node in parts)
        for each in (each for each in region.references if each.node in parts):
            walks = 1 in each.strides.values()
            costs += prices.of_reference(each, each.stride(tiling.vector), lanes, self.machine, walks=walks)
            costs.append(prices.FAR_LINE)
        levels = (level for level in region.levels if level.var in varies)
        vectors = prod(ceil(each.trips / lanes) if each.var is tiling.vector else each.trips for each in levels)
        return float(sum(costs) * vectors)

    def _shared(self, serial: float, loops: list[Turns], tiling: Tiling) -> float:
        """The cycles left of `serial` when the best run of independent loops is shared between threads."""
        best, launches, tasks = serial, 1.0, 1.0
        for each in loops:
            if self.is_independent(each.var):
                tasks *= ceil(each.trips)
                best = min(best, launches * prices.LAUNCH + serial * ceil(tasks / _CORES) / tasks)
            else:
                launches, tasks = launches * tasks * each.trips, 1
            if each.var is tiling.vector and each.var is tiling.order[-1]:
                break
        return best
