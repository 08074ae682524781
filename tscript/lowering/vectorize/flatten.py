"""Makes every access one int64 index into a one-dimensional view, and gives temporaries their raw memory."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.layouts import extent_of, flat_index
from tscript.analysis.memory import known_memory
from tscript.core.dtypes import INT64
from tscript.lowering.context import Context
from tscript.nodes import (
    Allocate,
    AllocBuffer,
    Buffer,
    Call,
    DeclBuffer,
    IntImm,
    Load,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.checks import checked_index, place


def flatten(func: PrimFunc, context: Context) -> PrimFunc:
    views: dict[Buffer, Buffer] = {}
    memory = known_memory(func) if context.options.checked else {}
    addresses = {node.args[0] for node in walk(func.body) if isinstance(node, Call) and node.op is ops.ADDRESS_OF}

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
            index = flat_index(node.buffer, node.indices)
            known = memory.get(node.buffer.data) if node not in addresses else None
            if known and known.owner is not node.buffer and not (known.owner and known.owner.strides):
                # Its indices are within the view, but the view may reach past its memory.
                where = f"{place(func, node)}: the memory under {node.buffer.name}"
                index = checked_index(index, known.capacity(node.buffer.dtype), where, node)
            return node.replace(buffer=flat(node.buffer), indices=(index,))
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
