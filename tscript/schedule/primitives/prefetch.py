"""`prefetch`."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.layouts import flat_index
from tscript.analysis.nests import mentions, stride
from tscript.core.dtypes import INT64
from tscript.nodes import PREFETCH_FROM, PREFETCH_PACE, Expr, IntImm, LoopKind, build
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import is_counted
from tscript.transforms.substitute import substitute


@primitive()
def prefetch(sch: State, loop: Loop, outer: Loop, buffer: str) -> None:
    """Have the turns of a loop bring into the second cache, bit by bit, the rows that `outer` reads next.

    for i, k in T.grid(4, 8):         for i in range(4):
        B[k] += M[i, k]                   for k in T.serial(8, annotations={"tscript.prefetch_from": ...}):
                                              B[k] += M[i, k]

    The buffer must be the first that the loop loads whole vectors from.
    """
    site = sch.loop(loop)
    top = sch.loop(outer).stmt
    if top not in site.loops:
        raise refusal(f"the loop over `{top.var.name}` is not around that over `{site.stmt.var.name}`", top)
    read = next((each for each in site.scope.inside if each.buffer.name == buffer and not each.writes), None)
    distance = stride(read, top.var, site.facts) if read else None
    if read is None or distance is None or distance <= 0:
        raise refusal(f"no load of `{buffer}` moves on by a constant distance as `{top.var.name}` counts", site.stmt)
    inside = [*site.loops[site.loops.index(top) + 1 :], site.stmt]
    counters = [each.var for each in inside]
    turn: Expr = IntImm(0, INT64)
    turns: Expr = IntImm(1, INT64)
    for each in (each for each in inside if each.kind in (LoopKind.SERIAL, LoopKind.PARALLEL)):
        if not is_counted(each) or not site.facts.form(each.stop).is_stable or mentions(each.stop, *counters):
            raise refusal(f"the loop over `{each.var.name}` must always count from 0 to the same end", each)
        count = build.cast(each.stop, INT64)
        turn, turns = turn * count + build.cast(each.var, INT64), turns * count
    size = read.buffer.dtype.bytes
    pace = (distance * size - 1) // build.apply(ops.MAX, turns, 1) + 1
    place = site.facts.exact(flat_index(read.buffer, read.indices))
    if not place.is_stable:
        raise refusal(f"the load of `{buffer}` has an index from data", read.stmt)
    first = substitute(place.expr(INT64), {each.var: IntImm(0, each.var.dtype) for each in (*inside, *read.loops)})
    start = substitute((first + distance) * size + turn * pace, {site.stmt.var: IntImm(0, site.stmt.var.dtype)})
    notes = {PREFETCH_FROM: site.facts.canonical(start), PREFETCH_PACE: site.facts.canonical(pace)}
    sch.commit(site.replaced(site.stmt.replace(annotations=site.stmt.annotations.updated(notes))))
