"""Whole arrays as values: arithmetic on them, copies and stores. Each becomes plain loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, DType
from tscript.nodes import (
    AllocBuffer,
    Assert,
    Buffer,
    Evaluate,
    Expr,
    For,
    If,
    IntImm,
    LetExpr,
    Load,
    Stmt,
    StringImm,
    Var,
    build,
)
from tscript.nodes.build import describe
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, walk
from tscript.reading import views
from tscript.reading.context import Context, christen
from tscript.reading.tables import table
from tscript.reading.values import ConstantArray, Slices, as_index, as_list

_MAX_RANK = 32
# The indices of an element, counted from the last axis, so that operands of any rank line up as NumPy's do.
AXES = tuple(Var("axis", INT64) for _ in range(_MAX_RANK))


@dataclass
class Elementwise:
    """An array that has no memory yet. `value` is its element at the indices `AXES`."""

    shape: tuple[Expr, ...]
    value: Expr
    description = "an array that is computed"

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    def at(self, indices: Sequence[Expr]) -> Expr:
        value = rewrite(self.value, dict(zip(AXES, reversed(indices), strict=False)).get)
        own = {node.var: node.var.replace() for node in walk(value) if isinstance(node, LetExpr)}
        return rewrite(value, own.get)

    def as_expr(self) -> Expr:
        hint = "index the buffers in it, as in `A[i] + 1`, or reduce it, as with `.sum()`"
        raise ScriptError("expected a value, found a whole array", hint=hint)


def is_array(context: Context, value: Any) -> bool:
    if isinstance(value, Slices):
        return not views.is_vector(context, value)
    return isinstance(value, Buffer | Elementwise) or (context.is_generic and isinstance(value, ConstantArray))


def as_buffer(context: Context, value: Any) -> Buffer:
    """Memory that holds an array: its own, or a view of it, or else a temporary."""
    if isinstance(value, Slices):
        return christen(views.view(context, value), f"{value.buffer.name}_part")
    if isinstance(value, Elementwise):
        return christen(copy(context, value), "temporary")
    if isinstance(value, list | tuple):
        return table(context, value)
    if not isinstance(value, Buffer):
        raise ScriptError(f"expected an array, found {describe(value)}")
    return christen(value, "array")


def elementwise(context: Context, value: Any) -> Elementwise:
    if isinstance(value, Elementwise):
        return value
    if not isinstance(value, Buffer | Slices | list | tuple):
        return Elementwise((), views.settled(context, build.literal(value), "scalar"))
    buffer = as_buffer(context, value)
    if len(buffer.shape) > _MAX_RANK:
        raise ScriptError(f"an array in an expression has at most {_MAX_RANK} dimensions")
    indices = [0 if is_constant(size, 1) else axis for size, axis in zip(buffer.shape[::-1], AXES, strict=False)]
    return Elementwise(buffer.shape, build.load(buffer, indices[::-1], span=context.span))


def mapped(context: Context, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`function` of scalars, applied to each element if any operand is an array.

    As in NumPy, an integer that is computed from arrays alone has their common type.
    """
    if not any(is_array(context, each) for each in operands):
        return function(*operands)
    arrays = [each if isinstance(each, int | float) else elementwise(context, each) for each in operands]
    shape = _broadcast(context, [each.shape for each in arrays if isinstance(each, Elementwise)])
    value = function(*(each.value if isinstance(each, Elementwise) else each for each in arrays))
    dtypes = [each.dtype for each in arrays if isinstance(each, Elementwise) and each.shape]
    if value.dtype.is_integer and len(dtypes) == len(arrays):
        value = build.cast(value, reduce(build.common_type, dtypes))
    return Elementwise(shape, value)


def _broadcast(context: Context, shapes: Sequence[tuple[Expr, ...]]) -> tuple[Expr, ...]:
    """An axis stretches if it is missing, or if its size is the constant 1."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        first, *others = [size for size in sizes if not is_constant(size, 1)] or sizes[:1]
        for size in others:
            require_equal(context, first, size)
        result.append(first)
    return tuple(result)


def require_equal(context: Context, first: Expr, second: Expr, fault: str = "the shapes of two arrays differ") -> None:
    if isinstance(first, IntImm) and isinstance(second, IntImm):
        if first.value != second.value:
            raise ScriptError(f"{fault}: an axis has {first.value} against {second.value}")
    elif first is not second:
        message = StringImm(f"{fault}: an axis has "), first, StringImm(" against "), second
        context.prepare(Assert(build.equal(first, second), message, "ValueError", span=context.span))


def nest(context: Context, indices: Sequence[Var], shape: Sequence[Expr], body: tuple[Stmt, ...]) -> Stmt:
    for index, size in zip(indices[::-1], shape[::-1], strict=True):
        body = (For(IntImm(0, size.dtype), size, None, index, body, span=context.span),)
    return body[0]


def loops(context: Context, shape: Sequence[Expr], inner: Callable[[Sequence[Expr]], Stmt]) -> Stmt:
    indices = [Var("i", size.dtype) for size in shape]
    return nest(context, indices, shape, (inner(indices),))


def allocated(context: Context, shape: Sequence[Expr], dtype: DType) -> Buffer:
    buffer = build.new_buffer("", [views.settled(context, size, "size") for size in shape], dtype, span=context.span)
    context.prepare(AllocBuffer(buffer, span=context.span))
    context.layouts[buffer] = views.Layout.COMPACT
    return buffer


def copy(context: Context, array: Any) -> Buffer:
    """A new compact buffer with the same elements."""
    source = elementwise(context, array)
    assign(context, result := allocated(context, source.shape, source.dtype), source)
    return result


def assign(context: Context, target: Buffer, value: Any) -> None:
    """`target[...] = value`. As in NumPy, a value that overlaps the target is taken as it was before."""
    source = Elementwise((), build.coerce(value, target.dtype)) if isinstance(value, int | float) else None
    source = source or elementwise(context, value)
    if len(source.shape) > len(target.shape):
        raise ScriptError(f"an array of {len(source.shape)} dimensions does not fit one of {len(target.shape)}")
    for own, size in zip(target.shape[::-1], source.shape[::-1], strict=False):
        if not is_constant(size, 1):
            require_equal(context, own, size)
    root = views.root_of(context, target)
    loads = (node for node in walk(source.value) if isinstance(node, Load) and node.buffer is not target)
    if any(views.root_of(context, load.buffer) is root for load in loads):
        source = elementwise(context, christen(copy(context, source), "temporary"))
    context.prepare(loops(context, target.shape, lambda at: build.store(target, at, source.at(at), span=context.span)))


def flattened_view(context: Context, array: Any, /) -> Buffer:
    """`array.ravel()`: a view where the elements are contiguous, and else a copy."""
    buffer = as_buffer(context, array)
    if not views.is_compact(context, buffer):
        buffer = christen(copy(context, buffer), "temporary")
    return buffer if len(buffer.shape) == 1 else views.reshaped(context, buffer, [size_of(buffer)])


def reshape(context: Context, array: Any, /, *shape: Any) -> Buffer:
    buffer = as_buffer(context, array)
    if not views.is_compact(context, buffer):
        raise ScriptError(f"`{buffer.name}` is strided, so it cannot be reshaped", hint="reshape a `.copy()` of it")
    given = as_list(shape[0]) if len(shape) == 1 else shape
    sizes = [build.cast(as_index(size, "a size"), INT64) for size in given]
    total, known = build.cast(size_of(buffer), INT64), [size for size in sizes if not is_constant(size, -1)]
    if len(known) == len(sizes) - 1:
        rest = total // build.apply(ops.MAX, build.product(known, INT64), 1)
        sizes = [rest if is_constant(size, -1) else size for size in sizes]
    sizes = [views.settled(context, size, "size") for size in sizes]
    fits = build.all_of([build.equal(build.product(sizes, INT64), total), *(size >= 0 for size in sizes)])
    message = StringImm("an array of "), total, StringImm(" elements does not have this shape")
    context.prepare(Assert(fits, message, "ValueError", span=context.span))
    return views.reshaped(context, buffer, sizes)


def transposed(context: Context, array: Any, /) -> Buffer:
    buffer = as_buffer(context, array)
    return buffer if len(buffer.shape) < 2 else views.with_axes(context, buffer, range(len(buffer.shape))[::-1])


def size_of(array: Buffer | Elementwise) -> Expr:
    return array.shape[0] if len(array.shape) == 1 else build.product(array.shape)


def printing(context: Context, array: Any, shown: Callable[[Expr], Expr]) -> list[Stmt]:
    """The statements that print an array as Python prints nested lists."""
    source = elementwise(context, array)

    def say(text: str | Expr) -> Stmt:
        return Evaluate(build.call(ops.PRINT, build.literal(text)), span=context.span)

    indices = [Var("i", size.dtype) for size in source.shape]
    body = [say(shown(source.at(indices)))]
    for index, size in zip(indices[::-1], source.shape[::-1], strict=True):
        each = If(index > 0, (say(", "),)), *body
        body = [say("["), For(IntImm(0, size.dtype), size, None, index, each, span=context.span), say("]")]
    return body
