"""The cost of a region's cache misses: the lines that it brings into L1 and L2, by the order of its loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd, prod
from typing import NamedTuple

from tscript.autoschedule.prices import FAR_LINE, NEAR_LINE
from tscript.machine.caches import Caches
from tscript.nodes import Var

_USABLE = 0.75  # of a cache
_STREAMS = 16  # how many streams a hardware prefetcher follows
_LONG_RUN = 4096  # bytes; a shorter run ends before the prefetcher is ahead of it
_PAGE = 4096


class Turns(NamedTuple):
    """A loop as it will run: each turn moves a counter on by `step`."""

    var: Var
    trips: float
    step: int = 1


class Stream(NamedTuple):
    """The references to one array that move alike."""

    size: int  # of an element
    jumps: Mapping[Turns, float]  # in bytes, for a turn of each loop
    writes: bool
    most: float  # bytes of the whole array


class _Box(NamedTuple):
    lines: float
    rows: float
    run: float  # bytes of a row
    room: float  # the cache lines that it takes up, which is more than `lines` if its rows share sets


def _box(stream: Stream, loops: Sequence[Turns], line: int) -> _Box:
    moves = ((stream.jumps.get(each, 0), each.trips) for each in loops)
    run, axes = float(stream.size), list[list[float]]()
    for distance, count in sorted(move for move in moves if move[0] and move[1] > 1):
        if not axes and distance < run + line:
            run += distance * (count - 1)
        elif axes and distance < axes[-1][0] * axes[-1][1]:  # overlapping rows, as in a window
            axes[-1][1] += (count - 1) * distance / axes[-1][0]
        else:
            axes.append([distance, count])
    rows = prod(count for _, count in axes)
    lines = min(rows * max(run / line, 1), stream.most / line + 1)
    crowding = gcd(int(axes[0][0]), _PAGE) / max(run, line) if axes and rows > 8 else 1
    return _Box(lines, rows, run, lines * max(crowding, 1))


def traffic(streams: Sequence[Stream], loops: Sequence[Turns], caches: Caches) -> float:
    """The cycles of cache misses over all iterations of `loops`, of which the innermost is last.

    What the loops from some depth on touch is found again by the next loop outside them, if it fits the cache.
    """
    cycles = 0.0
    levels = [(caches.l1, NEAR_LINE), (caches.l2, FAR_LINE)]
    jumps: dict[int, float] = {}
    for depth in reversed(range(len(loops))):
        boxes = [_box(stream, loops[depth:], caches.line) for stream in streams]
        for number, box in enumerate(boxes):
            if box.rows > _STREAMS:
                penalty = 4 if streams[number].writes else 1.5  # load misses overlap; store misses hardly do
                jumps.setdefault(number, 1 + penalty * max(1 - box.run / _LONG_RUN, 0))
        while levels:
            size, price = levels[0]
            if sum(box.room for box in boxes) * caches.line <= size * _USABLE:
                break
            weights = (jumps.get(number, 1) * (1 + 0.5 * each.writes) for number, each in enumerate(streams))
            lines = sum(box.lines * weight for box, weight in zip(boxes, weights, strict=True))
            cycles += lines * price * prod(each.trips for each in loops[:depth])
            del levels[0]
        if not levels:
            break
    return cycles
