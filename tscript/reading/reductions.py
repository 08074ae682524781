"""Sums, extremes and their kin, of a whole array or along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError, counted
from tscript.core.dtypes import FLOAT64, INT64, UINT64
from tscript.nodes import Assert, Assign, Buffer, Expr, IntImm, Local, Stmt, StringImm, Var, build
from tscript.reading.arrays import AXES, Elementwise, allocated, elementwise, loops, nest, size_of
from tscript.reading.context import Context, christen
from tscript.reading.routines import routine
from tscript.reading.values import as_int


def _reduced(context: Context, op: ops.Op, array: Elementwise, start: Expr) -> Var:
    context.bound.add(total := Var("total", start.dtype, mutable=True))

    def step(indices: Sequence[Expr]) -> Stmt:
        element = build.cast(array.at(indices), total.dtype)
        return Assign(build.apply(op, total, element), total, span=context.span)

    context.prepare(Local(start, total, span=context.span), loops(context, array.shape, step))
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


def _with_axis(whole: Callable[..., Expr], context: Context, array: Any, /, axis: Any = None) -> Expr | Buffer:
    """`whole` of all the elements, or of each run of them along an axis."""
    if axis is None:
        return whole(context, array)
    source, along = elementwise(context, array), as_int(axis, "`axis`")
    if not -len(source.shape) <= along < len(source.shape):
        raise ScriptError(f"an array of {counted(len(source.shape), 'dimension')} has no axis {along}")
    if len(source.shape) == 1:
        return whole(context, array)
    along %= len(source.shape)
    shape = (*source.shape[:along], *source.shape[along + 1 :])
    indices = [Var("i", size.dtype) for size in shape]
    run = Elementwise((source.shape[along],), source.at([*indices[:along], AXES[0], *indices[along:]]))
    with context.nested_body() as body:
        value = whole(context, run)
    result = christen(allocated(context, shape, value.dtype), "reduced")
    context.prepare(nest(context, indices, shape, (*body, build.store(result, indices, value, span=context.span))))
    return result


_OF_ALL: dict[str, Callable[..., Expr]] = {
    "sum": partial(_accumulated, ops.ADD, 0),
    "prod": partial(_accumulated, ops.MUL, 1),
    "min": partial(_extreme, ops.MIN),
    "max": partial(_extreme, ops.MAX),
    "all": partial(_quantified, ops.AND),
    "any": partial(_quantified, ops.OR),
    "mean": _mean,
    **{name: partial(routine, name) for name in ("argmin", "argmax", "var", "std")},
}
# They are functions of NumPy, and methods of an array.
REDUCTIONS: dict[str, Callable[..., Any]] = {name: partial(_with_axis, whole) for name, whole in _OF_ALL.items()}
