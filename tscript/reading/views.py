"""Rows and slices as views, with NumPy's rules for their bounds. A view is a `T.match_buffer` of a region."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, INT64, DType
from tscript.nodes import (
    Assert,
    Buffer,
    DeclBuffer,
    Expr,
    FloatImm,
    IntImm,
    Let,
    MatchBuffer,
    Range,
    Region,
    StringImm,
    Var,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.reading.context import Context, christen
from tscript.reading.values import Slices, as_index

WHOLE = slice(None)


class Layout(Enum):
    COMPACT = auto()
    ROWS = auto()  # only the last axis is contiguous
    STRIDED = auto()


def layout_of(context: Context, buffer: Buffer) -> Layout:
    """The layout for which a callee must be specialised. Strides that the script declares do not count."""
    layout: Layout = context.layouts.get(buffer, Layout.COMPACT)
    return layout


def is_compact(context: Context, buffer: Buffer) -> bool:
    return context.layouts.get(buffer, Layout.STRIDED if buffer.strides else Layout.COMPACT) is Layout.COMPACT


def needs_compact(context: Context, buffer: Buffer, what: str) -> None:
    if layout_of(context, buffer) is not Layout.COMPACT:
        message = f"`{buffer.name}` is a strided view here, and {what} takes its elements to be contiguous"
        raise ScriptError(message, hint="pass a copy of the view, as in `x[:, 1].copy()`")


def root_of(context: Context, buffer: Buffer) -> Expr:
    """The pointer to the memory that a buffer views."""
    return context.roots.get(buffer.data, buffer.data)


def with_whole_axes(buffer: Buffer, indices: Sequence[Any]) -> tuple[Any, ...]:
    """The indices, with `:` in the place of `...` or for the axes that they leave out at the end."""
    given = [index for index in indices if index is not Ellipsis]
    at = next((at for at, index in enumerate(indices) if index is Ellipsis), len(given))
    if len(indices) - len(given) > 1:
        raise ScriptError("an index has at most one `...`")
    return (*given[:at], *[WHOLE] * (len(buffer.shape) - len(given)), *given[at:])


def is_vector(context: Context, slices: Slices) -> bool:
    """Whether it is a vector where a value is wanted: it has a constant length, along the last axis."""
    if context.is_generic or slices.is_view:
        return False
    last = slices.indices[-1]
    if isinstance(last, slice) and _is_negative(last.start) and (last.stop is None or _is_negative(last.stop)):
        return False
    try:
        slices.as_expr()
    except ScriptError:
        return False
    return True


def _is_negative(bound: Any) -> bool:
    return isinstance(bound, int) and bound < 0


def settled(context: Context, value: Any, name: str) -> Any:
    """The value as it is now, in a variable unless it cannot change."""
    if (
        not isinstance(value, Expr)
        or isinstance(value, IntImm | FloatImm)
        or (type(value) is Var and not value.mutable)
    ):
        return value
    context.bound.add(var := Var(name, value.dtype))
    context.prepare(Let(value, var, span=context.span))
    return var


class _Run(NamedTuple):
    """The elements that a slice picks along one axis."""

    start: Expr
    length: Expr
    step: Expr


def view(context: Context, slices: Slices) -> Buffer:
    """The view that the slices select. It has no name until one is bound to it."""
    source, span = slices.buffer, slices.span
    context.span = span
    if len(slices.indices) != len(source.shape):
        build.check_indices(source, [IntImm(0)] * len(slices.indices))
    picks: list[Expr | _Run] = [
        _run(context, index, size) if isinstance(index, slice) else settled(context, as_index(index, "an index"), "at")
        for index, size in zip(slices.indices, source.shape, strict=True)
    ]
    runs = [pick for pick in picks if isinstance(pick, _Run)]
    is_stepped = not all(is_constant(run.step, 1) for run in runs)
    result = _stepped(context, source, picks) if is_stepped else _matched(context, source, picks)
    context.layouts[result] = _layout(context, source, picks)
    return result


def _matched(context: Context, source: Buffer, picks: Sequence[Expr | _Run], **layout: Any) -> Buffer:
    ranges = [Range(pick.start, pick.start + pick.length) if isinstance(pick, _Run) else Range(pick) for pick in picks]
    shape = [pick.length for pick in picks if isinstance(pick, _Run)]
    result = build.new_buffer("", shape, source.dtype, scope=source.scope, span=context.span, **layout)
    context.prepare(MatchBuffer(Region(source, tuple(ranges)), result, span=context.span))
    context.roots[result.data] = root_of(context, source)
    return result


def _whole(context: Context, source: Buffer, picks: Sequence[Expr | _Run] = ()) -> Buffer:
    """A view of whole axes, whose strides and offset are variables. Other views are declared in their terms."""
    whole: list[Expr | _Run] = [_Run(IntImm(0, size.dtype), size, IntImm(1)) for size in source.shape]
    for axis, pick in enumerate(picks):
        if isinstance(pick, Expr):
            whole[axis] = pick
    strides = tuple(Var("stride", INT64) for pick in whole if isinstance(pick, _Run))
    return christen(_matched(context, source, whole, strides=strides, elem_offset=Var("offset", INT64)), "whole")


def _declared(context: Context, outer: Buffer, shape: Sequence[Expr], strides: Sequence[Expr], first: Expr) -> Buffer:
    layout: dict[str, Any] = {"strides": tuple(strides), "elem_offset": first}
    result = build.new_buffer("", shape, outer.dtype, outer.data, span=context.span, **layout)
    context.prepare(DeclBuffer(result, span=context.span))
    context.layouts[result] = Layout.STRIDED if strides else Layout.COMPACT
    return result


def _stepped(context: Context, source: Buffer, picks: Sequence[Expr | _Run]) -> Buffer:
    """A region has no step, so whole axes are matched for their strides, and then viewed again."""
    outer, runs = _whole(context, source, picks), [pick for pick in picks if isinstance(pick, _Run)]
    first = outer.elem_offset
    for run, stride in zip(runs, outer.strides, strict=True):
        first += run.start * stride
    steps = [stride * run.step for run, stride in zip(runs, outer.strides, strict=True)]
    return _declared(context, outer, [run.length for run in runs], steps, first)


def with_axes(context: Context, source: Buffer, axes: Sequence[int | None]) -> Buffer:
    """A view with these axes of the source, and a new one of one element for each None."""
    outer, one = _whole(context, source), IntImm(1, INT64)
    shape, strides = ([one if axis is None else each[axis] for axis in axes] for each in (source.shape, outer.strides))
    return _declared(context, outer, shape, strides, outer.elem_offset)


def reshaped(context: Context, source: Buffer, shape: Sequence[Expr]) -> Buffer:
    """A view of a compact buffer, in a shape of as many elements."""
    outer = _whole(context, source)
    return _declared(context, outer, [settled(context, size, "size") for size in shape], (), outer.elem_offset)


def _layout(context: Context, source: Buffer, picks: Sequence[Expr | _Run]) -> Layout:
    own = Layout.STRIDED if source.strides and source not in context.layouts else layout_of(context, source)
    last = picks[-1]
    if own is Layout.STRIDED or not (isinstance(last, _Run) and is_constant(last.step, 1)):
        return Layout.STRIDED
    first = next(axis for axis, pick in enumerate(picks) if isinstance(pick, _Run))
    if first == len(picks) - 1:
        return Layout.COMPACT
    inner = zip(picks[first + 1 :], source.shape[first + 1 :], strict=True)
    are_whole = all(isinstance(pick, _Run) and pick.length is size for pick, size in inner)
    has_steps = not all(is_constant(pick.step, 1) for pick in picks if isinstance(pick, _Run))
    return Layout.COMPACT if own is Layout.COMPACT and are_whole and not has_steps else Layout.ROWS


def _run(context: Context, index: slice, size: Expr) -> _Run:
    """As in NumPy, a negative bound counts from the end, and a bound outside the axis stops at its edge."""
    step = IntImm(1) if index.step is None else settled(context, as_index(index.step, "the step of a slice"), "step")
    if is_constant(step, 0):
        raise ScriptError("the step of a slice cannot be zero")
    if not isinstance(step, IntImm):
        message = StringImm("the step of a slice must be positive, unless it is a constant")
        context.prepare(Assert(step > 0, (message,), "ValueError", span=context.span))
    zero = IntImm(0, size.dtype)
    if isinstance(step, IntImm) and step.value < 0:
        before = IntImm(-1, size.dtype)
        start = _bound(context, index.start, size, (before, size - 1), size - 1, "start")
        stop = _bound(context, index.stop, size, (before, size - 1), before, "stop")
        return _Run(start, settled(context, _count(start - stop, -step), "count"), step)
    start = _bound(context, index.start, size, (zero, size), zero, "start")
    stop = _bound(context, index.stop, size, (zero, size), size, "stop")
    if is_constant(step, 1) and (start is zero or stop is size):
        return _Run(start, stop if start is zero else settled(context, stop - start, "count"), step)
    return _Run(start, settled(context, _count(stop - start, step), "count"), step)


def _count(distance: Expr, step: Expr) -> Expr:
    count = distance if is_constant(step, 1) else (distance - 1) // step + 1
    return build.cast(build.apply(ops.MAX, count, 0), distance.dtype)


def _bound(context: Context, given: Any, size: Expr, limits: tuple[Expr, Expr], default: Expr, name: str) -> Expr:
    if given is None:
        return default
    bound = as_index(given, "the bound of a slice")
    wide: DType = INT32 if bound.dtype is size.dtype is INT32 else INT64
    if bound.dtype.limits[1] > wide.limits[1]:
        bound = build.apply(ops.MIN, bound, wide.limits[1])
    bound = settled(context, build.cast(bound, wide), name)
    from_end, from_start = build.apply(ops.MAX, bound + size, limits[0]), build.apply(ops.MIN, bound, limits[1])
    if isinstance(bound, IntImm):
        inside = from_end if bound.value < 0 else from_start
        inside = limits[0] if bound.value == 0 and is_constant(limits[0], 0) else inside
    else:
        inside = build.apply(ops.IF_THEN_ELSE, bound < 0, from_end, from_start)
    result: Expr = settled(context, build.cast(inside, size.dtype), name)
    return result
