"""Gives a loop with few vector accumulators a second set, so that no addition waits for the one before it."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.nests import nested, perfect
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.lowering.schedule.tile_shapes import ACCUMULATORS_IN_FLIGHT
from tscript.nodes import Assign, For, Let, Local, LoopKind, PrimFunc, Stmt, Var, build
from tscript.transforms.loops import constant_count, counted
from tscript.transforms.substitute import refresh
from tscript.transforms.widen.accumulations import accumulation

_LEAST_COUNT = 16  # fewer would not pay for adding the two sets up


@optimization
def alternate_accumulators(nests: LoopContext) -> PrimFunc:
    if nests.options.exact:
        return nests.func
    return nests.rewrite_loops(lambda loop, _: _alternated(loop, nests))


def _alternated(outermost: For, nests: LoopContext) -> Iterator[Stmt]:
    *outer, loop = nest = perfect(outermost, nests.facts)
    count, sums = constant_count(loop) or 0, _vector_sums(loop)
    is_waiting = 0 < 2 * len(sums) <= ACCUMULATORS_IN_FLIGHT and count >= _LEAST_COUNT
    is_serial = all(each.kind is LoopKind.SERIAL for each in nest)
    if not (is_waiting and is_serial) or nests.obstacle(outermost, vectors=True):
        yield outermost
        return
    seconds = {var: var.replace(name=f"{var.name}_odd") for var in sums}

    def pair(number: Var) -> Iterator[Stmt]:
        yield from refresh(loop.body, {loop.var: number * 2})
        yield from refresh(loop.body, {loop.var: number * 2 + 1, **seconds})

    nests.say(loop, f"took the terms of the loop over `{loop.var.name}` in turns, into two sets of accumulators")
    yield from (Local(build.broadcast(build.const(-0.0, v.dtype.element), v.dtype), v) for v in seconds.values())
    pairs = counted(loop.var.name, build.const(count // 2, loop.var.dtype), pair)
    last = refresh(loop.body, {loop.var: build.const(count - 1, loop.var.dtype)}) if count % 2 else ()
    yield from nests.made(nested(outer, (pairs, *last)))
    yield from (Assign(build.call(ops.ADD, var, second), var) for var, second in seconds.items())


def _vector_sums(loop: For) -> list[Var]:
    """The variables that it assigns, if it does nothing but add vectors of floats to them."""
    if not all(isinstance(stmt, Assign | Let) for stmt in loop.body):
        return []
    variables = list({stmt.var: None for stmt in loop.body if isinstance(stmt, Assign)})
    are_floats = all(var.dtype.is_vector and var.dtype.kind == "float" for var in variables)
    return variables if are_floats and all(accumulation(var, loop.body) is ops.ADD for var in variables) else []
