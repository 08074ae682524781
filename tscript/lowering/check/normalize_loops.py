"""Makes loops count from 0 by 1, which is all that later passes reorder. One that cannot runs in order.

Of the hints for TVM's passes only those for unrolling stay: a count, and a limit on each loop that it covers.
"""

from __future__ import annotations

from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context
from tscript.nodes import UNROLL_BY, For, LoopKind, Node, PrimFunc, Stmt
from tscript.nodes.traversal import rewrite_statements
from tscript.transforms.loops import UNROLL_LIMIT, from_zero, is_counted


def normalize_loops(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Analyzer.of(func)

    def rule(stmt: Node) -> Stmt | list[Stmt] | None:
        if not isinstance(stmt, For):
            return None
        foreign = [key for key in stmt.annotations.keys if not _is_heeded(stmt, key)]
        loop = stmt.replace(annotations=stmt.annotations.without(*foreign))
        is_normal = is_counted(loop) and loop.var.dtype.bits >= 32  # arithmetic on a narrower counter changes its type
        if (normal := loop if is_normal else from_zero(loop, facts)) is None and loop.kind is not LoopKind.SERIAL:
            context.break_promise(loop, f"ran the loop over `{loop.var.name}` in order: its count is not known ahead")
        return normal or loop.replace(kind=LoopKind.SERIAL)

    return rewrite_statements(rewrite_statements(func, _with_unroll_limit), rule)


def _is_heeded(loop: For, key: str) -> bool:
    return key.startswith("tscript.") or (key == UNROLL_BY and type(loop.annotations.get(key)) is int)


def _with_unroll_limit(stmt: Node) -> Stmt | None:
    """A loop inside keeps a limit of its own."""
    if not isinstance(stmt, For) or (limit := stmt.annotations.get("pragma_auto_unroll_max_step")) is None:
        return None

    def limited(loop: Node) -> Stmt | None:
        if not isinstance(loop, For) or UNROLL_LIMIT in loop.annotations.keys:
            return None
        return loop.replace(annotations=loop.annotations.updated({UNROLL_LIMIT: limit}))

    return rewrite_statements(stmt, limited)
