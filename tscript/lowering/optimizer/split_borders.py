"""Cuts a vectorized loop where a condition on its counter changes, as at a border or a seam, so that none is left."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from tscript.lowering.optimizer.plain import Nests, optimization
from tscript.nodes import Body, For, IntImm, LoopKind, PrimFunc
from tscript.nodes.traversal import walk
from tscript.transforms.loops import constant_count, counted, counter_guards
from tscript.transforms.substitute import refresh

_MAX_NODES = 1500  # of all the pieces


@optimization
def split_borders(nests: Nests) -> PrimFunc:
    return nests.rewrite_loops(lambda loop, _: _pieces(loop, nests))


def _pieces(loop: For, nests: Nests) -> Body:
    """Simplifying then settles the conditions in each."""
    if loop.kind is not LoopKind.VECTORIZED or not (count := constant_count(loop)):
        return (loop,)
    cuts = sorted({cut for cut in _changes(loop, nests) if 0 < cut < count})
    if not cuts or (len(cuts) + 1) * sum(1 for _ in walk(loop.body)) > _MAX_NODES:
        return (loop,)
    nests.say(loop, f"split the loop over `{loop.var.name}` at {', '.join(map(str, cuts))}")
    return nests.made(_piece(loop, start, stop) for start, stop in pairwise((0, *cuts, count)))


def _changes(loop: For, nests: Nests) -> Iterator[int]:
    """Each first value of the counter at which a comparison with a constant has a new outcome."""
    for guard in counter_guards(loop, nests.facts):
        for form in nests.facts.constraints(guard):
            slope, rest = form.split(nests.facts.atom(loop.var))
            if slope.value and rest.value is not None:
                yield -(rest.value // slope.value) if slope.value > 0 else rest.value // -slope.value + 1


def _piece(loop: For, start: int, stop: int) -> For:
    count = IntImm(stop - start, loop.var.dtype)
    piece = counted(loop.var.name, count, lambda step: refresh(loop.body, {loop.var: step + start}), loop.kind)
    return piece.replace(span=loop.span)
