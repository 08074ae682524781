"""Gives a loop with few vector accumulators a second set, so that no addition waits for the one before it."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.nests import nested, perfect
from tscript.arith.analyzer import Analyzer
from tscript.autoschedule.prices import ACCUMULATORS_IN_FLIGHT
from tscript.lowering.context import Context, optimization
from tscript.nodes import Assign, For, Let, Local, LoopKind, Node, PrimFunc, Stmt, Var, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import may_hold_statements, rewrite
from tscript.transforms.loops import constant_count, counted
from tscript.transforms.substitute import refresh
from tscript.transforms.widen.accumulations import accumulation

_LEAST_COUNT = 16  # fewer would not pay for adding the two sets up


@optimization
def alternate_accumulators(func: PrimFunc, context: Context) -> PrimFunc:
    if context.options.exact:
        return func
    facts = Analyzer.of(func)

    def is_waiting(node: Node) -> bool:
        """Whether it is a nest of serial loops around a few sums."""
        if not isinstance(node, For) or any(each.kind is not LoopKind.SERIAL for each in perfect(node, facts)):
            return False
        loop = perfect(node, facts)[-1]
        is_long = (constant_count(loop) or 0) >= _LEAST_COUNT
        return is_long and bool(_vector_sums(loop)) and can_drop(node)

    def rule(node: Node) -> list[Stmt] | None:
        return list(_alternated(perfect(node, facts), context)) if isinstance(node, For) and is_waiting(node) else None

    return rewrite(func, rule, lambda node: may_hold_statements(node) and not is_waiting(node))


def _alternated(nest: list[For], context: Context) -> Iterator[Stmt]:
    *outer, loop = nest
    count, sums = constant_count(loop) or 0, _vector_sums(loop)
    seconds = {var: var.replace(name=f"{var.name}_odd") for var in sums}

    def pair(number: Var) -> Iterator[Stmt]:
        yield from refresh(loop.body, {loop.var: number * 2})
        yield from refresh(loop.body, {loop.var: number * 2 + 1, **seconds})

    context.explain(loop, f"took the terms of the loop over `{loop.var.name}` in turns, into two sets of accumulators")
    yield from (Local(build.broadcast(build.const(-0.0, v.dtype.element), v.dtype), v) for v in seconds.values())
    pairs = counted(loop.var.name, build.const(count // 2, loop.var.dtype), pair).replace(annotations=loop.annotations)
    last = refresh(loop.body, {loop.var: build.const(count - 1, loop.var.dtype)}) if count % 2 else ()
    yield from nested(outer, (pairs, *last))
    yield from (Assign(build.call(ops.ADD, var, second), var) for var, second in seconds.items())


def _vector_sums(loop: For) -> list[Var]:
    """The variables that it assigns, if it does nothing but add vectors of floats to them, and they are few."""
    if not all(isinstance(stmt, Assign | Let) for stmt in loop.body):
        return []
    variables = list({stmt.var: None for stmt in loop.body if isinstance(stmt, Assign)})
    if 2 * len(variables) > ACCUMULATORS_IN_FLIGHT:
        return []
    are_floats = all(var.dtype.is_vector and var.dtype.kind == "float" for var in variables)
    return variables if are_floats and all(accumulation(var, loop.body) is ops.ADD for var in variables) else []
