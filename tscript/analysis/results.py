"""What a function returns."""

from __future__ import annotations

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import VOID, DType
from tscript.nodes import PrimFunc, Return, build
from tscript.nodes.traversal import statements
from tscript.ops.signatures import assignable


def result_of(func: PrimFunc) -> DType:
    """The annotated type, or else the one to which the values of the returns promote."""
    if func.result is not VOID:
        return func.result
    result = VOID
    for stmt in statements(func.body):
        if not isinstance(stmt, Return) or stmt.value is None:
            continue
        found = stmt.value.dtype
        if result is VOID or assignable(result, found):
            result = found
        elif result.is_number and found.is_number and result.same_lanes(found):
            result = build.common_type(result, found).like(found)
        elif not assignable(found, result):
            hint = f"to return either, annotate the result as `T.{result} | T.{found}`"
            raise ScriptError(f"this returns {found}, but an earlier return gives {result}", stmt.span, hint)
    return result
