"""Turns each vectorized loop into vector statements of the target's width. One that cannot be runs in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tscript import ops
from tscript.analysis.nests import lane_bits
from tscript.arith.analyzer import Analyzer
from tscript.core.trampoline import run
from tscript.lowering.context import Context
from tscript.nodes import (
    Body,
    Expr,
    For,
    If,
    IntImm,
    Let,
    LoopKind,
    PrimFunc,
    Stmt,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.loops import constant_count, counted, counter_guards
from tscript.transforms.mutator import AnalyzingMutator
from tscript.transforms.simplify import Simplifier
from tscript.transforms.substitute import refresh, substitute
from tscript.transforms.widen import NotVectorizable, Widener

_MAX_UNROLLED_VECTORS = 4
_MAX_NODES = 3000


def vectorize(func: PrimFunc, context: Context) -> PrimFunc:
    if not any(isinstance(node, For) and node.kind is LoopKind.VECTORIZED for node in walk(func.body)):
        return func
    return _Vectorizer(Analyzer(func), context).function(func)


class _Vectorizer(AnalyzingMutator):
    def __init__(self, facts: Analyzer, context: Context) -> None:
        super().__init__(facts)
        self.context, self.vector_bits = context, context.options.vector_bits

    def on_statement(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        if not isinstance(stmt, For) or stmt.kind is not LoopKind.VECTORIZED:
            return stmt
        try:
            if sum(1 for _ in walk(stmt.body)) > _MAX_NODES:
                raise NotVectorizable("a very long body")
            return list(self._pieces(stmt, max(2, self.vector_bits // lane_bits(stmt.body, self.facts))))
        except NotVectorizable as obstacle:
            self.context.explain(stmt, f"ran the loop over `{stmt.var.name}` without vectors, because of {obstacle}")
            return stmt.replace(kind=LoopKind.SERIAL)

    def _pieces(self, loop: For, lanes: int) -> Iterator[Stmt]:
        """Whole vectors, then what is left: in narrower vectors if the count is known, and else one by one."""
        dtype, count = loop.var.dtype, constant_count(loop)
        lanes = min(lanes, 1 << dtype.limits[1].bit_length() - 1)
        if count is None:
            total = Var("count", dtype)
            yield (binding := Let(build.apply(ops.MAX, loop.stop, IntImm(0, dtype)), total))
            self.facts.bind(total, binding.value)
            whole = total // IntImm(lanes, dtype)
            yield self._vector_loop(loop, whole, lanes, LoopKind.SERIAL)
            yield refresh(loop.replace(start=whole * IntImm(lanes, dtype), stop=total, kind=LoopKind.SERIAL))
            return
        if vectors := count // lanes:
            kind = LoopKind.UNROLL if vectors <= _MAX_UNROLLED_VECTORS else LoopKind.SERIAL
            yield self._vector_loop(loop, IntImm(vectors, dtype), lanes, kind)
        done = vectors * lanes
        while done < count:
            lanes = 1 << (count - done).bit_length() - 1
            base = IntImm(done, dtype)
            yield from self._lanes(loop, base, lanes) if lanes > 1 else refresh(loop.body, {loop.var: base})
            done += lanes

    def _vector_loop(self, loop: For, vectors: Expr, lanes: int, kind: LoopKind) -> For:
        outer = counted(loop.var.name, vectors, lambda _: (), kind)
        self.facts.bind_loop(outer)
        return outer.replace(body=self._lanes(loop, outer.var * IntImm(lanes, vectors.dtype), lanes), span=loop.span)

    def _lanes(self, loop: For, base: Expr, lanes: int) -> Body:
        """Masks are slow, so where a condition on the counter calls for them, only its edge goes without vectors."""
        guards = counter_guards(loop, self.facts)
        widener = Widener(self.facts, loop.var, base, lanes)
        try:
            masked = widener.widened(loop.body)
            if not (guards and widener.uses_masks):
                return masked
        except NotVectorizable:
            if not guards:
                raise
        with self.facts.scope():
            for guard in guards:
                self.facts.learn(guard)
            inside = run(Simplifier(self.facts).body(rewrite(loop.body, dict.fromkeys(guards, build.TRUE).get)))
            plain = Widener(self.facts, loop.var, base, lanes).widened(inside)
        ends = base, base + IntImm(lanes - 1, base.dtype)
        all_hold = build.all_of(substitute(guard, {loop.var: end}) for guard in guards for end in ends)
        edge = counted(
            loop.var.name, IntImm(lanes, base.dtype), lambda lane: refresh(loop.body, {loop.var: base + lane})
        )
        return (If(all_hold, plain, (edge,)),)
