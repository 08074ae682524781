"""Runs in order the parallel and vectorized loops whose iterations are seen to depend on each other."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.analysis.arithmetic import Arithmetic
from tscript.analysis.control import jumps
from tscript.analysis.dependences import Conflict, carried
from tscript.lowering.context import Context
from tscript.nodes import Assign, Break, For, LoopKind, Node, PrimFunc
from tscript.nodes.traversal import rewrite_statements, statements


def check_promises(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Arithmetic.of(func)

    def rule(loop: Node) -> Node | None:
        is_promised = isinstance(loop, For) and loop.kind in (LoopKind.PARALLEL, LoopKind.VECTORIZED)
        return (
            loop.replace(kind=LoopKind.SERIAL)
            if is_promised and isinstance(loop, For) and _is_false(loop, facts)
            else None
        )

    return rewrite_statements(func, rule)


def _is_false(loop: For, facts: Arithmetic) -> bool:
    inside = Accesses([loop])
    if any(isinstance(jump, Break) for jump in jumps(loop.body)):
        return True
    if any(isinstance(stmt, Assign) and stmt.var not in inside.defined for stmt in statements(loop.body)):
        return True
    # Lanes gain little on accesses that are too irregular to analyse, so only threads get the benefit of the doubt.
    tolerated = Conflict.POSSIBLE if loop.kind is LoopKind.PARALLEL else Conflict.NONE
    shared = [accesses for memory, accesses in inside.by_memory.items() if memory not in inside.defined]
    return any(carried(facts, loop, inside, accesses) > tolerated for accesses in shared)
