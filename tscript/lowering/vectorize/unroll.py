"""Writes out the iterations of unrolled loops, of those within the limit of an unroll pragma, and of short ones that
keep a small temporary out of registers."""

from __future__ import annotations

from tscript.analysis.control import jumps
from tscript.analysis.nests import has_loops
from tscript.lowering.context import Context
from tscript.lowering.vectorize.promote_registers import fits_registers
from tscript.nodes import Allocate, Assign, Evaluate, For, IntImm, Load, LoopKind, Node, PrimFunc, Scope, Stmt, Store
from tscript.nodes.traversal import rewrite_statements, statements, walk
from tscript.transforms.loops import UNROLL_LIMIT, constant_count
from tscript.transforms.substitute import refresh

_MAX_NODES = 20_000  # a longer result costs the C compiler more than it can gain
_MAX_NODES_UNASKED = 1_500
_MAX_COUNT_UNASKED = 16


def unroll(func: PrimFunc, context: Context) -> PrimFunc:
    small = {s.var for s in statements(func.body) if isinstance(s, Allocate) and fits_registers(s, context.options)}

    def rule(loop: Node) -> Stmt | list[Stmt] | None:
        if not isinstance(loop, For) or loop.kind not in (LoopKind.UNROLL, LoopKind.SERIAL):
            return None
        count, is_asked = constant_count(loop), loop.kind is LoopKind.UNROLL or _is_within_limit(loop)
        if count is not None and (is_asked or (small and count <= _MAX_COUNT_UNASKED)) and not any(jumps(loop.body)):
            nodes = list(walk(loop.body))
            indices = [n.indices[0] for n in nodes if isinstance(n, Load | Store) and n.buffer.data in small]
            limit = _MAX_NODES if is_asked else _MAX_NODES_UNASKED * any(n is loop.var for n in walk(indices))
            if count * max(len(nodes), 1) <= limit:
                return [Scope(refresh(loop.body, {loop.var: IntImm(k, loop.var.dtype)})) for k in range(count)]
        if loop.kind is LoopKind.UNROLL:
            reason = "its count is not a constant" if count is None else "it has a jump, or would be too long"
            context.break_promise(loop, f"did not unroll the loop over `{loop.var.name}`: {reason}")
        return loop.replace(kind=LoopKind.SERIAL, annotations=loop.annotations.without(UNROLL_LIMIT))

    return rewrite_statements(func, rule)


def _is_within_limit(loop: For) -> bool:
    """Whether an unroll pragma covers the loop. As under TVM, its inner loops must all be unrolled already."""
    limit, count = loop.annotations.get(UNROLL_LIMIT), constant_count(loop)
    limit = limit.value if isinstance(limit, IntImm) else limit
    if not isinstance(limit, int) or count is None or has_loops(loop.body):
        return False
    return count * sum(isinstance(stmt, Store | Assign | Evaluate) for stmt in statements(loop.body)) <= limit
