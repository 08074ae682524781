"""Removes blocks and attributes: an axis becomes a binding, and `T.where` an `if`. Declared regions are dropped."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.lowering.context import Context
from tscript.nodes import Attr, Block, Evaluate, If, Let, Node, PrimFunc, Stmt, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite_statements


def lower_blocks(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_statements(func, _lowered)


def _lowered(stmt: Node) -> Sequence[Stmt] | None:
    if isinstance(stmt, Attr):
        return () if can_drop(stmt.value) else (Evaluate(stmt.value, span=stmt.span),)
    if not isinstance(stmt, Block):
        return None
    bindings = [Let(build.cast(axis.value, axis.var.dtype), axis.var, span=axis.span) for axis in stmt.axes]
    body = (*bindings, *stmt.body)
    return body if stmt.predicate is None else (If(stmt.predicate, body, span=stmt.span),)
