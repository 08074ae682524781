"""Gives counted loops int64 counters, which the arithmetic that steps add cannot make wrap."""

from __future__ import annotations

from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context, optimization
from tscript.nodes import Expr, For, Node, PrimFunc
from tscript.nodes.traversal import may_hold_statements, rewrite, statements, walk
from tscript.transforms.loops import is_counted, with_wide_counters
from tscript.transforms.simplify import simplify


@optimization
def widen_counters(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Analyzer.of(func)

    def is_plain(node: Node) -> bool:
        if not isinstance(node, For) or not all(is_counted(s) for s in statements(node) if isinstance(s, For)):
            return False
        return not any(isinstance(each, Expr) and each.dtype.is_vector for each in walk(node))

    def rule(node: Node) -> Node | None:
        return with_wide_counters(node, facts) if isinstance(node, For) and is_plain(node) else None

    result = rewrite(func, rule, lambda node: may_hold_statements(node) and not is_plain(node))
    return func if result is func else simplify(result)
