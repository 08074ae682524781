"""Schedules a nest whose loops are all independent: vectors along memory, and tiles where operands run across it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import lane_bits, mentions, nested, stride, work
from tscript.dtypes import INT64
from tscript.lowering.optimizer.plain import Nests
from tscript.lowering.optimizer.threads import threaded
from tscript.nodes import (
    AllocBuffer,
    Body,
    Buffer,
    Expr,
    For,
    IntImm,
    Let,
    Load,
    LoopKind,
    Node,
    Shuffle,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite
from tscript.transforms.loops import constant_count, counted
from tscript.transforms.substitute import free_variables, refresh, substitute

_LARGEST_TILE = 16
_WORK_PER_GATHER = 8  # operations; with fewer, filling a vector lane by lane costs more than it saves


def elementwise(band: Sequence[For], nests: Nests, threads: bool) -> Body:
    lanes = nests.options.vector_bits // lane_bits(band[-1].body, nests.facts)
    while len(band) > 1 and (joined := _as_one_row(band[-2], band[-1], lanes, nests)):
        band = [*band[:-2], joined]
    body = band[-1].body
    accesses = list(Accesses(body))
    along = max(reversed(band), key=lambda loop: _merit(loop, accesses, lanes, nests))
    others = [loop for loop in band if loop is not along]
    side = min(lanes, _LARGEST_TILE)
    for across in reversed(others):
        crossed = [access for access in accesses if _is_transposed(access, along, across, body, nests)]
        if crossed and side >= 4 and all((constant_count(loop) or side) >= side for loop in (along, across)):
            nests.say(band[0], f"transposed `{crossed[0].buffer.name}` in tiles of {side} by {side}")
            outer = [loop for loop in others if loop is not across]
            return _in_tiles(outer, across, along, [access.node for access in crossed], side, body, nests, threads)  # type: ignore[misc]
    scattered = [access for access in accesses if stride(access, along.var, nests.facts) not in (0, 1)]
    if work(body, nests.facts, set()).constant < _WORK_PER_GATHER * len(scattered):
        nests.say(band[0], f"made no vectors, since `{scattered[0].buffer.name}` is not contiguous")
        ordered = [*others, along]
    else:
        nests.say(band[0], f"made vectors along `{along.var.name}`")
        ordered = [*others, along.replace(kind=LoopKind.VECTORIZED)]
    return threaded(ordered, body, body, nests) if threads else nested(ordered, body)


def _as_one_row(rows: For, columns: For, lanes: int, nests: Nests) -> For | None:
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


def _merit(loop: For, accesses: list[Access], lanes: int, nests: Nests) -> float:
    strides = [(stride(access, loop.var, nests.facts), access.writes) for access in accesses]
    cost = 1 + sum((step not in (0, 1)) * (3 if writes else 2) for step, writes in strides)
    return min(constant_count(loop) or lanes, lanes) / cost


def _is_transposed(access: Access, along: For, across: For, body: Body, nests: Nests) -> bool:
    """Whether a load is contiguous in the other loop, and can be made ahead of its iteration."""
    facts, load = nests.facts, access.node
    if (
        access.writes
        or access.place.guards
        or not load.indices
        or not can_drop(load)
        or stride(access, along.var, facts) in (0, 1)
    ):
        return False
    inside = Accesses(body)
    is_early = not any(other.writes for other in inside.by_memory[access.memory]) and inside.defined.isdisjoint(
        free_variables(load)
    )
    factor, rest = facts.form(load.indices[-1]).split(facts.atom(across.var))
    is_last = (
        factor.value == 1
        and not {across.var, along.var} & rest.variables
        and across.var not in free_variables(load.indices[:-1])
    )
    return (
        is_early
        and is_last
        and stride(access, across.var, facts) == 1
        and not any(v.mutable for v in free_variables(load))
    )


def _in_tiles(
    outer: list[For], rows: For, columns: For, loads: list[Load], side: int, body: Body, nests: Nests, threads: bool
) -> Body:
    def tile(row: Expr, column: Expr) -> Iterable[Stmt]:
        staged: dict[Node, Buffer] = {
            load: build.new_buffer(f"{load.buffer.name}_tile", (side, side), load.dtype) for load in loads
        }
        for load in loads:
            yield AllocBuffer(staged[load])
            vectors = [
                _along_last(substitute(load, {rows.var: row, columns.var: column + lane}), side) for lane in range(side)
            ]
            yield from _transposed(vectors, staged[load])

        def element(r: Var, c: Var) -> Body:
            from_tiles = rewrite(
                body, lambda node: staged[node][r, c] if node in staged else None, lambda node: node not in staged
            )
            return refresh(from_tiles, {rows.var: row + r, columns.var: column + c})

        yield counted(
            rows.var.name,
            side,
            lambda r: [counted(columns.var.name, side, lambda c: element(r, c), LoopKind.VECTORIZED)],
        )

    def rest(loop: For, inner: Body, kind: LoopKind = LoopKind.SERIAL) -> For:
        done = loop.stop // side * side
        return counted(loop.var.name, loop.stop % side, lambda offset: refresh(inner, {loop.var: done + offset}), kind)

    def row_of_tiles(number: Var) -> Iterable[Stmt]:
        yield counted(columns.var.name, columns.stop // side, lambda column: tile(number * side, column * side))
        yield counted(rows.var.name, side, lambda r: [rest(columns, substitute(body, {rows.var: number * side + r}))])

    whole = counted(rows.var.name, rows.stop // side, row_of_tiles).replace(span=rows.span)
    band = nests.made([refresh(nested(outer, (whole,))[0])])
    last_rows = refresh(nested(outer, (rest(rows, (columns.replace(body=body),)),)))
    loops = _first_loops(band[0], len(outer) + 1)
    main = threaded(loops, loops[-1].body, loops[-1].body, nests) if threads else band
    return (*main, *nests.made(last_rows))


def _first_loops(loop: Stmt, count: int) -> list[For]:
    loops = []
    for _ in range(count):
        assert isinstance(loop, For)
        loops.append(loop)
        loop = loop.body[0]
    return loops


def _along_last(load: Load, lanes: int) -> Load:
    return load.replace(indices=(*load.indices[:-1], build.ramp(load.indices[-1], IntImm(1), lanes)))


def _transposed(vectors: Sequence[Expr], tile: Buffer) -> Iterable[Stmt]:
    """Store the transpose of a square of vectors. Interleaving the two halves, log2(side) times over, makes it."""
    side, half = len(vectors), len(vectors) // 2
    for _ in range(side.bit_length() - 1):
        lets = [Let(vector, Var("row", vector.dtype)) for vector in vectors]
        yield from lets
        picks = [tuple(lane for k in range(start, start + half) for lane in (k, side + k)) for start in (0, half)]
        vectors = [Shuffle((lets[row].var, lets[row + half].var), each) for row in range(half) for each in picks]
    for row, vector in enumerate(vectors):
        yield Store(vector, tile, (IntImm(row, INT64), build.ramp(IntImm(0, INT64), IntImm(1), side)))
