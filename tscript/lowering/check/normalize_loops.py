"""Makes loops count from 0 by 1, which is all that later passes reorder. One that cannot runs in order."""

from __future__ import annotations

from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context
from tscript.nodes import For, LoopKind, Node, PrimFunc, Stmt
from tscript.nodes.traversal import rewrite_statements
from tscript.transforms.loops import from_zero, is_counted


def normalize_loops(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Analyzer.of(func)

    def rule(stmt: Node) -> Stmt | list[Stmt] | None:
        if not isinstance(stmt, For):
            return None
        foreign = [key for key in stmt.annotations.keys if not key.startswith("tscript.")]  # hints for TVM's passes
        loop = stmt.replace(annotations=stmt.annotations.without(*foreign))
        is_normal = is_counted(loop) and loop.var.dtype.bits >= 32  # arithmetic on a narrower counter changes its type
        return loop if is_normal else from_zero(loop, facts) or loop.replace(kind=LoopKind.SERIAL)

    return rewrite_statements(func, rule)
