"""Makes every access one int64 index into a one-dimensional view, and gives temporaries their raw memory."""

from __future__ import annotations

from tscript.analysis.layouts import extent_of, flat_index
from tscript.dtypes import INT64
from tscript.lowering.context import Context
from tscript.nodes import Allocate, AllocBuffer, Buffer, DeclBuffer, IntImm, Load, Node, PrimFunc, Stmt, Store, Var
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite


def flatten(func: PrimFunc, context: Context) -> PrimFunc:
    views: dict[Buffer, Buffer] = {}

    def flat(buffer: Buffer) -> Buffer:
        if len(buffer.shape) == 1 and not buffer.strides and is_constant(buffer.elem_offset, 0):
            return buffer
        if buffer not in views:
            shape = (extent_of(buffer)[1],)
            views[buffer] = Buffer(
                f"{buffer.name}_flat", buffer.data, buffer.dtype, shape, (), IntImm(0, INT64), buffer.align
            )
        return views[buffer]

    def declared(buffer: Buffer) -> list[Stmt]:
        return [] if flat(buffer) is buffer else [DeclBuffer(flat(buffer))]

    def rule(node: Node) -> Node | list[Stmt] | None:
        if isinstance(node, Load | Store):
            return node.replace(buffer=flat(node.buffer), indices=(flat_index(node.buffer, node.indices),))
        if isinstance(node, AllocBuffer):
            buffer = node.buffer
            assert isinstance(buffer.data, Var)
            extents = buffer.shape if not buffer.strides and is_constant(buffer.elem_offset, 0) else flat(buffer).shape
            return [Allocate(extents, buffer.data, buffer.dtype, span=node.span), DeclBuffer(buffer), *declared(buffer)]
        return [node, *declared(node.buffer)] if isinstance(node, DeclBuffer) else None

    body = rewrite(func.body, rule, lambda node: not isinstance(node, Buffer))
    return func.replace(
        body=(*(stmt for param in func.params if param.buffer for stmt in declared(param.buffer)), *body)
    )
