"""Refuses arguments that overlap, where threads or lanes would then give another result than running in order."""

from __future__ import annotations

from itertools import combinations

from tscript.analysis.accesses import Accesses
from tscript.analysis.arithmetic import Arithmetic
from tscript.analysis.dependences import Conflict, carried, same_layout
from tscript.lowering.context import Context
from tscript.lowering.overlap import overlap_check
from tscript.nodes import Buffer, For, LoopKind, PrimFunc
from tscript.nodes.traversal import statements


def guard_overlap(func: PrimFunc, context: Context) -> PrimFunc:
    loops = [
        s for s in statements(func.body) if isinstance(s, For) and s.kind in (LoopKind.PARALLEL, LoopKind.VECTORIZED)
    ]
    facts = Arithmetic.of(func) if loops else Arithmetic()
    may_coincide: dict[tuple[Buffer, Buffer], bool] = {}
    for loop in loops:
        inside = Accesses([loop])
        used = [param.buffer for param in func.params if param.buffer and inside.touches(param.buffer.data)]
        for a, b in combinations(used, 2):
            accesses = [*inside.by_memory.get(a.data, ()), *inside.by_memory.get(b.data, ())]
            escapes = not inside.escaped.isdisjoint((a.data, b.data))
            if a.data is not b.data and (escapes or any(access.writes for access in accesses)):
                is_elementwise = (
                    not escapes and same_layout(facts, a, b) and carried(facts, loop, inside, accesses) is Conflict.NONE
                )
                may_coincide[a, b] = may_coincide.get((a, b), True) and is_elementwise
    checks = [overlap_check(func, a, b, may_coincide=allowed) for (a, b), allowed in may_coincide.items()]
    return func.replace(body=(*checks, *func.body))
