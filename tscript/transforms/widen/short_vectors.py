"""Widens the short vectors that `packing` puts in a body. All of the step's lanes are active there."""

from __future__ import annotations

from collections.abc import Sequence

from tscript import ops
from tscript.core.dtypes import INT32
from tscript.nodes import Call, Expr, IntImm, Load, Stmt, Store, build
from tscript.transforms.widen.affine import Affine, AffineLanes
from tscript.transforms.widen.groups import LONGEST_INTERLEAVED
from tscript.transforms.widen.transposes import Shuffler


def _first_elements(access: Load | Store, lanes: AffineLanes) -> Affine:
    index = access.indices[0]
    assert isinstance(index, Call)
    affine = lanes.of(lanes.facts.form(index.args[0]))
    assert affine is not None
    return affine


def _run(access: Load | Store, affine: Affine, lane: int, count: int, offset: int = 0) -> tuple[Expr]:
    first = (affine.first + affine.stride * lane + offset).expr(access.indices[0].dtype.element)
    return (build.ramp(first, IntImm(1), count),)


def loaded_columns(load: Load, lanes: AffineLanes) -> tuple[list[Stmt], list[Expr]]:
    """A vector for each element of the short one, after the statements that define them."""
    affine, shuffler, size = _first_elements(load, lanes), Shuffler(), load.dtype.lanes
    if affine.stride.value == size <= LONGEST_INTERLEAVED:
        # AVX2 shuffles fast only within 128 bits, and AVX-512 across the register.
        count = lanes.lanes // 2 if lanes.lanes * load.dtype.bits == 256 else lanes.lanes
        starts = range(0, size * lanes.lanes, count)
        columns = shuffler.separated([load.replace(indices=_run(load, affine, 0, count, at)) for at in starts], size)
    else:
        rows = [load.replace(indices=_run(load, affine, lane, size)) for lane in range(lanes.lanes)]
        columns = shuffler.columns(rows)
    return shuffler.statements, columns


def stored_columns(store: Store, columns: Sequence[Expr], lanes: AffineLanes) -> list[Stmt]:
    affine, shuffler, size = _first_elements(store, lanes), Shuffler(), len(columns)
    if affine.stride.value == size <= LONGEST_INTERLEAVED:
        values = shuffler.interleaved(columns)
        places = [_run(store, affine, 0, lanes.lanes, number * lanes.lanes) for number in range(size)]
    else:
        values = shuffler.rows(columns)
        places = [_run(store, affine, lane, size) for lane in range(lanes.lanes)]
    stores = [store.replace(value=value, indices=place) for value, place in zip(values, places, strict=True)]
    return [*shuffler.statements, *stores]


def one_after_another(short: Expr, lanes: AffineLanes) -> Expr:
    """The operand of a dot product: a vector that has the short one of each lane in turn."""
    dtype = short.dtype.with_lanes(short.dtype.lanes * lanes.lanes)
    if isinstance(short, Call) and short.op is ops.BROADCAST:
        return short.replace(dtype=dtype)
    if not lanes.variance.varies(short) and short.dtype.bytes == INT32.bytes:
        word = build.call(ops.REINTERPRET, short, dtype=INT32)
        return build.call(ops.REINTERPRET, build.broadcast(word, INT32.with_lanes(lanes.lanes)), dtype=dtype)
    if isinstance(short, Call):
        return short.replace(args=tuple(one_after_another(arg, lanes) for arg in short.args), dtype=dtype)
    assert isinstance(short, Load)
    return short.replace(indices=_run(short, _first_elements(short, lanes), 0, dtype.lanes))
