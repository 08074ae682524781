"""Gives each function its result type, converts what it returns, and refuses returns that cannot work."""

from __future__ import annotations

from tscript import dtypes
from tscript.analysis.control import may_finish
from tscript.analysis.results import result_of
from tscript.diagnostics import ScriptError
from tscript.dtypes import VOID, DType
from tscript.lowering.context import Context
from tscript.lowering.conversions import converted
from tscript.nodes import Expr, For, LoopKind, Node, PrimFunc, Return
from tscript.nodes.traversal import rewrite_statements, statements

_SUPPORTED = (
    "a function can return an integer, a float, a bool, a string, a handle, a buffer that it allocated, or nothing"
)


def resolve_returns(func: PrimFunc, context: Context) -> PrimFunc:
    result = result_of(func)
    for loop in statements(func.body):
        if isinstance(loop, For) and loop.kind is LoopKind.PARALLEL:
            for stmt in statements(loop.body):
                if isinstance(stmt, Return):
                    hint = "store the answer in a buffer and return it after the loop, or make the loop serial"
                    raise ScriptError("a parallel loop cannot return", stmt.span, hint)

    def convert(stmt: Node) -> Node | None:
        if not isinstance(stmt, Return):
            return None
        try:
            return stmt.replace(value=_returned(stmt.value, result))
        except ScriptError as error:
            raise error.at(stmt.span) from None

    body = rewrite_statements(func.body, convert)
    if result is not VOID and may_finish(body):
        if VOID not in result.members:
            hint = "add a return at the end"
            raise ScriptError(
                f"`{func.name}` returns {result}, but can reach its end without a return", func.span, hint
            )
        body += (Return(),)
    return func.replace(body=body, result=result)


def _returned(value: Expr | None, result: DType) -> Expr | None:
    if value is None:
        if result is not VOID and VOID not in result.members:
            raise ScriptError(f"this returns nothing, but the function returns {result}")
        return None
    for dtype in (value.dtype, result):
        if dtype is VOID or (dtype.is_number and dtype not in dtypes.SCALARS):
            raise ScriptError(f"a value of type {dtype} cannot be returned: {_SUPPORTED}")
    return converted(value, result, "the result")
