"""Turns each `T.init` into an `if` on its block's reduce axes."""

from __future__ import annotations

from tscript.analysis.accesses import is_first_iteration
from tscript.lowering.context import Context
from tscript.nodes import Block, If, Init, Node, PrimFunc
from tscript.nodes.traversal import rewrite_statements


def lower_init(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_statements(func, _lowered)


def _lowered(block: Node) -> Node | None:
    if not isinstance(block, Block):
        return None
    is_first = is_first_iteration(block)
    return block.replace(
        body=tuple(If(is_first, s.body, span=s.span) if isinstance(s, Init) else s for s in block.body)
    )
