"""Runs several of an author's tiles side by side, where one has too few sums to keep the vector units busy."""

from __future__ import annotations

from itertools import takewhile
from math import ceil, prod

from tscript.analysis.accesses import Access
from tscript.analysis.nests import has_loops, mentions
from tscript.autoschedule.estimates import span_of
from tscript.autoschedule.plan import STRAIGHT, Plan, is_parallel, size_of
from tscript.autoschedule.prices import ACCUMULATORS_IN_FLIGHT
from tscript.nodes import For, LoopKind
from tscript.schedule.primitives.jam import jam
from tscript.schedule.primitives.kinds import unroll
from tscript.schedule.primitives.tile import tile
from tscript.schedule.sites import Site

_LEAST_TERMS = 16  # of a sum; in a shorter one the core overlaps the tiles itself
_USUAL_VECTORS = 8  # one loop gives about so many sums, and leaves the rest to another, which shares other operands
_MAX_COPIED_NODES = 400


def jam_scheduled(plan: Plan) -> None:
    """The tiles share the operands that they have in common. Each sum keeps its order, and so its rounding."""
    for loop in [site.stmt for site in plan.loops(closed=True)]:
        is_plain = plan.is_scheduled(loop) and loop.kind is LoopKind.SERIAL and size_of(loop) <= _MAX_COPIED_NODES
        if is_plain and (site := plan.find(loop)) and (tiles := _tiles(plan, site)):
            plan.tries(_jam, plan, site.stmt, tiles)


def _tiles(plan: Plan, site: Site[For]) -> int | None:
    """How many iterations to run at once: a divisor of their count, whose sums take at most half the registers."""
    if not (count := span_of(site.stmt, site.facts).value) or not has_loops(site.stmt.body):
        return None
    inside = site.scope.inside
    stores = (access for access in inside if access.writes and _terms(site, access) >= _LEAST_TERMS)
    sums = list({access.memory: access for access in stores}.values())  # a `T.init` comes before its update
    if not sums or not inside.written & inside.defined <= {access.memory for access in sums}:
        return None  # another temporary would be copied for each tile
    vectors = sum(_vectors(plan, site, access) for access in sums)
    operands = (each for each in inside if each.stmt is sums[0].stmt and each.memory not in inside.written)
    if vectors >= ACCUMULATORS_IN_FLIGHT or all(mentions(each.indices, site.stmt.var) for each in operands):
        return None
    most = min(max(_USUAL_VECTORS // vectors, 2), plan.machine.vector_registers // 2 // vectors)
    return next((tiles for tiles in range(most, 1, -1) if count % tiles == 0), None)


def _terms(site: Site[For], store: Access) -> int:
    """How often in a row the store updates each vector of its tile. It is 0 for one that is in no tile."""
    loops = store.place.loops
    straight = [each for each in loops if each.kind in STRAIGHT]
    if not straight or loops[-1].kind is not LoopKind.VECTORIZED or any(map(is_parallel, loops)):
        return 0
    if not all(span_of(each, site.facts).value for each in straight):
        return 0
    plain = (each for each in loops[site.scope.inside.depths.get(store.memory, 1) :] if each not in straight)
    summing = takewhile(lambda loop: not mentions(store.indices, loop.var), reversed(list(plain)))
    return prod(span_of(each, site.facts).value or _LEAST_TERMS for each in summing)


def _vectors(plan: Plan, site: Site[For], store: Access) -> int:
    """The registers that hold the sums of one tile."""
    tiled = [each for each in store.place.loops if each.kind in STRAIGHT and mentions(store.indices, each.var)]
    *rows, lanes = (span_of(each, site.facts).value or 1 for each in tiled or store.place.loops[-1:])
    return prod(rows) * ceil(lanes * store.buffer.dtype.bytes * 8 / plan.machine.vector_bits)


def _jam(plan: Plan, loop: For, tiles: int) -> None:
    is_all = span_of(loop, plan.site(loop).facts).value == tiles
    for piece in jam(plan.sch, loop if is_all else tile(plan.sch, loop, tiles)[1]):
        unroll(plan.sch, piece)
