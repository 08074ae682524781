"""Gives each function its result type, converts what it returns, and refuses returns that cannot work."""

from __future__ import annotations

from tscript.analysis.control import may_finish
from tscript.analysis.conversions import converted
from tscript.analysis.results import result_of
from tscript.analysis.returns import check_returns
from tscript.core.dtypes import VOID
from tscript.lowering.context import Context
from tscript.nodes import Node, PrimFunc, Return
from tscript.nodes.traversal import rewrite_statements


def resolve_returns(func: PrimFunc, context: Context) -> PrimFunc:
    result = result_of(func)
    check_returns(func, result)

    def convert(stmt: Node) -> Node | None:
        if not isinstance(stmt, Return) or stmt.value is None:
            return None
        return stmt.replace(value=converted(stmt.value, result, "the result"))

    body = rewrite_statements(func.body, convert)
    if result is not VOID and may_finish(body):
        body += (Return(),)
    return func.replace(body=body, result=result)
