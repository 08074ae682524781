"""Where a buffer's elements lie. Everything is in int64, so that no index overflows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.nodes import Buffer, Call, Expr, IntImm, build


def wide(index: Expr) -> Expr:
    if isinstance(index, Call) and index.op is ops.RAMP:
        return build.ramp(build.cast(index.args[0], INT64), index.args[1], index.dtype.lanes, index.dtype.scalable)
    return build.cast(index, INT64.like(index.dtype))


def strides_of(buffer: Buffer) -> list[Expr]:
    if buffer.strides:
        return [wide(stride) for stride in buffer.strides]
    return [build.product(buffer.shape[axis + 1 :]) for axis in range(len(buffer.shape))]


def flat_index(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    """How many elements an access lies from `buffer.data`."""
    total = wide(buffer.elem_offset)
    for index, stride in zip(map(wide, indices), strides_of(buffer), strict=True):
        if isinstance(index, Call) and index.op is ops.RAMP:
            return build.ramp(
                total + index.args[0] * stride, index.args[1] * stride, index.dtype.lanes, index.dtype.scalable
            )
        total = total + (index if isinstance(stride, IntImm) and stride.value == 1 else index * stride)
    return total


def allocated_extents(buffer: Buffer) -> tuple[Expr, ...]:
    """The extents to allocate for a temporary: its shape, unless constant strides leave gaps."""
    layout = [size.value for size in (*buffer.shape, *buffer.strides) if isinstance(size, IntImm)]
    if not buffer.strides or len(layout) < 2 * len(buffer.shape):
        return buffer.shape
    shape, strides = layout[: len(buffer.shape)], layout[len(buffer.shape) :]
    count = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return (IntImm(count, INT64),) if count > math.prod(shape) > 0 else buffer.shape


def extent_of(buffer: Buffer) -> tuple[Expr, Expr]:
    """The first element of a buffer that is not empty and the one past its last, counted from `buffer.data`."""
    first = wide(buffer.elem_offset)
    if not buffer.strides:
        return first, first + build.product(buffer.shape)
    past = first + 1
    for size, stride in zip(buffer.shape, strides_of(buffer), strict=True):
        reach = (wide(size) - 1) * stride
        first, past = first + build.apply(ops.MIN, reach, 0), past + build.apply(ops.MAX, reach, 0)
    return first, past


def unchecked(index: Expr) -> Expr:
    """The index without its bounds check."""
    return index.args[0] if isinstance(index, Call) and index.op is ops.CHECKED_INDEX else index


def unchecked_flat_index(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    """`flat_index` without the bounds checks, which would hide how an access moves."""
    return flat_index(buffer, tuple(map(unchecked, indices)))
