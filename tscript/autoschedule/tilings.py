"""A way to run a nest, as planners offer it and the cost model prices it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from tscript.autoschedule.profile import Profile, Region
from tscript.nodes import Expr, Load, Var

_LEAST_USES = 4  # of each element of a panel; fewer would not pay for the copy


@dataclass(frozen=True)
class Tiling:
    """With every field at its default, it is the nest as written.

    for <order>:                     # over tiles, for `vector` and `row`
        for <the inner loops>:
            for row in range(rows):
                for vector in range(lanes * vectors): ...
    """

    order: tuple[Var, ...] = ()  # the loops of a band, the outermost first
    vector: Var | None = None
    lanes: int = 1
    vectors: int = 1
    row: Var | None = None
    rows: int = 1
    packs: bool = False  # what the vectors read again and again is first copied into panels
    streams: bool = False  # a tile is too long for registers, so what it accumulates stays in memory
    wraps: Var | None = None  # the loop around `row`, if a tile's rows run on from one of its iterations into the next

    @property
    def width(self) -> int:
        return self.lanes * self.vectors


def heaviest(regions: Iterable[Region]) -> Region:
    return max(regions, key=lambda region: region.runs * (len(region.operations) + 1))


def repeating(profile: Profile, region: Region, value: Expr, row: Var | None) -> set[Var]:
    """The loops around a value that change neither its indices nor the memory that it reads."""
    varies = profile.varies(value)
    read = {part.buffer.data for part in profile.parts(value) if isinstance(part, Load)}
    loops = (level.var for level in region.levels if level.var not in varies and level.trips > 1)
    return {var for var in loops if var is row or (var in profile.written and read.isdisjoint(profile.written[var]))}


def operands(profile: Profile, region: Region, vector: Var, row: Var | None) -> list[Expr]:
    """The values that a panel may hold: they differ between lanes, and some loop only repeats them."""

    def is_operand(value: Expr) -> bool:
        varies = profile.varies(value)
        if vector not in varies or row in varies or region.levels[-1].var not in varies:
            return False
        repeats = repeating(profile, region, value, row)
        uses = prod(each.trips for each in region.levels if each.var in repeats)
        if uses < _LEAST_USES and not profile.is_constant(value):
            return False
        reads = [part for part in profile.parts(value) if isinstance(part, Load)]
        is_narrow = all(read.dtype.bits >= value.dtype.bits for read in reads) or value.dtype.kind == "float"
        return bool(reads) and is_narrow  # integers stay narrow, as dot products want them

    return list(profile.largest_values(region, is_operand))
