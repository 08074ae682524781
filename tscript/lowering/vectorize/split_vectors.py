"""Splits stores of vectors that a script wrote wider than the target's, which C compilers handle slowly."""

from __future__ import annotations

from typing import Any

from tscript import ops
from tscript.lowering.context import Context
from tscript.nodes import Call, Expr, Let, Load, Node, PrimFunc, Stmt, Store, Var, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite, rewrite_statements, walk

_MAX_PIECES = 64


def split_vectors(func: PrimFunc, context: Context) -> PrimFunc:
    def rule(stmt: Node) -> list[Stmt] | None:
        if not isinstance(stmt, Store) or not stmt.indices[0].dtype.is_vector or stmt.value.dtype.scalable:
            return None
        total = stmt.value.dtype.lanes
        vectors = [node for node in walk(stmt) if isinstance(node, Expr) and node.dtype.is_vector]
        widest = max(node.dtype.bits for node in (stmt.value, *vectors) if node is stmt.value or isinstance(node, Load))
        lanes = context.options.vector_bits // max(widest, 8)
        if not (2 <= lanes < total <= lanes * _MAX_PIECES and total % lanes == 0 and can_drop(stmt)):
            return None
        if not all(node.dtype.lanes == total and _is_lanewise(node) for node in vectors) or stmt.buffer.dtype.is_vector:
            return None
        pieces = [_piece(stmt, first, lanes) for first in range(0, total, lanes)]
        # The store may overlap what it reads, so every value comes first.
        values = [Let(piece.value, Var("part", piece.value.dtype)) for piece in pieces]
        return [*values, *(piece.replace(value=let.var) for piece, let in zip(pieces, values, strict=True))]

    return rewrite_statements(func, rule)


def _is_lanewise(node: Expr) -> bool:
    if isinstance(node, Load):
        return not node.buffer.dtype.is_vector
    return isinstance(node, Call) and (node.op.is_elementwise or node.op in (ops.RAMP, ops.BROADCAST))


def _piece(store: Store, first: int, lanes: int) -> Store:
    def rule(node: Any) -> Node | None:
        if not isinstance(node, Call) or not node.dtype.is_vector:
            return None
        if node.op is ops.RAMP:
            base, stride = node.args
            return build.ramp(base + stride * build.cast(build.literal(first), base.dtype), stride, lanes)
        return node.replace(dtype=node.dtype.with_lanes(lanes))

    return rewrite(store, rule)
