"""Python's numbers, which a generic function computes with: integers and bare floats have 64 bits.

A float32 or a float16 keeps its type beside a bare number, as in NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript import ops
from tscript.core.diagnostics import Span
from tscript.core.dtypes import FLOAT64, INT64, UINT64, DType
from tscript.nodes import Expr, LetExpr, Var, build
from tscript.reading.context import Context
from tscript.reading.values import GrowingList

_ON_BITS = ("&", "|", "^")


def as_python_number(value: Any) -> Any:
    """A bare number in its 64-bit type. Any other value stays as it is."""
    if type(value) is int:
        return build.const(value, INT64 if value < 2**63 else UINT64)
    return build.const(value, FLOAT64) if type(value) is float else value


def typed(context: Context, value: Any) -> Any:
    """A value that is about to get a type of its own."""
    return as_python_number(value) if context.is_generic else value


def widened(context: Context, operands: Sequence[Any], symbol: str = "", *, to_float: bool = False) -> list[Any]:
    """The operands of an operation. `to_float` is for one that has no meaning on integers, such as a square root."""
    dtypes = [each.dtype.element for each in operands if isinstance(each, Expr)]
    are_numbers = all(isinstance(each, Expr | int | float) for each in operands) and all(t.is_number for t in dtypes)
    if not context.is_generic or not are_numbers or any(dtype.kind == "float" for dtype in dtypes):
        return list(operands)
    if symbol in ("", *_ON_BITS) and not to_float and all(map(_is_bool, operands)):
        return list(operands)
    is_float = to_float or float in map(type, operands)
    target = FLOAT64 if is_float else _integer_type(dtypes, operands, symbol)
    return [
        build.cast(each, target.like(each.dtype)) if isinstance(each, Expr) else build.const(each, target)
        for each in operands
    ]


def truth(context: Context, value: Any) -> Any:
    """An operand that counts for its truth. In a generic function a float or a list may, as an integer may anywhere."""
    if not context.is_generic:
        return value
    is_float = isinstance(value, Expr) and value.dtype.kind == "float"
    return build.infix("!=", value, 0) if is_float else unless_list(value)


def unless_list(value: Any) -> Any:
    """Whether a list that grows has items. Any other value stays as it is."""
    return value.count > 0 if isinstance(value, GrowingList) else value


def holding_both(first: DType, second: DType) -> DType:
    """The type for a variable that takes values of both types."""
    wider = build.common_type(first, second)
    if first.kind != second.kind and "bool" not in (first.kind, second.kind) and wider.bits < 64:
        return FLOAT64 if wider.kind == "float" else INT64
    return wider


def infix(context: Context, symbol: str, left: Any, right: Any, span: Span | None) -> Expr:
    """`left <symbol> right` of scalars."""
    if not context.is_generic:
        return build.infix(symbol, left, right, span)
    if symbol in ("and", "or"):
        left, right = unless_list(left), unless_list(right)
        if not (_is_bool(left) and _is_bool(right)):
            return _logical(context, symbol, left, right)
    else:
        left, right = widened(context, (left, right), symbol)
    is_float = any(isinstance(each, Expr) and each.dtype.kind == "float" for each in (left, right))
    if is_float and symbol in ("%", "//"):
        return _floored(symbol, *build.promote(f"`{symbol}`", (left, right)))
    return build.infix(symbol, left, right, span)


def extreme(context: Context, op: ops.Op, left: Any, right: Any) -> Expr:
    """Python's `min` or `max`. In a generic function it keeps the first operand where either is NaN."""
    result = build.apply(op, left, right, span=context.span)
    if not context.is_generic or result.dtype.kind != "float":
        return result
    first, second = (Var(name, result.dtype) for name in ("first", "second"))
    chosen = build.apply(ops.SELECT, second < first if op is ops.MIN else second > first, second, first)
    return LetExpr(build.coerce(left, result.dtype), first, LetExpr(build.coerce(right, result.dtype), second, chosen))


def _logical(context: Context, symbol: str, left: Any, right: Any) -> Expr:
    """As in Python, the result is one of the operands."""
    first, second = build.promote(f"`{symbol}`", widened(context, (left, right), symbol))
    var = Var("first", first.dtype)
    arms = (second, var) if symbol == "and" else (var, second)
    return LetExpr(first, var, build.apply(ops.IF_THEN_ELSE, build.infix("!=", var, 0), *arms))


def _floored(symbol: str, dividend: Expr, divisor: Expr) -> Expr:
    """`%` or `//` of floats. The remainder has the sign of the divisor, and the quotient goes with it."""
    a, b, rest = (Var(name, dividend.dtype) for name in ("dividend", "divisor", "rest"))
    is_off = build.all_of([build.infix("!=", rest, 0), build.infix("!=", rest < 0, b < 0)])
    quotient = build.apply(ops.ROUND, (a - rest) / b)
    arms = (rest + b, rest) if symbol == "%" else (quotient - 1, quotient)
    result = LetExpr(build.apply(ops.OPS["fmod"], a, b), rest, build.apply(ops.SELECT, is_off, *arms))
    return LetExpr(dividend, a, LetExpr(divisor, b, result))


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, Expr) and value.dtype.kind == "bool")


def _integer_type(dtypes: Sequence[DType], operands: Sequence[Any], symbol: str) -> DType:
    """int64, unless the result may need all 64 bits."""
    if UINT64 in dtypes or any(type(each) is int and each >= 2**63 for each in operands):
        return UINT64
    are_words = len(dtypes) == 2 and all(dtype.kind == "uint" and dtype.bits == 32 for dtype in dtypes)
    return UINT64 if symbol == "*" and are_words else INT64
