"""Splits a loop between the statements of its body, where that makes the nest of a contraction perfect."""

from __future__ import annotations

from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import Dependences, Order
from tscript.analysis.nests import assigned_outside, mentions
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import Body, For, If, PrimFunc, Stmt, Store
from tscript.transforms.substitute import refresh


@optimization
def distribute(nests: LoopContext) -> PrimFunc:
    return nests.rewrite_bodies(lambda body: [piece for stmt in body for piece in _split(stmt, nests)])


def _split(loop: Stmt, nests: LoopContext) -> Body:
    if not isinstance(loop, For) or len(loop.body) < 2 or not all(isinstance(s, For | Store | If) for s in loop.body):
        return (loop,)
    wanted = [isinstance(stmt, For) and _gains(stmt, loop) for stmt in loop.body]
    if not any(wanted) or not nests.is_plain(loop) or not nests.facts.exact(loop.stop).is_stable:
        return (loop,)
    inside = Accesses([loop])
    if assigned_outside(loop, inside):
        return (loop,)
    pieces: list[Body] = []
    start = 0
    for cut in range(1, len(loop.body)):
        before, after = (Accesses([loop.replace(body=part)]) for part in (loop.body[:cut], loop.body[cut:]))
        is_wanted = wanted[cut - 1] or wanted[cut]
        if is_wanted and not Dependences(nests.facts, inside).between(before, after, [{loop.var: Order.EARLIER}]):
            pieces.append(loop.body[start:cut])
            start = cut
    if not pieces:
        return (loop,)
    nests.say(loop, f"split the loop over `{loop.var.name}` into {len(pieces) + 1}")
    return nests.made(refresh(loop.replace(body=piece)) for piece in (*pieces, loop.body[start:]))


def _gains(inner: For, outer: For) -> bool:
    """Whether a nest writes many elements, from something deep in it that each turn of `outer` reads again."""
    deep = [access for access in Accesses([inner]) if len(access.place.loops) > 1]
    stores = [access.node.indices for access in Accesses([inner]) if access.writes]
    return any(
        not (access.writes or mentions(access.node, outer.var))
        and all(mentions(access.node, loop.var) for loop in access.place.loops)
        and mentions([index for indices in stores for index in indices], *(loop.var for loop in access.place.loops))
        for access in deep
    )
