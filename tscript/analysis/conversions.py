"""The conversions that results and arguments get without being asked."""

from __future__ import annotations

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import DType
from tscript.nodes import Expr, FloatImm, IntImm, build
from tscript.ops.signatures import assignable


def converted(value: Expr, dtype: DType, what: str) -> Expr:
    """A result or an argument in its declared type, to which it must convert without loss."""
    if assignable(value.dtype, dtype):
        return value
    for target in dtype.members or (dtype,):
        same_family = not dtype.members or (target.kind == "float") == (value.dtype.kind == "float")
        if target.is_number and value.dtype.is_number and target.same_lanes(value.dtype) and same_family:
            if isinstance(value, IntImm) and target.is_integer:
                return build.const(value.value, target)
            is_constant_float = target.kind == "float" and isinstance(value, FloatImm)
            if build.common_type(value.dtype, target) is target.element or is_constant_float:
                return build.explicit_cast(value, target)
    hint = f'convert it with T.Cast("{dtype}", ...)' if dtype.is_number and value.dtype.is_number else None
    raise ScriptError(f"{what} is declared as {dtype}, but this is {value.dtype}", hint=hint)
