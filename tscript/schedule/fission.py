"""Taking the body of a loop apart. What its parts share goes into buffers, with an element for each iteration."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tscript.analysis.accesses import Accesses
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT64
from tscript.nodes import (
    DECLARATIONS,
    AllocBuffer,
    Assert,
    Assign,
    Body,
    Buffer,
    Expr,
    For,
    Let,
    Load,
    Local,
    LoopKind,
    MatchBuffer,
    Node,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.traversal import bound_by, rewrite, statements, walk
from tscript.schedule.bindings import without_bindings
from tscript.schedule.counting import at_least_zero, count_of, largest_count, step_of
from tscript.schedule.errors import refusal
from tscript.transforms.substitute import defined_variables, free_variables, substitute
from tscript.transforms.widen.accumulations import carried_variables

_MOST_FIXED = 1024  # a loop with at most so many iterations gets buffers of a constant size


def slots(loop: For, facts: Analyzer) -> Expr:
    """The length of a buffer that has one element for each iteration of a settled loop."""
    most = largest_count(loop, facts)
    return build.const(most, INT64) if most <= _MOST_FIXED else at_least_zero(count_of(loop, facts), facts).expr(INT64)


def slot_of(loop: For) -> Expr:
    """The number of the current iteration."""
    return (build.cast(loop.var, INT64) - build.cast(loop.start, INT64)) // step_of(loop)


def expanded(loop: For, body: Body, declarations: Sequence[Stmt], size: Expr, slot: Expr) -> tuple[Body, list[Body]]:
    """The allocations that replace some declarations of a body in `loop`, and what each of its statements becomes."""
    buffers: dict[Node, Buffer] = {}
    vectorized = (stmt for stmt in statements(body) if isinstance(stmt, For) and stmt.kind is LoopKind.VECTORIZED)
    in_lanes = {var for each in vectorized for var in carried_variables(each)}
    for stmt in declarations:
        if isinstance(stmt, AllocBuffer) and _is_expandable(stmt.buffer, loop, body):
            old = stmt.buffer
            buffers[old] = build.new_buffer(old.name, (size, *old.shape), old.dtype, scope=old.scope)
        elif isinstance(stmt, Local) and stmt.var in in_lanes:
            raise refusal(f"each lane of a loop has a copy of `{stmt.var.name}`, so it stays a variable", stmt)
        elif isinstance(stmt, Let | Local) and stmt.var.dtype.is_number:
            buffers[stmt.var] = build.new_buffer(stmt.var.name, (size,), stmt.var.dtype)
        else:
            raise refusal("later statements use what this declares, and it cannot be kept for each iteration", stmt)
    for buffer in (node for node in walk(body) if isinstance(node, Buffer) and node not in buffers):
        if not buffers.keys().isdisjoint(free_variables(buffer)):
            raise refusal(f"the layout of `{buffer.name}` uses a variable that would become a buffer", buffer)

    def rule(node: Node) -> Node | Body | None:
        if isinstance(node, Let | Local | Assign) and isinstance(element := node.var, Load):
            return () if node.value is None else Store(node.value, element.buffer, (slot,), span=node.span)
        if isinstance(node, Load | Store) and node.buffer in buffers:
            return node.replace(buffer=buffers[node.buffer], indices=(slot, *node.indices))
        if isinstance(node, AllocBuffer) and node.buffer in buffers:
            return ()
        return buffers[node][slot] if isinstance(node, Var) and node in buffers else None

    return tuple(map(AllocBuffer, buffers.values())), [rewrite((stmt,), rule) if buffers else (stmt,) for stmt in body]


def _is_expandable(buffer: Buffer, loop: For, body: Body) -> bool:
    inside = Accesses(body)
    is_direct = all(access.node.buffer is buffer for access in inside.by_memory.get(buffer.data, ()))
    has_one_shape = set(defined_variables(loop)).isdisjoint(free_variables(buffer.shape))
    return is_direct and has_one_shape and not buffer.strides and buffer.data not in inside.escaped


def separated(
    loop: For, body: Body, cuts: Sequence[int], facts: Analyzer, size: Expr, slot: Expr
) -> tuple[Body, list[Body]]:
    """The allocations for what crosses the cuts, and the parts between them. A stable value is computed again."""
    ends = [0, *cuts, len(body)]
    crossing: list[Stmt] = []
    later: set[Node] = set()
    for start, stop in reversed(list(pairwise(ends))):
        for stmt in reversed(body[start:stop]):
            if _is_used(stmt, later) and stop < len(body):
                crossing.append(stmt)
                if isinstance(stmt, Let) and facts.form(stmt.value).is_stable:
                    later.update(walk(stmt.value))
        later.update(walk(body[start:stop]))
    values: dict[Var, Expr] = {}
    for stmt in reversed(crossing):
        if isinstance(stmt, Let) and stmt.var.dtype.is_number and facts.form(stmt.value).is_stable:
            values[stmt.var] = substitute(stmt.value, values)
    parts = [without_bindings(body[start:stop], values) for start, stop in pairwise(ends)]
    names = {_declared(stmt) for stmt in crossing} - values.keys()
    whole = tuple(stmt for part in parts for stmt in part)
    allocations, results = expanded(loop, whole, [s for s in whole if _declared(s) in names], size, slot)
    each = iter(results)
    return allocations, [tuple(stmt for _ in part for stmt in next(each)) for part in parts]


def _declared(stmt: Stmt) -> Node:
    buffer = stmt.buffer if isinstance(stmt, AllocBuffer | MatchBuffer) else None
    return buffer.data if buffer else stmt.var if isinstance(stmt, Let | Local) else stmt


def _is_used(stmt: Stmt, later: set[Node]) -> bool:
    """Whether it declares something that lasts into later statements."""
    if isinstance(stmt, Let | Local | AllocBuffer | MatchBuffer):
        return _declared(stmt) in later
    is_declaration = isinstance(stmt, DECLARATIONS) and not isinstance(stmt, Assert)
    return is_declaration and (not bound_by(stmt) or not later.isdisjoint(bound_by(stmt)))
