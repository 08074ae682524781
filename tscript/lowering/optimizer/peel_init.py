"""Moves what only the first iteration does, as `T.init` does, before its loop, and invariant conditions around it."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.nests import mentions
from tscript.lowering.optimizer.plain import Nests, optimization
from tscript.nodes import Body, Call, Expr, For, If, IntImm, PrimFunc, Stmt, build
from tscript.transforms.substitute import refresh


@optimization
def peel_init(nests: Nests) -> PrimFunc:
    return nests.rewrite_bodies(lambda body: [piece for stmt in body for piece in _peeled(stmt, nests)])


def _peeled(loop: Stmt, nests: Nests) -> Body:
    if not isinstance(loop, For) or not loop.body or not isinstance(first := loop.body[0], If):
        return (loop,)
    facts = nests.facts
    if (
        first.orelse
        or not facts.exact(loop.stop).is_stable
        or not facts.form(first.condition).is_stable
        or not nests.is_plain(loop)
    ):
        return (loop,)
    if len(loop.body) == 1 and not mentions(first.condition, loop.var):
        return (first.replace(then=_peeled(loop.replace(body=first.then), nests)),)
    if not _implies_first(first.condition, loop, nests):
        return (loop,)
    zero = IntImm(0, loop.var.dtype)
    peeled = nests.made((refresh(first, {loop.var: zero}), loop.replace(body=loop.body[1:])))
    return peeled if facts.interval(loop.stop)[0] > 0 else (If(build.apply(ops.GT, loop.stop, zero), peeled),)


def _implies_first(condition: Expr, loop: For, nests: Nests) -> bool:
    with nests.facts.scope():
        nests.facts.learn(condition)
        is_equality = isinstance(condition, Call) and condition.op in (ops.EQ, ops.AND)
        return is_equality and nests.facts.is_nonnegative(nests.facts.form(loop.var) * -1)
