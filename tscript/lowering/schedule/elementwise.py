"""Schedules a nest whose loops are all independent: vectors along memory, and tiles where operands run across it."""

from __future__ import annotations

from collections.abc import Sequence

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import lane_bits, mentions, nested, stride, work
from tscript.lowering.schedule.eligibility import LoopContext
from tscript.lowering.schedule.threads import threaded
from tscript.lowering.schedule.transposes import in_tiles, is_transposed
from tscript.nodes import (
    Body,
    For,
    Load,
    LoopKind,
    Store,
    build,
)
from tscript.nodes.traversal import rewrite
from tscript.transforms.loops import constant_count, counted
from tscript.transforms.substitute import refresh

_LARGEST_TILE = 16
_WORK_PER_GATHER = 8  # operations; with fewer, filling a vector lane by lane costs more than it saves


def elementwise(band: Sequence[For], nests: LoopContext, threads: bool) -> Body:
    band = with_long_rows(band, nests)
    body = band[-1].body
    lanes = nests.options.vector_bits // lane_bits(body, nests.facts)
    accesses = list(Accesses(body))
    along = max(reversed(band), key=lambda loop: _merit(loop, accesses, lanes, nests))
    others = [loop for loop in band if loop is not along]
    side = min(lanes, _LARGEST_TILE)
    for across in reversed(others):
        crossed = [access for access in accesses if is_transposed(access, along, across, body, nests)]
        if crossed and side >= 4 and all((constant_count(loop) or side) >= side for loop in (along, across)):
            nests.say(band[0], f"transposed `{crossed[0].buffer.name}` in tiles of {side} by {side}")
            outer = [loop for loop in others if loop is not across]
            loads = [access.node for access in crossed if isinstance(access.node, Load)]
            return in_tiles(outer, across, along, loads, side, body, nests, threads)
    scattered = [access for access in accesses if stride(access, along.var, nests.facts) not in (0, 1)]
    if work(body, nests.facts, set()).constant < _WORK_PER_GATHER * len(scattered):
        nests.say(band[0], f"made no vectors, since `{scattered[0].buffer.name}` is not contiguous")
        ordered = [*others, along]
    else:
        nests.say(band[0], f"made vectors along `{along.var.name}`")
        ordered = [*others, along.replace(kind=LoopKind.VECTORIZED)]
    return threaded(ordered, body, body, nests) if threads else nested(ordered, body)


def with_long_rows(band: Sequence[For], nests: LoopContext) -> list[For]:
    lanes = nests.options.vector_bits // lane_bits(band[-1].body, nests.facts)
    while len(band) > 1 and (joined := _as_one_row(band[-2], band[-1], lanes, nests)):
        band = [*band[:-2], joined]
    return list(band)


def _as_one_row(rows: For, columns: For, lanes: int, nests: LoopContext) -> For | None:
    """One loop for two, where the rows are too short for whole vectors and follow each other in memory."""
    facts, width = nests.facts, constant_count(columns)
    if not width or width % lanes == 0 or width > 4 * lanes:
        return None
    for access in Accesses(columns.body):
        if (stride(access, rows.var, facts), stride(access, columns.var, facts)) not in ((0, 0), (width, 1)):
            return None
    unindexed = rewrite(columns.body, lambda node: node.replace(indices=()) if isinstance(node, Load | Store) else None)
    if mentions(unindexed, rows.var, columns.var):
        return None
    count = facts.canonical(build.apply(ops.MAX, rows.stop, 0) * width)
    joined = counted(
        columns.var.name, count, lambda k: refresh(columns.body, {rows.var: k // width, columns.var: k % width})
    )
    nests.made([joined := joined.replace(span=rows.span)])
    return joined


def _merit(loop: For, accesses: list[Access], lanes: int, nests: LoopContext) -> float:
    strides = [(stride(access, loop.var, nests.facts), access.writes) for access in accesses]
    cost = 1 + sum((step not in (0, 1)) * (3 if writes else 2) for step, writes in strides)
    return min(constant_count(loop) or lanes, lanes) / cost
