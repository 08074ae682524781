"""Interchanges a perfect nest so that the loops which accumulate are innermost, in the order that they had."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import has_loops, is_independent, mentions, nested, perfect
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import For, PrimFunc, Stmt


@optimization
def sink_reductions(nests: LoopContext) -> PrimFunc:
    return nests.rewrite_bodies(lambda body: [_sunk(stmt, nests) for stmt in body])


def _sunk(loop: Stmt, nests: LoopContext) -> Stmt:
    """Inner nests are done already, so only the outermost loop may have to move."""
    if not isinstance(loop, For) or len(nest := perfect(loop, nests.facts)) < 2 or has_loops(body := nest[-1].body):
        return loop
    stores = [access.node for access in Accesses(body) if access.writes]
    if not stores or any(mentions(store.indices, loop.var) for store in stores) or not nests.is_plain(loop):
        return loop
    if not nests.facts.exact(loop.stop).is_stable:
        return loop
    free: list[For] = []
    for candidate in nest[1:]:
        # It may go outside all the others if it carries nothing, whatever their iterations are.
        others = [other for other in nest if other is not candidate and other not in free]
        if is_independent(candidate.replace(body=nested(others, body)), nests.facts):
            free.append(candidate)
    if not free:
        return loop
    nests.say(loop, f"moved the accumulating loop over `{loop.var.name}` inside those that are independent")
    return nested([*free, *(other for other in nest if other not in free)], body)[0]
