"""Vectors that span several rows of a compact buffer. TVM writes one as a run of lanes from its first element."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from tscript import ops
from tscript.nodes import build
from tscript.nodes.expressions import Buffer, Call, Expr, IntImm, Load, Shuffle
from tscript.nodes.folding import can_drop, is_constant

Row = tuple[Expr, ...]  # the indices of a vector access


def rows_of(buffer: Buffer, indices: Sequence[Expr], *, whole: bool) -> list[Row] | None:
    """The rows that an access covers, if it starts a row and is several rows long.

    With `whole`, those must be all of the last dimensions that they lie in.
    """
    last = indices[-1] if indices else None
    if not (isinstance(last, Call) and last.op is ops.RAMP and is_constant(last.args[1], 1)):
        return None
    if buffer.strides or buffer.axis_separators or buffer.dtype.is_vector or last.dtype.scalable:
        return None
    start = (*indices[:-1], last.args[0])
    extents = _extents(buffer, start, last.dtype.lanes, whole)
    if extents is None or not all(map(can_drop, start)):
        return None
    *counts, width = extents
    fixed, moving = start[: -len(extents)], start[-len(extents) : -1]
    columns = build.ramp(start[-1], IntImm(1), width) if width > 1 else start[-1]
    steps = [[_after(index, step) for step in range(count)] for index, count in zip(moving, counts, strict=True)]
    return [(*fixed, *row, columns) for row in product(*steps)]


def _after(index: Expr, step: int) -> Expr:
    return index + build.const(step, index.dtype)


def _extents(buffer: Buffer, start: Row, lanes: int, whole: bool) -> list[int] | None:
    """How far the lanes reach in each of the last dimensions, if that is more than one dimension."""
    extents: list[int] = []
    for index, size in zip(reversed(start), reversed(buffer.shape), strict=True):
        extent = size.value if isinstance(size, IntImm) else None
        is_first = is_constant(index, 0)
        if extent is None or lanes <= extent:
            fits = not whole or (is_first and lanes == extent)
            return [lanes, *extents] if extents and fits and lanes <= index.dtype.limits[1] else None
        if not (is_first and extent) or lanes % extent:
            return None
        extents.insert(0, extent)
        lanes //= extent
    return None


def by_rows(load: Load, *, whole: bool = True) -> Expr:
    """A load that spans several rows as those rows end to end, so that each index is in range. Any other as it is."""
    rows = rows_of(load.buffer, load.indices, whole=whole) if load.predicate is None else None
    if rows is None:
        return load
    loads = tuple(Load(load.buffer, row, span=load.span) for row in rows)
    return Shuffle(loads, tuple(range(load.dtype.lanes)), span=load.span)


def as_one_load(shuffle: Shuffle) -> Load | None:
    """The load of which `by_rows` makes this node, if there is one."""
    first, lanes = shuffle.vectors[0], len(shuffle.picks)
    if not isinstance(first, Load) or not first.indices or lanes < 2 or shuffle.picks != tuple(range(lanes)):
        return None
    *leading, last = first.indices
    base = last.args[0] if isinstance(last, Call) and last.op is ops.RAMP else last
    if not is_constant(base, 0) or base.dtype.is_vector:
        return None
    load = Load(first.buffer, (*leading, build.ramp(base, IntImm(1), lanes)))
    rows = rows_of(load.buffer, load.indices, whole=True)
    if rows is None or len(rows) != len(shuffle.vectors):
        return None
    pairs = zip(rows, shuffle.vectors, strict=True)
    return load if all(_is_load_of(vector, load.buffer, row) for row, vector in pairs) else None


def _is_load_of(vector: Expr, buffer: Buffer, row: Row) -> bool:
    if not isinstance(vector, Load) or vector.buffer is not buffer or vector.predicate is not None:
        return False
    return all(map(_is_same, vector.indices, row))


def _is_same(a: Expr | Buffer, b: Expr | Buffer) -> bool:
    """For the indices of rows, which are constants, ramps of constants, or the very same node."""
    if isinstance(a, Call) and isinstance(b, Call) and a.op is b.op is ops.RAMP:
        return a.dtype is b.dtype and all(map(_is_same, a.args, b.args))
    return a is b or (isinstance(a, IntImm) and isinstance(b, IntImm) and (a.value, a.dtype) == (b.value, b.dtype))
