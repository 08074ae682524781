"""Runs in order the parallel and vectorized loops whose iterations are seen to depend on each other."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.analysis.control import jumps
from tscript.analysis.dependences import Dependences
from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context
from tscript.nodes import Assign, Break, For, LoopKind, Node, PrimFunc, Var
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.transforms.widen.accumulations import is_regroupable


def check_promises(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Analyzer.of(func)

    def rule(loop: Node) -> Node | None:
        if not isinstance(loop, For) or loop.kind not in (LoopKind.PARALLEL, LoopKind.VECTORIZED):
            return None
        if reason := _why_false(loop, facts):
            context.break_promise(loop, f"ran the loop over `{loop.var.name}` in order, against its schedule: {reason}")
            return loop.replace(kind=LoopKind.SERIAL)
        return None

    return rewrite_statements(func, rule)


def _why_false(loop: For, facts: Analyzer) -> str | None:
    inside = Accesses([loop])
    if any(isinstance(jump, Break) for jump in jumps(loop.body)):
        return "it has a break"
    for found in Dependences(facts, inside).carried(loop):
        if isinstance(var := found.first.memory, Var) and var in inside.by_variable:
            if loop.kind is LoopKind.VECTORIZED and is_regroupable(var, loop):  # each lane gets a copy
                continue
            return f"its iterations all assign `{found.first.buffer.name}`"
        # Lanes gain little on accesses that are too irregular to analyse, so only threads get the benefit of the doubt.
        if found.is_likely or loop.kind is LoopKind.VECTORIZED:
            return f"its iterations may meet in `{found.first.buffer.name}`"
    for stmt in statements(loop.body) if loop.kind is not LoopKind.VECTORIZED else ():
        if isinstance(stmt, Assign) and stmt.var not in inside.defined:  # a thread has only a copy of the variable
            return f"it assigns `{stmt.var.name}`"
    return None
