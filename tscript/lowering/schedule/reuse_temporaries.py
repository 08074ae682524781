"""Lets a large temporary take the memory of an earlier one of its shape that is no longer used, which is still warm."""

from __future__ import annotations

from collections.abc import Iterator

from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import same_layout
from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context, optimization
from tscript.nodes import AllocBuffer, Body, Buffer, Expr, PrimFunc, Stmt, build
from tscript.nodes.traversal import rewrite_bodies
from tscript.transforms.substitute import substitute

_LEAST_BYTES = 16 << 10  # smaller ones may yet become registers, and cost the caches little
_MOST_IDLE = 8


@optimization
def reuse_temporaries(func: PrimFunc, context: Context) -> PrimFunc:
    facts = Analyzer.of(func)
    return rewrite_bodies(func, lambda body: _reusing(body, facts, context))


def _reusing(body: Body, facts: Analyzer, context: Context) -> Iterator[Stmt]:
    large = {stmt.buffer.data: stmt.buffer for stmt in body if isinstance(stmt, AllocBuffer) and _is_large(stmt, facts)}
    ends = _last_uses(body, large) if len(large) > 1 else {}
    ending = {buffer for buffers in ends.values() for buffer in buffers}
    idle: list[Buffer] = []
    taken: dict[Buffer, Buffer] = {}
    for position, stmt in enumerate(body):
        new = stmt.buffer if isinstance(stmt, AllocBuffer) and stmt.buffer in ending else None
        if new and (fitting := [old for old in idle[-_MOST_IDLE:] if _fits(new, old, facts)]):
            taken[new] = fitting[-1]
            idle.remove(taken[new])
            context.explain(stmt, f"kept `{new.name}` in the memory of `{taken[new].name}`")
        else:
            yield substitute(stmt, taken)
        idle += [taken.get(buffer, buffer) for buffer in ends.get(position, ())]


def _is_large(allocation: AllocBuffer, facts: Analyzer) -> bool:
    buffer = allocation.buffer
    return facts.interval(build.product(buffer.shape))[1] * buffer.dtype.bytes >= _LEAST_BYTES


def _fits(new: Buffer, old: Buffer, facts: Analyzer) -> bool:
    is_settled = all(facts.form(size).is_stable for size in new.shape)
    return is_settled and new.dtype is old.dtype and not new.strides and same_layout(facts, new, old)


def _last_uses(body: Body, temporaries: dict[Expr, Buffer]) -> dict[int, list[Buffer]]:
    """By position, the temporaries that a statement is the last to use. Not those with a view or an address."""
    last: dict[Expr, int] = {}
    shared: set[Expr] = set()
    for position, stmt in enumerate(body):
        inside = Accesses([stmt])
        shared |= inside.escaped
        for access in inside:
            last[access.memory] = position
            if access.buffer is not temporaries.get(access.memory):
                shared.add(access.memory)
    ends: dict[int, list[Buffer]] = {}
    for memory in (memory for memory in last if memory not in shared):
        ends.setdefault(last[memory], []).append(temporaries[memory])
    return ends
