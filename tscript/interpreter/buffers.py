"""The statements and the parameters that give a buffer its memory and its layout."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from tscript.diagnostics import ScriptError
from tscript.dtypes import DType
from tscript.interpreter.builtins import allocate
from tscript.interpreter.code import FIRST_ARGUMENT, Code
from tscript.interpreter.expressions import expression, operands, settled, view
from tscript.interpreter.memory import Memory, Pointer
from tscript.interpreter.values import Tensor, compact_strides, reach, typed_pointer
from tscript.interpreter.views import View
from tscript.nodes import Allocate, AllocateConst, Buffer, Expr, MatchBuffer, Var
from tscript.ops.scalars import fit, to_bytes, wrap
from tscript.trampoline import Task


def _unbound(c: Code, exprs: Iterable[Expr]) -> Iterable[tuple[int, Var]]:
    """The variables that a layout defines, with their positions."""
    return ((n, var) for n, var in enumerate(exprs) if isinstance(var, Var) and var not in c.names)


def declare(c: Code, buffer: Buffer, *, owns: bool) -> Task[None]:
    """With `owns`, the buffer gets memory unless it has some. A new offset is 0, and new strides are compact."""
    for _, var in _unbound(c, [buffer.elem_offset]):
        c.names[var] = c.register(0)
    for axis, var in _unbound(c, buffer.strides):
        shape = c.pack((yield operands(c, buffer.shape)))
        c.names[var] = c.apply(lambda shape, axis=axis: compact_strides(shape)[axis], shape)
    for _, var in _unbound(c, [buffer.data] * owns):
        sizes = yield operands(c, (buffer.elem_offset, *buffer.shape, *buffer.strides))
        c.names[var] = c.apply(partial(_own_memory, buffer, c.is_source), *sizes)
    yield view(c, buffer)


def _own_memory(buffer: Buffer, tracked: bool, offset: int, *sizes: int) -> Pointer:
    shape, strides = sizes[: len(buffer.shape)], sizes[len(buffer.shape) :]
    extents = [offset + reach(shape, strides or compact_strides(shape)).stop] if strides or offset else shape
    pointer = allocate(buffer.name, buffer.dtype.bytes, tracked, *extents)
    pointer.memory.is_movable = True
    return pointer


def allocation(c: Code, stmt: Allocate) -> Task[None]:
    extents = yield operands(c, stmt.extents)
    c.names[stmt.var] = c.apply(partial(allocate, stmt.var.name, stmt.dtype.bytes, c.is_source), *extents)


def constants(c: Code, stmt: AllocateConst) -> None:
    dtype = stmt.dtype.element
    content = b"".join(to_bytes(fit(value, dtype), dtype) for value in stmt.values)
    c.names[stmt.var] = c.register(Pointer(Memory.holding(content, is_raw=False)))


def match(c: Code, stmt: MatchBuffer) -> Task[None]:
    buffer, ranges = stmt.buffer, stmt.source.ranges
    if buffer.dtype is not stmt.source.buffer.dtype:
        raise ScriptError(f"a view of {stmt.source.buffer.dtype} elements cannot hold {buffer.dtype}", c.span)
    source, starts = (yield view(c, stmt.source.buffer)), (yield operands(c, [each.start for each in ranges]))
    for axis, var in _unbound(c, buffer.shape):
        stop = ranges[at := axis - len(buffer.shape)].stop
        size = c.register(1) if stop is None else c.apply(int.__sub__, (yield expression(c, stop)), starts[at])
        c.names[var] = c.apply(partial(_as, var.dtype), size)
    shape = c.pack((yield operands(c, buffer.shape)))
    part = c.apply(View.region, source, c.register(buffer), c.pack(starts), shape)
    for axis, var in _unbound(c, (buffer.data, buffer.elem_offset, *buffer.strides)):
        c.names[var] = c.apply(lambda part, axis=axis: (part.data, part.offset, *part.strides)[axis], part)
    c.names[buffer] = part


def _as(dtype: DType, value: int) -> int:
    return wrap(value, dtype)


def parameters(c: Code) -> Task[None]:
    """Binds the arguments. That for a buffer is a Tensor, or from another function a pointer that is taken on trust."""
    for register, param in enumerate(c.func.params, FIRST_ARGUMENT):
        c.names[param.var] = register
    matched = [
        (param.buffer, c.names[param.var], f"{c.func.symbol or c.func.name}(): argument `{param.name}`")
        for param in c.func.params
        if param.buffer
    ]
    for buffer, given, place in matched:
        for axis, var in _unbound(c, (*buffer.shape, *buffer.strides)):
            c.names[var] = c.apply(partial(_size, var, axis, place), given)
        for _, var in _unbound(c, [buffer.elem_offset]):
            c.names[var] = c.register(0)
    for buffer, given, place in matched:
        offset = yield settled(c, buffer.elem_offset, buffer.elem_offset.dtype)
        sizes = yield operands(c, (*buffer.shape, *buffer.strides))
        data = c.apply(partial(_checked_data, buffer, place), given, offset, *sizes)
        for _, var in _unbound(c, [buffer.data]):
            c.names[var] = data
        yield view(c, buffer)


def _size(var: Var, position: int, place: str, given: Any) -> int:
    if not isinstance(given, Tensor):
        raise ScriptError(f"{place} defines `{var.name}`, but is given only a pointer")
    found, (is_stride, axis) = (*given.shape, *given.strides)[position], divmod(position, len(given.shape))
    least = max(var.dtype.limits[0], -var.dtype.largest_size) if is_stride and not var.is_size else 0
    greatest = var.dtype.largest_size
    if not least <= found <= greatest:
        what = f"the {'stride' if is_stride else 'size'} {found} along axis {axis}"
        raise ValueError(f"{place} has {what}, but `{var.name}` holds {least} to {greatest}")
    return found


def _checked_data(buffer: Buffer, place: str, given: Any, offset: int, *sizes: int) -> Pointer:
    """The pointer from which the buffer's offset leads to the argument's first element."""
    if not isinstance(given, Tensor):
        return typed_pointer(given)
    shape, strides = sizes[: len(buffer.shape)], sizes[len(buffer.shape) :]
    if given.dtype != buffer.dtype.name:
        raise ScriptError(f"{place} is a buffer of {buffer.dtype}, but is given one of {given.dtype}")
    if given.shape != shape:
        raise ValueError(f"{place} must have the shape {shape}, not {given.shape}")
    # The stride of an axis of size 1 does not matter, nor does any of an empty array.
    axes = zip(shape, given.strides, strides or compact_strides(shape), strict=True)
    if all(shape) and any(size != 1 and found != wanted for size, found, wanted in axes):
        if strides:
            raise ValueError(f"{place} must have the strides {strides}, not {given.strides}")
        raise ValueError(f"{place} must be contiguous, since its buffer declares no strides")
    return given.data.moved(-offset * buffer.dtype.bytes)
