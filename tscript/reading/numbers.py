"""Python's numbers, which a generic function computes with: integers and bare floats have 64 bits.

A float32 or a float16 keeps its type beside a bare number, as in NumPy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript.core.dtypes import FLOAT64, INT64, UINT64, DType
from tscript.nodes import Expr, build
from tscript.reading.context import Context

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


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, Expr) and value.dtype.kind == "bool")


def _integer_type(dtypes: Sequence[DType], operands: Sequence[Any], symbol: str) -> DType:
    """int64, unless the result may need all 64 bits."""
    if UINT64 in dtypes or any(type(each) is int and each >= 2**63 for each in operands):
        return UINT64
    are_words = len(dtypes) == 2 and all(dtype.kind == "uint" and dtype.bits == 32 for dtype in dtypes)
    return UINT64 if symbol == "*" and are_words else INT64
