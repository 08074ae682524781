"""Turns each temporary of one element into a variable, unless threads or lanes would then share it."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Expr,
    Load,
    Local,
    LoopKind,
    Node,
    PrimFunc,
    Store,
    Var,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, walk


def with_scalars_promoted(func: PrimFunc) -> PrimFunc:
    variables: dict[Expr, Var] = {}
    inside = Accesses(func.body)
    for stmt in walk(func.body, lambda node: not isinstance(node, Expr)):
        if isinstance(stmt, AllocBuffer) and all(is_constant(size, 1) for size in stmt.buffer.shape):
            buffer = stmt.buffer
            accesses = inside.by_memory.get(buffer.data, [])
            is_simple = all(a.buffer is buffer and all(is_constant(i, 0) for i in a.node.indices) for a in accesses)
            inner = (loop for access in accesses for loop in access.place.loops[inside.depths[buffer.data] :])
            is_serial = all(loop.kind is LoopKind.SERIAL for loop in inner)
            if is_simple and is_serial and buffer.data not in inside.escaped and buffer.dtype.is_number:
                variables[buffer.data] = Var(buffer.name, buffer.dtype, mutable=True)

    def rule(node: Node) -> Node | None:
        var = variables.get(node.buffer.data) if isinstance(node, Load | Store | AllocBuffer) else None
        if var is None or isinstance(node, Load):
            return var
        return Assign(node.value, var, span=node.span) if isinstance(node, Store) else Local(None, var, span=node.span)

    return rewrite(func, rule) if variables else func
