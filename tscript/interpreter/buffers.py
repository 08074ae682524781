"""The statements and the parameters that give a buffer its memory and its layout."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeGuard

from tscript.analysis.threads import is_shared
from tscript.analysis.views import extent_along, kept_axes, mismatch, required_extents
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import UINT8
from tscript.core.trampoline import Task
from tscript.interpreter.builtins import allocate
from tscript.interpreter.code import FIRST_ARGUMENT, RACES, Code
from tscript.interpreter.expressions import expression, operands, settled, view
from tscript.interpreter.faults import Failure
from tscript.interpreter.memory import Memory, Pointer
from tscript.interpreter.values import Tensor, compact_strides, reach, typed_pointer
from tscript.interpreter.views import View
from tscript.nodes import Allocate, AllocateConst, Buffer, Expr, MatchBuffer, Var
from tscript.ops.scalars import fit, to_bytes, wrap


def _is_unbound(expr: Expr, code: Code) -> TypeGuard[Var]:
    return isinstance(expr, Var) and expr not in code.names


def _unbound(code: Code, exprs: Iterable[Expr]) -> Iterable[tuple[int, Var]]:
    """The variables that a layout defines, with their positions."""
    return ((position, var) for position, var in enumerate(exprs) if _is_unbound(var, code))


def _default_offset(code: Code, buffer: Buffer) -> None:
    if _is_unbound(buffer.elem_offset, code):
        code.names[buffer.elem_offset] = code.register(0)


def declare(code: Code, buffer: Buffer, *, owns: bool) -> Task[None]:
    """With `owns`, the buffer gets memory unless it has some. A new offset is 0, and new strides are compact."""
    _default_offset(code, buffer)
    for axis, var in _unbound(code, buffer.strides):
        shape = code.pack((yield operands(code, buffer.shape)))
        code.names[var] = code.apply(lambda shape, axis=axis: compact_strides(shape)[axis], shape)
    if owns and _is_unbound(buffer.data, code):
        sizes = yield operands(code, (buffer.elem_offset, *buffer.shape, *buffer.strides))
        code.names[buffer.data] = _new_memory(code, buffer.data, partial(_own_memory, buffer), sizes)
    yield view(code, buffer)


def _new_memory(code: Code, pointer: Var, make: Callable[..., Pointer], sizes: list[int]) -> int:
    """`make` is told whether to track what is written, and then the sizes."""
    scope = pointer.dtype.scope
    if code.launch is None:
        return code.apply(partial(make, code.is_source), *sizes)
    if is_shared(scope):
        shared = partial(_shared, make, code.is_source, pointer.dtype.pointee is UINT8)
        return code.apply(lambda races, *sizes: races.grid.shared(pointer, scope, shared, *sizes), RACES, *sizes)
    # TVM's reductions shuffle values that some lanes never wrote, and no result depends on.
    return code.apply(partial(_private, make, code.is_source and not code.launch.has_shuffles), *sizes)


def _shared(make: Callable[..., Pointer], tracked: bool, is_pool: bool, *sizes: int) -> Pointer:
    """TVM merges shared buffers into one pool of bytes. It adds an offset to their indices, but not to their shapes."""
    pointer = make(tracked, *sizes)
    pointer.memory.is_raw = is_pool
    return pointer


def _private(make: Callable[..., Pointer], tracked: bool, *sizes: int) -> Pointer:
    pointer = make(tracked, *sizes)
    pointer.memory.is_private = True
    return pointer


def _own_memory(buffer: Buffer, tracked: bool, offset: int, *sizes: int) -> Pointer:
    shape, strides = sizes[: len(buffer.shape)], sizes[len(buffer.shape) :]
    extents = [offset + reach(shape, strides or compact_strides(shape)).stop] if strides or offset else shape
    pointer = allocate(buffer.name, buffer.dtype.bytes, tracked, *extents)
    pointer.memory.is_movable = True
    return pointer


def allocation(code: Code, stmt: Allocate) -> Task[None]:
    extents = yield operands(code, stmt.extents)
    code.names[stmt.var] = _new_memory(code, stmt.var, partial(allocate, stmt.var.name, stmt.dtype.bytes), extents)


def constants(code: Code, stmt: AllocateConst) -> None:
    dtype = stmt.dtype.element
    content = b"".join(to_bytes(fit(value, dtype), dtype) for value in stmt.values)
    code.names[stmt.var] = code.register(Pointer(Memory.holding(content, is_raw=False)))


def match(code: Code, stmt: MatchBuffer) -> Task[None]:
    buffer, ranges, axes = stmt.buffer, stmt.source.ranges, kept_axes(stmt)
    source, starts = (yield view(code, stmt.source.buffer)), (yield operands(code, [each.start for each in ranges]))
    extents = [code.register(1)] * len(ranges)
    for axis, each in enumerate(ranges):
        if each.stop is not None:
            distance = code.apply(int.__sub__, (yield expression(code, each.stop)), starts[axis])
            extents[axis] = code.apply(wrap, distance, code.register(extent_along(each).dtype))
    for position, var in _unbound(code, buffer.shape):
        code.names[var] = code.apply(wrap, extents[axes[position]], code.register(var.dtype))
    sizes = yield operands(code, required_extents(stmt, axes))
    shape = code.apply(partial(_matched_shape, stmt, axes), code.pack(sizes), code.pack(extents))
    part = code.apply(View.region, source, code.register(buffer), code.pack(starts), code.register(axes), shape)
    if _is_unbound(buffer.data, code):
        code.matched[buffer.data] = part
    for axis, var in _unbound(code, (buffer.data, buffer.elem_offset, *buffer.strides)):
        code.names[var] = code.apply(lambda part, axis=axis: (part.data, part.offset, *part.strides)[axis], part)
    code.names[buffer] = part


def _matched_shape(stmt: MatchBuffer, axes: list[int], sizes: Sequence[int], extents: Sequence[int]) -> list[int]:
    """A region that stops before it starts is empty."""
    for axis, (size, extent) in enumerate(zip(sizes, extents, strict=True)):
        if max(size, 0) != max(extent, 0):
            raise Failure(ValueError, f"{mismatch(stmt, axis)}{size}, but it is {extent}")
    return [max(sizes[axis], 0) for axis in axes]


def parameters(code: Code) -> Task[None]:
    """Binds the arguments. That for a buffer is a Tensor, or from another function a pointer that is taken on trust."""
    for register, param in enumerate(code.func.params, FIRST_ARGUMENT):
        code.names[param.var] = register
    matched = [
        (param.buffer, code.names[param.var], f"{code.func.symbol or code.func.name}(): argument `{param.name}`")
        for param in code.func.params
        if param.buffer
    ]
    for buffer, given, place in matched:
        for axis, var in _unbound(code, (*buffer.shape, *buffer.strides)):
            code.names[var] = code.apply(partial(_size, var, axis, place), given)
        _default_offset(code, buffer)
    for buffer, given, place in matched:
        offset = yield settled(code, buffer.elem_offset, buffer.elem_offset.dtype)
        sizes = yield operands(code, (*buffer.shape, *buffer.strides))
        data = code.apply(partial(_checked_data, buffer, place), given, offset, *sizes)
        if _is_unbound(buffer.data, code):
            code.names[buffer.data] = data
        yield view(code, buffer)


def _size(var: Var, position: int, place: str, given: Any) -> int:
    if not isinstance(given, Tensor):
        raise ScriptError(f"{place} defines `{var.name}`, but is given only a pointer")
    found = (*given.shape, *given.strides)[position]
    is_stride, axis = divmod(position, len(given.shape))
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
    if given.dtype != buffer.dtype.standard_name:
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
