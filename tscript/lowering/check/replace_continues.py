"""Puts what follows `if ...: continue` under the opposite condition, so that the loop has no early exit."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.control import jumps
from tscript.lowering.context import Context, optimization
from tscript.nodes import Body, Continue, For, If, Node, PrimFunc, Stmt, build
from tscript.nodes.traversal import rewrite_statements

_MOST_JUMPS = 8  # each nests the rest one level deeper


@optimization
def replace_continues(func: PrimFunc, context: Context) -> PrimFunc:
    def rule(loop: Node) -> For | None:
        if isinstance(loop, For) and 0 < len(list(jumps(loop.body))) <= _MOST_JUMPS:
            return loop.replace(body=_under_conditions(loop.body))
        return None

    return rewrite_statements(func, rule)


def _under_conditions(body: Body) -> Body:
    for position, stmt in enumerate(body):
        if isinstance(stmt, If) and stmt.then and isinstance(stmt.then[-1], Continue) and not stmt.orelse:
            return (*body[:position], _branch(stmt, stmt.then[:-1], _under_conditions(body[position + 1 :])))
    return body


def _branch(stmt: If, skipping: Body, rest: Body) -> Stmt:
    if skipping:
        return stmt.replace(then=skipping, orelse=rest)
    return stmt.replace(condition=build.call(ops.NOT, stmt.condition), then=rest)
