"""A list or an array of constants, as a buffer that can be indexed at run time."""

from __future__ import annotations

from itertools import product
from typing import Any

from tscript.core.diagnostics import Mark, MarkedSpan, ScriptError
from tscript.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType
from tscript.nodes import Allocate, AllocateConst, Buffer, DeclBuffer, Expr, FloatImm, IntImm, Stmt, Var, build
from tscript.nodes.build import describe
from tscript.reading.context import Context
from tscript.reading.values import ConstantArray, flattened


def element_type(context: Context, values: Any, elements: list[Any]) -> DType:
    """The type that holds all the elements. A bare number counts as it does anywhere else."""
    if isinstance(values, ConstantArray):
        return values.dtype
    if strange := [each for each in elements if not isinstance(each, int | float | Expr)]:
        raise ScriptError(f"a list that is used at run time holds numbers, not {describe(strange[0])}")
    integer, real = (INT64, FLOAT64) if context.is_generic else (INT32, FLOAT32)
    dtype = BOOL if elements else real
    for each in elements:
        own = build.literal(each).dtype if not isinstance(each, float) else real
        dtype = build.common_type(dtype, integer if type(each) is int and own is INT32 else own)
    return dtype


def table(context: Context, values: Any) -> Buffer:
    """Constants are declared once, at the top of the function. Run-time values are stored where they are listed."""
    if id(values) in context.tables:
        return context.tables[id(values)][1]
    shape, elements = flattened(values)
    dtype = element_type(context, values, elements)
    buffer = build.new_buffer("table", shape, dtype, span=context.span)
    assert isinstance(buffer.data, Var)
    items = [build.coerce(each, dtype) for each in elements]
    constants = tuple(item.value for item in items if isinstance(item, IntImm | FloatImm))
    is_bare = not isinstance(values, ConstantArray) and any(type(each) is float for each in elements)
    span = MarkedSpan(context.span, Mark.LIST) if is_bare and context.span else context.span
    is_constant = len(constants) == len(items)
    if is_constant and context.dialect.spellings.get("allocate_const", "allocate_const"):
        made: list[Stmt] = [AllocateConst(buffer.shape, buffer.data, dtype, constants, span=span), DeclBuffer(buffer)]
    else:
        made = [
            Allocate(buffer.shape, buffer.data, dtype, span=context.span),
            DeclBuffer(buffer),
            *stores(buffer, items),
        ]
    if is_constant and context.body is not None:
        context.prologue += made
        context.tables[id(values)] = values, buffer  # the list is kept alive, so that its id is not reused
    else:
        context.prepare(*made)
    return buffer


def stores(buffer: Buffer, elements: list[Any]) -> list[Stmt]:
    """A store for each element of a buffer of constant shape."""
    places = product(*(range(size.value) for size in buffer.shape if isinstance(size, IntImm)))
    return [build.store(buffer, place, element) for place, element in zip(places, elements, strict=True)]
