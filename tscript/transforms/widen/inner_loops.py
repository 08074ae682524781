"""Inner loops in the form that the widener takes."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import UINT64
from tscript.nodes import For, IntImm, Let, Node, Stmt, Var, build
from tscript.nodes.traversal import rewrite_statements
from tscript.transforms.loops import counted, is_counted
from tscript.transforms.widen.variance import Variance


def with_counted_inner_loops(loop: For, variance: Variance) -> For:
    """Divergent inner loops count from 0 by 1, so that their lanes share one scalar counter."""
    divergent = {each.var for each in variance.varying if isinstance(each, For)}

    def rule(node: Node) -> list[Stmt] | None:
        return _counted(node) if isinstance(node, For) and node.var in divergent and not is_counted(node) else None

    return loop.replace(body=rewrite_statements(loop.body, rule))


def _counted(loop: For) -> list[Stmt]:
    """The loop counting from 0 by 1. Its count is computed in uint64, which holds any distance between bounds."""
    step = loop.step.value if isinstance(loop.step, IntImm) else 1
    start, stop = Var("start", loop.var.dtype), Var("stop", loop.var.dtype)
    low, high = (start, stop) if step > 0 else (stop, start)
    stride, one = IntImm(abs(step), UINT64), IntImm(1, UINT64)
    turns = (build.cast(high, UINT64) - build.cast(low, UINT64) - one) // stride + one

    def body(turn: Var) -> list[Stmt]:
        value = build.apply(ops.ADD if step > 0 else ops.SUB, build.cast(start, UINT64), turn * stride)
        return [Let(build.cast(value, loop.var.dtype), loop.var), *loop.body]

    count = build.call(ops.SELECT, build.call(ops.LT, low, high), turns, IntImm(0, UINT64))
    return [Let(loop.start, start), Let(loop.stop, stop), counted(loop.var.name, count, body).replace(span=loop.span)]
