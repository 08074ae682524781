"""Moves what only the first iteration does, as `T.init` does, before its loop, and invariant conditions around it."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.nests import mentions
from tscript.lowering.schedule.eligibility import STRAIGHT, LoopContext, optimization
from tscript.nodes import Body, Call, Expr, For, If, IntImm, LoopKind, PrimFunc, Scope, Stmt
from tscript.nodes.traversal import statements
from tscript.transforms.loops import counted
from tscript.transforms.substitute import refresh


@optimization
def peel_init(nests: LoopContext) -> PrimFunc:
    return nests.rewrite_bodies(lambda body: [piece for stmt in body for piece in _peeled(stmt, nests)])


def _peeled(loop: Stmt, nests: LoopContext) -> Body:
    if not isinstance(loop, For) or not any(isinstance(stmt, If) for stmt in statements(loop.body)):
        return (loop,)
    if not nests.facts.exact(loop.stop).is_stable:
        return (loop,)
    if nests.is_plain(loop):
        return _without_leading_branch(loop, nests)
    return _without_first_iteration(loop, nests) if _starts_its_tile(loop, nests) else (loop,)


def _without_leading_branch(loop: For, nests: LoopContext) -> Body:
    first = loop.body[0]
    if not isinstance(first, If) or first.orelse or not nests.facts.form(first.condition).is_stable:
        return (loop,)
    if len(loop.body) == 1 and not mentions(first.condition, loop.var):
        return (first.replace(then=_peeled(loop.replace(body=first.then), nests)),)
    if not _implies_first(first.condition, loop, nests):
        return (loop,)
    start = refresh(first, {loop.var: IntImm(0, loop.var.dtype)})
    return _if_entered(loop, (start, loop.replace(body=loop.body[1:])), nests)


def _starts_its_tile(loop: For, nests: LoopContext) -> bool:
    """Whether it runs around an author's unrolled and vectorized loops, in which its first iteration does more."""
    inner = list(statements(loop.body))
    is_around_tile = all(stmt.kind in STRAIGHT for stmt in inner if isinstance(stmt, For))
    if loop.kind is not LoopKind.SERIAL or not is_around_tile or not nests.is_scheduled(loop):
        return False
    return any(isinstance(stmt, If) and _implies_first(stmt.condition, loop, nests) for stmt in inner)


def _without_first_iteration(loop: For, nests: LoopContext) -> Body:
    """Simplifying then settles the conditions on the counter, in both parts."""
    nests.say(loop, f"wrote out the first iteration of the loop over `{loop.var.name}`")
    first = Scope(refresh(loop.body, {loop.var: IntImm(0, loop.var.dtype)}))
    rest = counted(loop.var.name, loop.stop - 1, lambda counter: refresh(loop.body, {loop.var: counter + 1}))
    return _if_entered(loop, (first, rest.replace(span=loop.span)), nests)


def _if_entered(loop: For, body: Body, nests: LoopContext) -> Body:
    is_entered = nests.facts.interval(loop.stop)[0] > 0
    return nests.made(body if is_entered else (If(loop.stop > 0, body),))


def _implies_first(condition: Expr, loop: For, nests: LoopContext) -> bool:
    with nests.facts.scope():
        nests.facts.learn(condition)
        is_equality = isinstance(condition, Call) and condition.op in (ops.EQ, ops.AND)
        return is_equality and nests.facts.is_nonnegative(nests.facts.form(loop.var) * -1)
