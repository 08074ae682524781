"""Sends a call whose arguments overlap to a copy of the function that runs in order.

Threads, lanes and the optimiser can then take different parameters, and different elements of one that is written,
to be different memory. A call with sizes so large that an int32 index may wrap goes there too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tscript import ops
from tscript.analysis.accesses import Access, Accesses, Place
from tscript.analysis.dependences import Dependences, later_orders, same_layout
from tscript.analysis.layouts import extent_of, strides_of, wide
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import BOOL, INT32, INT64, VOID
from tscript.lowering.context import IN_ORDER, Context
from tscript.nodes import (
    DISJOINT,
    AllocBuffer,
    Assign,
    Buffer,
    Evaluate,
    Expr,
    For,
    FuncCall,
    If,
    IntImm,
    LoopKind,
    Node,
    Param,
    PrimFunc,
    Return,
    Store,
    Var,
    While,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.transforms.loops import is_counted
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import refresh, substitute
from tscript.transforms.wide_indices import with_wide_indices

_MAX_PAIRS = 32  # more are compared in a loop, since their count is quadratic in that of the parameters
_REORDERED = (LoopKind.PARALLEL, LoopKind.VECTORIZED)


def guard_overlap(func: PrimFunc, context: Context) -> PrimFunc | list[PrimFunc]:
    loops = [stmt for stmt in statements(func.body) if isinstance(stmt, For)]
    if func.attrs.get(DISJOINT) or not any(context.optimizes(func) or loop.kind in _REORDERED for loop in loops):
        return func
    helpers: list[PrimFunc] = []
    fast, wraps = with_wide_indices(func) if context.optimizes(func) and not func.attrs.get(IN_ORDER) else (func, [])
    if not (tests := [*_overlaps(func, context, helpers), *wraps]):
        return func
    name = context.fresh_name(f"{func.name}_in_order")
    copy = rewrite_statements(refresh(func), _in_order).replace(name=name, symbol=None).with_attr(IN_ORDER, True)
    call = FuncCall(name, tuple(param.buffer or param.var for param in func.params), func.result)
    detour = (Evaluate(call), Return()) if func.result is VOID else (Return(call),)
    return [func.replace(body=(If(build.any_of(tests), detour), *fast.body)), copy, *helpers]


def _in_order(stmt: Node) -> Node | None:
    return stmt.replace(kind=LoopKind.SERIAL) if isinstance(stmt, For) else None


def _overlaps(func: PrimFunc, context: Context, helpers: list[PrimFunc]) -> Iterator[Expr]:
    """The tests that send a call to the copy. Functions that they call are added to `helpers`."""
    inside = Accesses(func.body)
    used = [param.buffer for param in func.params if param.buffer and inside.touches(param.buffer.data)]
    written = [buffer for buffer in used if buffer.data in context.effects.written[func.name]]
    for buffer in written:
        if buffer.strides:
            yield from (test for test in _self_overlaps(buffer) if not is_constant(simplify(test), 0))
    in_place = _in_place(func, {buffer.data: buffer for buffer in used}, inside)
    # Each written buffer is compared with all that follow it. The one that may work in place comes first.
    written.sort(key=lambda buffer: buffer.data not in in_place)
    ordered, spelled_out = list(dict.fromkeys([*written, *used])), len(written)
    if len(written) > 1 and sum(len(used) - at - 1 for at in range(len(written))) > _MAX_PAIRS:
        name, spelled_out = context.fresh_name(f"{func.name}_overlaps"), int(bool(in_place))
        helpers.append(_overlap_search(name, len(used) - spelled_out, len(written) - spelled_out))
        yield FuncCall(name, tuple(end for buffer in ordered[spelled_out:] for end in _addresses(buffer)), BOOL)
    position = {buffer: at for at, buffer in enumerate(used)}
    pairs = ((position[a], position[b]) for at, a in enumerate(ordered[:spelled_out]) for b in ordered[at + 1 :])
    for a, b in ((used[first], used[second]) for first, second in sorted(map(sorted, pairs))):
        if a.data is b.data:
            continue
        (a_start, a_end), (b_start, b_end) = _addresses(a), _addresses(b)
        tests = [a_start < b_end, b_start < a_end]
        if {a.data, b.data} <= in_place:
            tests.append(build.apply(ops.NE, a_start, b_start))
        yield build.all_of(tests)


def _overlap_search(name: str, count: int, written: int) -> PrimFunc:
    """A function of `count` pairs of a start and an end: whether one of the first `written` overlaps another."""
    bounds = [Var(end, INT64) for _ in range(count) for end in ("start", "end")]
    spans, i, j = build.new_buffer("spans", (IntImm(count), IntImm(2)), INT64), Var("i", INT32), Var("j", INT32)
    stores = (Store(bound, spans, (IntImm(at // 2), IntImm(at % 2))) for at, bound in enumerate(bounds))
    found = If(build.all_of((spans[i, 0] < spans[j, 1], spans[j, 0] < spans[i, 1])), (Return(build.TRUE),))
    search = For(IntImm(0), IntImm(written), None, i, (For(i + 1, IntImm(count), None, j, (found,)),))
    body = AllocBuffer(spans), *stores, search, Return(build.FALSE)
    return PrimFunc(name, tuple(Param(bound, None) for bound in bounds), body, BOOL).with_attr(IN_ORDER, True)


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


def _in_place(func: PrimFunc, used: Mapping[Expr, Buffer], inside: Accesses) -> set[Expr]:
    """The output whose one store is the function's last, with the inputs that may be the very same array.

    Each element must depend on no other of the two. Every nest must visit the same elements in the same order, and
    each once: the optimiser may fuse any two.
    """
    stores = [stmt for stmt in statements(func.body) if isinstance(stmt, Store | Assign | While)]
    stored = Counter(stmt.buffer.data for stmt in stores if isinstance(stmt, Store))
    if inside.escaped or stored.total() != len(stores) or not stores or not isinstance(last := stores[-1], Store):
        return set()
    output, facts = used.get(last.buffer.data), Analyzer.of(func)
    inputs = [data for data in used if data not in stored]
    if output is None or stored[output.data] > 1 or not inputs:
        return set()
    final = next(access for access in inside.by_memory[output.data] if access.writes)
    final = replace(final, place=Place(final.place.loops))  # the other nests need not share its conditions
    if not final.loops or Dependences(facts, inside).among([final], [final], later_orders(final, final)):
        return set()

    def follows_output(memory: Expr) -> bool:
        """Memory that cannot be the output's may have another type of element."""
        is_apart = memory in stored and memory is not output.data
        return all(
            same_layout(facts, access.buffer.replace(dtype=output.dtype) if is_apart else access.buffer, output)
            and _is_in_step(access, final, facts)
            for access in inside.by_memory[memory]
        )

    return {output.data, *filter(follows_output, inputs)} if all(map(follows_output, stored)) else set()


def _is_in_step(access: Access, other: Access, facts: Analyzer) -> bool:
    """Whether the two have the same loops and indices, but for the names of their counters."""
    loops, others = access.place.loops, other.place.loops
    has_same_rank = len(loops) == len(others) and len(access.node.indices) == len(other.node.indices)
    if not has_same_rank or not all(map(is_counted, loops + others)):
        return False
    counters = {loop.var: build.cast(its.var, loop.var.dtype) for loop, its in zip(loops, others, strict=True)}
    ours = substitute((*(loop.stop for loop in loops), *access.node.indices), counters)
    theirs = (*(loop.stop for loop in others), *other.node.indices)
    forms = zip(map(facts.exact, ours), map(facts.exact, theirs), strict=True)
    return all(x.is_stable and x.key == y.key for x, y in forms)
