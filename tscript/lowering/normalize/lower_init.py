"""Turns each `T.init` into an `if` on its block's reduce axes."""

from __future__ import annotations

from tscript.lowering.context import Context
from tscript.nodes import AxisKind, Block, If, Init, Node, PrimFunc, build
from tscript.nodes.traversal import rewrite_statements


def lower_init(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_statements(func, _lowered)


def _lowered(block: Node) -> Node | None:
    if not isinstance(block, Block):
        return None
    reduced = [axis for axis in block.axes if axis.kind is AxisKind.REDUCE]
    is_first = build.all_of(build.equal(axis.var, build.cast(axis.start, axis.var.dtype)) for axis in reduced)
    return block.replace(
        body=tuple(If(is_first, s.body, span=s.span) if isinstance(s, Init) else s for s in block.body)
    )
