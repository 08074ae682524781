"""The annotations of loops that are expressions. They only affect speed, so a step may drop one."""

from __future__ import annotations

from tscript.nodes import Expr, For, Node, PrimFunc
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.schedule.sites import paths
from tscript.transforms.substitute import free_variables


def without_stray_hints(before: PrimFunc, after: PrimFunc) -> PrimFunc:
    """Drops those that name the counter of a loop which a step has taken from around them."""
    if not any(map(_hints, statements(after))):
        return after
    counters = {stmt.var for stmt in statements(before) if isinstance(stmt, For)}
    stray: dict[Node, list[str]] = {}
    for around, stmt in paths(after.body):
        if isinstance(stmt, For) and (hints := _hints(stmt)):
            gone = counters - {each.var for each in around if isinstance(each, For)}
            stray[stmt.var] = [key for key, value in hints.items() if not gone.isdisjoint(free_variables(value))]

    def rule(stmt: Node) -> Node | None:
        keys = stray.get(stmt.var) if isinstance(stmt, For) else None
        return stmt.replace(annotations=stmt.annotations.without(*keys)) if isinstance(stmt, For) and keys else None

    return rewrite_statements(after, rule) if any(stray.values()) else after


def _hints(stmt: Node) -> dict[str, Expr]:
    notes = zip(stmt.annotations.keys, stmt.annotations.values, strict=True) if isinstance(stmt, For) else ()
    return {key: value for key, value in notes if key.startswith("tscript.") and isinstance(value, Expr)}
