"""Cheaper instructions for a division or a product, which C compilers do not find behind our guards and vectors."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.nodes import Call, Expr, IntImm, build


def without_division(call: Call) -> Call:
    """Make a shift of `//` by a power of two, and a mask of `%`. Both are right for negative numbers too."""
    divisor = _lane(call.args[1]) if call.op in (ops.FLOORDIV, ops.FLOORMOD) else None
    if not isinstance(divisor, IntImm) or divisor.value < 2 or divisor.value.bit_count() > 1:
        return call
    op, operand = (
        (ops.SHIFT_RIGHT, divisor.value.bit_length() - 1)
        if call.op is ops.FLOORDIV
        else (ops.BIT_AND, divisor.value - 1)
    )
    return call.replace(op=op, args=(call.args[0], build.const(operand, call.dtype)))


def is_widening_product(call: Call) -> bool:
    """Whether it multiplies lanes of int64 that each hold an int32."""
    return call.op is ops.MUL and call.dtype.is_vector and call.dtype.element is INT64 and all(map(_is_half, call.args))


def _is_half(factor: Expr) -> bool:
    match _lane(factor):
        case IntImm(value=value):
            return -(2**31) <= value < 2**31
        case Call(op=ops.CAST, args=(Expr(dtype=source),)):
            return source.is_integer and source.element.limits[1] < 2**31
    return False


def _lane(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.op is ops.BROADCAST else expr
