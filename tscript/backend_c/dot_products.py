"""T.dot_product, by the functions of support/vector_dots.h."""

from __future__ import annotations

from tscript import ops
from tscript.backend_c import operators
from tscript.backend_c.code import Code, called, prefixed
from tscript.backend_c.function_writer import Writer
from tscript.backend_c.shuffles import shuffle
from tscript.backend_c.types import padded, short_name
from tscript.backend_c.vector_functions import vector_function
from tscript.core.dtypes import INT8, INT32, UINT8
from tscript.nodes import Call, Expr, IntImm

_LARGEST_SMALL = 128


def dot_product(writer: Writer, call: Call, args: list[Code]) -> Code:
    *factors, total = args
    if not total.dtype.is_vector or padded(total.dtype.lanes) != total.dtype.lanes:
        return _by_products(writer, *args)
    pairs = sorted(zip(call.args, factors, strict=False), key=lambda pair: pair[1].dtype.element is not UINT8)
    (first, a), (_, b) = pairs
    is_small = (a.dtype.element, b.dtype.element) == (UINT8, INT8) and _greatest(first) <= _LARGEST_SMALL
    name = f"dot_{'small' if is_small else short_name(a.dtype.element)}_{short_name(b.dtype.element)}"
    words = [prefixed(f"({writer.unit.c_type(total.dtype)})", factor, total.dtype) for factor in (a, b)]
    return called(vector_function(writer.unit, name, total.dtype), total.dtype, *words, total)


def _greatest(bytes_: Expr) -> int:
    """An upper bound on unsigned bytes, which is tight for a constant or a bit field."""
    match bytes_:
        case Call(op=ops.BROADCAST, args=(IntImm(value=value),)):
            return value
        case Call(op=ops.BIT_AND, args=(_, Call(op=ops.BROADCAST, args=(IntImm(value=mask),)))):
            return mask
        case Call(op=ops.SHIFT_RIGHT, args=(_, Call(op=ops.BROADCAST, args=(IntImm(value=count),)))):
            return UINT8.limits[1] >> count
    return UINT8.limits[1]


def _by_products(writer: Writer, a: Code, b: Code, total: Code) -> Code:
    wide, terms = INT32.like(a.dtype), a.dtype.lanes // total.dtype.lanes
    factors = [operators.cast(writer, factor, wide) for factor in (a, b)]
    products = writer.named(operators.apply(writer, ops.MUL, factors, wide))
    for term in range(terms):
        part = shuffle(writer, [products], range(term, wide.lanes, terms), total.dtype)
        total = operators.apply(writer, ops.ADD, [total, part], total.dtype)
    return total
