"""Sends a call whose arguments overlap to a copy of the function that runs in order.

Threads, lanes and the optimiser can then take different parameters, and different elements of one that is written,
to be different memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from tscript import ops
from tscript.analysis.accesses import Access, Accesses, Place
from tscript.analysis.dependences import Conflict, carried, same_layout
from tscript.analysis.effects import written_memory
from tscript.analysis.layouts import extent_of, strides_of, wide
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT64, VOID
from tscript.lowering.context import Context
from tscript.nodes import (
    Assign,
    Buffer,
    Evaluate,
    Expr,
    For,
    FuncCall,
    If,
    LoopKind,
    Node,
    PrimFunc,
    Return,
    Store,
    While,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.transforms.loops import is_counted
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import refresh, substitute

IN_ORDER = "tscript.in_order"  # the attribute that marks the copy
_REORDERED = (LoopKind.PARALLEL, LoopKind.VECTORIZED)


def guard_overlap(func: PrimFunc, context: Context) -> PrimFunc | list[PrimFunc]:
    loops = [stmt for stmt in statements(func.body) if isinstance(stmt, For)]
    if not any(context.options.optimize or loop.kind in _REORDERED for loop in loops):
        return func
    overlaps = list(_overlaps(func, context))
    if not overlaps:
        return func
    name = context.fresh_name(f"{func.name}_in_order")
    copy = rewrite_statements(refresh(func), _in_order).replace(name=name, symbol=None).with_attr(IN_ORDER, True)
    call = FuncCall(name, tuple(param.buffer or param.var for param in func.params), func.result)
    detour = (Evaluate(call), Return()) if func.result is VOID else (Return(call),)
    return [func.replace(body=(If(build.any_of(overlaps), detour), *func.body)), copy]


def _in_order(stmt: Node) -> Node | None:
    return stmt.replace(kind=LoopKind.SERIAL) if isinstance(stmt, For) else None


def _overlaps(func: PrimFunc, context: Context) -> Iterator[Expr]:
    written, inside, facts = written_memory(func, context.functions), Accesses(func.body), Analyzer.of(func)
    used = [param.buffer for param in func.params if param.buffer and inside.touches(param.buffer.data)]
    for buffer in used:
        if buffer.strides and buffer.data in written:
            yield from (test for test in _self_overlaps(buffer) if not is_constant(simplify(test), 0))
    for a, b in combinations(used, 2):
        if a.data is not b.data and not written.isdisjoint((a.data, b.data)):
            (a_start, a_end), (b_start, b_end) = _addresses(a), _addresses(b)
            tests = [a_start < b_end, b_start < a_end]
            if _works_in_place(func, a, b, inside, facts):
                tests.append(build.apply(ops.NE, a_start, b_start))
            yield build.all_of(tests)


def _self_overlaps(buffer: Buffer) -> Iterator[Expr]:
    """No two elements share a place if each axis steps over all that those with shorter strides reach."""
    steps = [build.apply(ops.MAX, stride, 0 - stride) for stride in strides_of(buffer)]
    reaches = [step * (wide(size) - 1) for step, size in zip(steps, buffer.shape, strict=True)]
    for axis, (step, size) in enumerate(zip(steps, buffer.shape, strict=True)):
        others = (other for other in range(len(steps)) if other != axis)
        shorter = (build.apply(ops.SELECT, steps[other] <= step, reaches[other], 0) for other in others)
        yield build.all_of((size > 1, step <= sum(shorter, build.const(0, INT64))))


def _addresses(buffer: Buffer) -> list[Expr]:
    base = build.call(ops.REINTERPRET, buffer.data, dtype=INT64)
    return [base + position * buffer.dtype.bytes for position in extent_of(buffer)]


def _works_in_place(func: PrimFunc, a: Buffer, b: Buffer, inside: Accesses, facts: Analyzer) -> bool:
    """Whether each element depends on no other of these two, and the one store to them is the function's last.

    Every nest must visit the same elements in the same order, and each once: the optimiser may fuse any two.
    """
    stores = [stmt for stmt in statements(func.body) if isinstance(stmt, Store | Assign | While)]
    finals = [stmt for stmt in stores if not isinstance(stmt, Store) or stmt.buffer.data in (a.data, b.data)]
    if inside.escaped or finals != stores[-1:] or not isinstance(last := stores[-1], Store):
        return False
    loops = next(access.place.loops for access in inside.by_memory[last.buffer.data] if access.writes)
    final = Access(last, Place(loops))  # without its conditions, which the other nests need not share
    if not loops or any(carried(facts, loop, Accesses([loop]), [final]) is not Conflict.NONE for loop in loops):
        return False
    return all(
        _has_shape_of(access.buffer, a, b, facts) and _is_in_step(access, final, facts)
        for memory, accesses in inside.by_memory.items()
        if memory is a.data or memory is b.data or any(access.writes for access in accesses)
        for access in accesses
    )


def _is_in_step(access: Access, other: Access, facts: Analyzer) -> bool:
    """Whether the two have the same loops and indices, but for the names of their counters."""
    loops, others = access.place.loops, other.place.loops
    if len(loops) != len(others) or not all(map(is_counted, loops + others)):
        return False
    counters = {loop.var: build.cast(its.var, loop.var.dtype) for loop, its in zip(loops, others, strict=True)}
    ours = substitute((*(loop.stop for loop in loops), *access.node.indices), counters)
    theirs = (*(loop.stop for loop in others), *other.node.indices)
    forms = zip(map(facts.exact, ours), map(facts.exact, theirs), strict=True)
    return all(x.is_stable and x.key == y.key for x, y in forms)


def _has_shape_of(buffer: Buffer, a: Buffer, b: Buffer, facts: Analyzer) -> bool:
    is_either = buffer.data is a.data or buffer.data is b.data
    return same_layout(facts, buffer if is_either else buffer.replace(dtype=a.dtype), a)
