"""Gives each plain nest its vectors, tiles and threads, by its dependences and the strides of its accesses."""

from __future__ import annotations

from functools import partial
from math import prod

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import (
    assigned_outside,
    contiguous_loop,
    dependence,
    has_loops,
    independent_band,
    mentions,
    nested,
    stride,
)
from tscript.core.trampoline import Task, run
from tscript.lowering.schedule.contractions import Contraction
from tscript.lowering.schedule.elementwise import elementwise, with_long_rows
from tscript.lowering.schedule.eligibility import STRAIGHT, LoopContext, optimization
from tscript.lowering.schedule.reductions import regrouped
from tscript.lowering.schedule.threads import threaded
from tscript.nodes import AllocBuffer, Body, For, LoopKind, PrimFunc, Stmt
from tscript.nodes.traversal import rewrite_statements, statements, with_bodies
from tscript.transforms.loops import constant_count, with_wide_counters

_SHORT = 8  # iterations; such a loop does not fill a vector
_SMALL_WINDOW = 27  # iterations, which are written out


@optimization
def schedule(nests: LoopContext) -> PrimFunc:
    return nests.func.replace(body=run(_body(nests.func.body, nests, threads=True)))


def _body(body: Body, nests: LoopContext, threads: bool) -> Task[Body]:
    done: list[Stmt] = []
    for stmt in body:
        if isinstance(stmt, For) and not (obstacle := nests.obstacle(stmt)):
            nests.made([wide := with_wide_counters(stmt, nests.facts)])
            done += yield _nest(wide, nests, threads)
            continue
        if isinstance(stmt, For):
            nests.say(stmt, f"left the loop over `{stmt.var.name}` as it is: {obstacle}")
        kind = stmt.kind if isinstance(stmt, For) else LoopKind.SERIAL
        if kind not in STRAIGHT:
            stmt = yield with_bodies(stmt, partial(_body, nests=nests, threads=threads and kind is LoopKind.SERIAL))
        done.append(stmt)
    return tuple(done)


def _nest(loop: For, nests: LoopContext, threads: bool) -> Task[Body]:
    band = independent_band(loop, nests.facts)
    if not band:
        return (yield from _dependent(loop, nests, threads))
    if not has_loops(band[-1].body):
        return elementwise(band, nests, threads)
    band = with_long_rows(band, nests)
    body, across = band[-1].body, contiguous_loop(band, nests.facts)
    if across and (contraction := Contraction.of(band, across, nests)) and (tiled := contraction.tiled(threads)):
        return tiled
    if across and _prefers_outer_vectors(across, body, nests):
        nests.say(loop, f"made vectors across `{across.var.name}`, around the inner loops")
        body = _with_window_unrolled(body, across, nests)
        band = [*(each for each in band if each is not across), across.replace(kind=LoopKind.VECTORIZED)]
    else:
        body = yield _body(body, nests, threads=False)
    return threaded(band, body, band[-1].body, nests) if threads else nested(band, body)


def _dependent(loop: For, nests: LoopContext, threads: bool) -> Task[Body]:
    inside = Accesses([loop])
    memory = dependence(loop, nests.facts, inside)
    if memory is None and not has_loops(loop.body) and (vectors := regrouped(loop, nests)):
        return vectors
    carriers = [*assigned_outside(loop, inside), memory]
    if name := getattr(carriers[0], "name", None):
        nests.say(
            loop, f"kept the loop over `{loop.var.name}` in order: its iterations depend on each other through `{name}`"
        )
    return (loop.replace(body=(yield _body(loop.body, nests, threads))),)


def _prefers_outer_vectors(across: For, body: Body, nests: LoopContext) -> bool:
    """Whether the inner loops are too short for vectors of their own, or run across the rows of what they read."""
    inner = [stmt for stmt in statements(body) if isinstance(stmt, For)]
    allocates = any(isinstance(stmt, AllocBuffer) for stmt in statements(body))
    if allocates or any(mentions(each.stop, across.var) for each in inner):
        return False
    if all((count := constant_count(each)) is not None and count < _SHORT for each in inner):
        return True
    accesses = [access for access in Accesses(body) if access.place.loops]
    return all(stride(access, across.var, nests.facts) in (0, 1) for access in accesses)


def _with_window_unrolled(body: Body, across: For, nests: LoopContext) -> Body:
    """Not if it gathers or masks: copies of that gain nothing, and are slow to compile."""
    counts = [constant_count(stmt) or 0 for stmt in statements(body) if isinstance(stmt, For)]
    if not 0 < prod(counts) <= _SMALL_WINDOW or not all(_is_regular(each, across, nests) for each in Accesses(body)):
        return body
    return rewrite_statements(body, lambda stmt: stmt.replace(kind=LoopKind.UNROLL) if isinstance(stmt, For) else None)


def _is_regular(access: Access, across: For, nests: LoopContext) -> bool:
    is_masked = any(mentions(condition, across.var) for condition, _ in access.place.guards)
    return not is_masked and stride(access, across.var, nests.facts) is not None
