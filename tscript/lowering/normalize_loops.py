"""Makes parallel, vectorized and unrolled loops count from 0 by 1, which is all that later passes handle."""

from __future__ import annotations

from tscript.lowering.context import Context
from tscript.nodes import NO_ATTRIBUTES, For, LoopKind, Node, PrimFunc, Stmt
from tscript.nodes.traversal import rewrite_statements
from tscript.transforms.loops import from_zero, is_counted


def normalize_loops(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_statements(func, _normalized)


def _normalized(stmt: Node) -> Stmt | list[Stmt] | None:
    if not isinstance(stmt, For):
        return None
    loop = stmt.replace(annotations=NO_ATTRIBUTES)  # they are hints for TVM's passes
    if loop.kind is LoopKind.SERIAL or is_counted(loop):
        return loop
    return from_zero(loop) or loop.replace(kind=LoopKind.SERIAL)
