"""Whole arrays as values: arithmetic on them, copies, stores and reductions. Each becomes plain loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import FLOAT64, INT64, UINT64, DType
from tscript.nodes import (
    AllocBuffer,
    Assert,
    Assign,
    Buffer,
    Evaluate,
    Expr,
    For,
    If,
    IntImm,
    Load,
    Local,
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
from tscript.reading.values import ConstantArray, Slices

_MAX_RANK = 32
# The indices of an element, counted from the last axis, so that operands of any rank line up as NumPy's do.
_AXES = tuple(Var("axis", INT64) for _ in range(_MAX_RANK))


@dataclass
class Elementwise:
    """An array that has no memory yet. `value` is its element at the indices `_AXES`."""

    shape: tuple[Expr, ...]
    value: Expr
    description = "an array that is computed"

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    def at(self, indices: Sequence[Expr]) -> Expr:
        return rewrite(self.value, dict(zip(_AXES, reversed(indices), strict=False)).get)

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
    indices = [0 if is_constant(size, 1) else axis for size, axis in zip(buffer.shape[::-1], _AXES, strict=False)]
    return Elementwise(buffer.shape, build.load(buffer, indices[::-1], span=context.span))


def mapped(context: Context, function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`function` of scalars, applied to each element if any operand is an array."""
    if not any(is_array(context, each) for each in operands):
        return function(*operands)
    arrays = [each if isinstance(each, int | float) else elementwise(context, each) for each in operands]
    shape = _broadcast(context, [each.shape for each in arrays if isinstance(each, Elementwise)])
    return Elementwise(shape, function(*(each.value if isinstance(each, Elementwise) else each for each in arrays)))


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


def require_equal(context: Context, first: Expr, second: Expr) -> None:
    if isinstance(first, IntImm) and isinstance(second, IntImm):
        if first.value != second.value:
            raise ScriptError(f"the shapes of these arrays differ: an axis has {first.value} against {second.value}")
    elif first is not second:
        message = StringImm("the shapes of two arrays differ: an axis has "), first, StringImm(" against "), second
        context.prepare(Assert(build.equal(first, second), message, "ValueError", span=context.span))


def _loops(context: Context, shape: Sequence[Expr], inner: Callable[[Sequence[Expr]], Stmt]) -> Stmt:
    indices = [Var("i", size.dtype) for size in shape]
    nest = inner(indices)
    for index, size in zip(indices[::-1], shape[::-1], strict=True):
        nest = For(IntImm(0, size.dtype), size, None, index, (nest,), span=context.span)
    return nest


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
    context.prepare(_loops(context, target.shape, lambda at: build.store(target, at, source.at(at), span=context.span)))


def size_of(array: Buffer | Elementwise) -> Expr:
    return array.shape[0] if len(array.shape) == 1 else build.product(array.shape)


def _reduced(context: Context, op: ops.Op, array: Elementwise, start: Expr) -> Var:
    context.bound.add(total := Var("total", start.dtype, mutable=True))

    def step(indices: Sequence[Expr]) -> Stmt:
        element = build.cast(array.at(indices), total.dtype)
        return Assign(build.apply(op, total, element), total, span=context.span)

    context.prepare(Local(start, total, span=context.span), _loops(context, array.shape, step))
    return total


def _accumulated(op: ops.Op, neutral: int, context: Context, array: Any, /) -> Expr:
    """As in NumPy, integers accumulate in 64 bits."""
    source = elementwise(context, array)
    dtype = source.dtype if source.dtype.kind == "float" or source.dtype is UINT64 else INT64
    return _reduced(context, op, source, build.const(neutral, dtype))


def _extreme(op: ops.Op, context: Context, array: Any, /) -> Expr:
    source = elementwise(context, array)
    if source.dtype.kind == "bool":
        return _quantified(ops.AND if op is ops.MIN else ops.OR, context, source)
    if not isinstance(size := size_of(source), IntImm) or not size.value:
        message = StringImm(f"an empty array has no {op.name}")
        context.prepare(Assert(size > 0, (message,), "ValueError", span=context.span))
    least, greatest = (-math.inf, math.inf) if source.dtype.kind == "float" else source.dtype.limits
    return _reduced(context, op, source, build.const(greatest if op is ops.MIN else least, source.dtype))


def _quantified(op: ops.Op, context: Context, array: Any, /) -> Expr:
    return _reduced(context, op, elementwise(context, array), build.literal(op is ops.AND))


def _mean(context: Context, array: Any, /) -> Expr:
    source = elementwise(context, array)
    dtype = source.dtype if source.dtype.kind == "float" else FLOAT64
    return _reduced(context, ops.ADD, source, build.const(0, dtype)) / build.cast(size_of(source), dtype)


# They are functions of NumPy, and methods of an array.
REDUCTIONS: dict[str, Callable[..., Expr]] = {
    "sum": partial(_accumulated, ops.ADD, 0),
    "prod": partial(_accumulated, ops.MUL, 1),
    "min": partial(_extreme, ops.MIN),
    "max": partial(_extreme, ops.MAX),
    "all": partial(_quantified, ops.AND),
    "any": partial(_quantified, ops.OR),
    "mean": _mean,
}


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
