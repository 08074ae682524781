"""Which parts of an accumulation's update can be computed ahead, once for many rows."""

from __future__ import annotations

from collections.abc import Sequence

from tscript import ops
from tscript.analysis.nests import mentions
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import SCALARS
from tscript.nodes import Assign, Body, Call, Expr, If, Let, Load, Node, Var, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite, walk


def is_update(body: Body, accumulators: Sequence[Var]) -> bool:
    """Whether a body only assigns variables, perhaps under one condition that does not read them, as padding does."""
    if guard := guard_of(body):
        is_apart = not mentions(guard.condition, *accumulators) and can_drop(guard.condition)
        return is_apart and all(isinstance(stmt, Assign) for stmt in guard.then)
    return all(isinstance(stmt, Let | Assign) for stmt in body)


def guard_of(update: Body) -> If | None:
    return update[0] if len(update) == 1 and isinstance(update[0], If) and not update[0].orelse else None


def without_branch(update: Body) -> Body:
    """The update with its condition as a choice of values, so that it needs no masked store."""
    guard = guard_of(update)
    assignments = [stmt for stmt in guard.then if isinstance(stmt, Assign)] if guard else []
    chosen = (
        s.replace(value=build.call(ops.IF_THEN_ELSE, guard.condition, s.value, s.var)) for s in assignments if guard
    )
    return tuple(chosen) if guard else update


def packable(update: Body, column: Var, unshared: Sequence[Var], facts: Analyzer) -> dict[Expr, Expr] | None:
    """The largest parts that read by column and use nothing `unshared`, if nothing else depends on the column.

    Each comes with an expression that gives its value wherever the update needs it, and is safe everywhere.
    """
    guard = guard_of(update)
    is_shared_guard = guard is not None and not mentions(guard.condition, *unshared)

    def is_operand(node: Node) -> bool:
        is_value = isinstance(node, Expr) and node.dtype in SCALARS and mentions(node, column)
        return is_value and not mentions(node, *unshared) and any(isinstance(each, Load) for each in walk(node))

    def is_open(node: Node) -> bool:
        return not is_operand(node) and not isinstance(node, Load) and not (isinstance(node, Call) and node.op.lazy)

    operands: dict[Expr, Expr] = {}
    for node in walk(guard.then if guard else update, is_open):
        if not isinstance(node, Expr) or not is_operand(node):
            continue
        if guard is None or _is_harmless(node, facts):
            operands[node] = node
        elif is_shared_guard:
            operands[node] = build.call(ops.IF_THEN_ELSE, guard.condition, node, build.const(0, node.dtype))
        else:
            return None
    if operands and guard and is_shared_guard and mentions(guard.condition, column):
        operands[guard.condition] = guard.condition
    rest = rewrite(update, lambda node: Var("", node.dtype) if node in operands else None, lambda n: n not in operands)
    return None if mentions(rest, column) else operands


def _is_harmless(expr: Expr, facts: Analyzer) -> bool:
    loads = [node for node in walk(expr) if isinstance(node, Load)]
    bounds = [pair for load in loads for pair in zip(load.indices, load.buffer.shape, strict=True)]
    return can_drop(expr) and all(facts.is_within(facts.exact(index), size) for index, size in bounds)
