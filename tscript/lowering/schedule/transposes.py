"""Tiles a nest whose operands run across its vectors, and transposes them in registers, a square at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import nested, stride
from tscript.core.dtypes import INT64
from tscript.lowering.schedule.eligibility import LoopContext
from tscript.lowering.schedule.threads import threaded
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
    Shuffle,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite
from tscript.transforms.loops import counted
from tscript.transforms.substitute import free_variables, refresh, substitute


def is_transposed(access: Access, along: For, across: For, body: Body, nests: LoopContext) -> bool:
    """Whether a load is contiguous in the other loop, and can be made ahead of its iteration."""
    facts, load, inside = nests.facts, access.node, Accesses(body)
    if access.writes or access.place.guards or not load.indices or not can_drop(load):
        return False
    if stride(access, along.var, facts) in (0, 1) or stride(access, across.var, facts) != 1:
        return False
    is_constant = not any(other.writes for other in inside.by_memory[access.memory])
    is_known_ahead = not any(var.mutable or var in inside.defined for var in free_variables(load))
    factor, rest = facts.form(load.indices[-1]).split(facts.atom(across.var))
    is_along_last = factor.value == 1 and rest.variables.isdisjoint((across.var, along.var))
    return is_constant and is_known_ahead and is_along_last and across.var not in free_variables(load.indices[:-1])


def in_tiles(
    outer: list[For],
    rows: For,
    columns: For,
    loads: list[Load],
    side: int,
    body: Body,
    nests: LoopContext,
    threads: bool,
) -> Body:
    def tile(row: Expr, column: Expr) -> Iterable[Stmt]:
        staged: dict[Load, Buffer] = {
            load: build.new_buffer(f"{load.buffer.name}_tile", (side, side), load.dtype) for load in loads
        }
        for load, buffer in staged.items():
            yield AllocBuffer(buffer)
            vectors = [
                _along_last(substitute(load, {rows.var: row, columns.var: column + lane}), side) for lane in range(side)
            ]
            yield from _transposed(vectors, buffer)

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
        count = build.apply(ops.MAX, loop.stop, 0)  # the remainder of a negative count would be positive
        done = count // side * side
        return counted(loop.var.name, count % side, lambda offset: refresh(inner, {loop.var: done + offset}), kind)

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
