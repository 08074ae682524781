"""Some consecutive iterations of a loop's body as one run of vector statements."""

from __future__ import annotations

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.core.dtypes import SCALARS, DType
from tscript.core.trampoline import Task, each, run
from tscript.nodes import (
    Assign,
    Body,
    Call,
    DeclBuffer,
    Expr,
    For,
    If,
    Let,
    LetExpr,
    Load,
    Local,
    Node,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import children, walk
from tscript.ops.records import Effect
from tscript.transforms.substitute import refresh

_CHECKS = (ops.CHECKED_DIVISOR, ops.CHECKED_INDEX)


class NotVectorizable(Exception):
    """Its message names what is in the way."""


class Widener:
    """Widens a flattened body whose iterations are independent. Lane `l` does the iteration `base + l`."""

    def __init__(self, facts: Analyzer, var: Var, base: Expr, lanes: int) -> None:
        self.facts, self.var, self.base, self.lanes = facts, var, base, lanes
        self.vectors: dict[Node, Var] = {}  # for each variable that differs between lanes
        self.uses_masks = False
        self.touched: list[object] = []  # the elements that every lane is sure to have accessed

    def widened(self, body: Body) -> Body:
        return refresh(run(self._body(body, None)))

    def _spread(self, value: Expr) -> Expr:
        return build.broadcast(value, self._wide(value.dtype))

    def _wide(self, dtype: DType) -> DType:
        if dtype.element not in SCALARS:
            raise NotVectorizable(f"a value of type {dtype}")
        return dtype.with_lanes(self.lanes)

    def _body(self, body: Body, mask: Expr | None) -> Task[Body]:
        done: list[Stmt] = []
        known = len(self.touched)
        for stmt in body:
            done += yield self._statement(stmt, mask)
        del self.touched[known:]
        return tuple(done)

    def _statement(self, stmt: Stmt, mask: Expr | None) -> Task[Body]:
        if isinstance(stmt, Store):
            value, index = yield each(self._expr(part, mask) for part in (stmt.value, stmt.indices[0]))
            return (self._store(stmt, self._spread(value), self._spread(index), mask),)
        if isinstance(stmt, Let | Local):
            value = None if stmt.value is None else (yield self._expr(stmt.value, mask))
            if isinstance(stmt, Let) and value is not None and not value.dtype.is_vector:
                return (stmt.replace(value=value),)
            var = self.vectors[stmt.var] = stmt.var.replace(dtype=self._wide(stmt.var.dtype))
            return (stmt.replace(value=None if value is None else self._spread(value), var=var),)
        if isinstance(stmt, Assign) and stmt.var in self.vectors:
            var, value = self.vectors[stmt.var], self._spread((yield self._expr(stmt.value, mask)))
            return (Assign(value if mask is None else build.call(ops.SELECT, mask, value, var), var, span=stmt.span),)
        if isinstance(stmt, If):
            return (yield from self._branches(stmt, mask))
        if isinstance(stmt, For):
            for bound in (stmt.start, stmt.stop, stmt.stop if stmt.step is None else stmt.step):
                if (yield self._expr(bound, mask)) is not bound:
                    raise NotVectorizable("an inner loop whose bounds differ between lanes")
            return (stmt.replace(body=(yield self._body(stmt.body, mask))),)
        if isinstance(stmt, DeclBuffer) and self._is_uniform(*children(stmt.buffer)):
            return (stmt,)
        raise NotVectorizable(f"a statement of the kind {type(stmt).__name__}")

    def _is_uniform(self, *exprs: Node) -> bool:
        variables = [self.facts.form(expr).variables for expr in exprs if isinstance(expr, Expr)]
        return all(self.var not in each and each.isdisjoint(self.vectors) for each in variables)

    def _branches(self, stmt: If, mask: Expr | None) -> Task[Body]:
        if merged := _one_store(stmt):
            return (yield from self._statement(merged, mask))
        condition = yield self._expr(stmt.condition, mask)
        if not condition.dtype.is_vector:
            then, orelse = yield each(self._body(branch, mask) for branch in (stmt.then, stmt.orelse))
            return (If(condition, then, orelse, span=stmt.span),)
        taken = Var("taken", condition.dtype)
        then = yield self._body(stmt.then, _both(mask, taken))
        return (Let(condition, taken), *then, *(yield self._body(stmt.orelse, _both(mask, build.negated(taken)))))

    def _expr(self, expr: Expr, mask: Expr | None) -> Task[Expr]:
        if expr.dtype.is_vector:
            raise NotVectorizable("values that are vectors already")
        if is_index(expr.dtype) and (ramp := self._ramp(expr)) is not None:
            return ramp
        if isinstance(expr, Load):
            return self._load(expr, (yield self._expr(expr.indices[0], mask)), mask)
        if isinstance(expr, LetExpr):
            value = self._spread((yield self._expr(expr.value, mask)))
            var = self.vectors[expr.var] = expr.var.replace(dtype=value.dtype)
            return LetExpr(value, var, (yield self._expr(expr.body, mask)))
        if isinstance(expr, Call) and expr.op.lazy:
            return (yield from self._lazy(expr, mask))
        is_check = isinstance(expr, Call) and expr.op in _CHECKS
        if own_effect(expr) is Effect.WRITES or (is_check and mask is not None):
            raise NotVectorizable("a check under a condition" if is_check else "a call with effects")
        if not isinstance(expr, Call):
            if any(node is self.var or node in self.vectors for node in walk(children(expr))):
                raise NotVectorizable(f"a {type(expr).__name__} whose operands differ between lanes")
            return self.vectors.get(expr, expr)
        if not (expr.op.evaluate or expr.op.is_elementwise or is_check):
            if mask is None and self._is_uniform(expr):
                return expr
            raise NotVectorizable(f"T.{expr.op.name}")
        args = yield each(self._expr(arg, mask) for arg in expr.args)
        if not any(arg.dtype.is_vector for arg in args):
            return expr
        if (is_check and any(arg.dtype.is_vector for arg in args[1:])) or not (is_check or expr.op.is_elementwise):
            raise NotVectorizable(f"T.{expr.op.name}")
        spread = [self._spread(args[0]), *args[1:]] if is_check else map(self._spread, args)
        return expr.replace(args=tuple(spread), dtype=self._wide(expr.dtype))

    def _ramp(self, expr: Expr) -> Expr | None:
        form = self.facts.form(expr)
        if not form.is_stable or self.var not in form.variables or not form.variables.isdisjoint(self.vectors):
            return None
        stride, rest = form.split(self.facts.atom(self.var))
        if self.var in stride.variables or self.var in rest.variables:
            return None
        first = rest + stride * self.facts.exact(self.base)
        return build.ramp(first.expr(expr.dtype), stride.expr(expr.dtype), self.lanes)

    def _is_touched(self, access: Load | Store, mask: Expr | None) -> bool:
        """Whether every lane accesses this element, here or before."""
        position = self.facts.exact(access.indices[0])
        if mask is None and position.is_stable:
            self.touched.append((access.buffer, position.key))
        return mask is None or (access.buffer, position.key) in self.touched

    def _store(self, store: Store, value: Expr, index: Expr, mask: Expr | None) -> Store:
        """Masked stores are slow, so lanes that are off write back what is there, where they are known to own it."""
        if self._is_touched(store, mask) and mask is not None:
            value, mask = build.call(ops.SELECT, mask, value, Load(store.buffer, (index,))), None
        self.uses_masks |= mask is not None
        return store.replace(value=value, indices=(index,), predicate=mask)

    def _load(self, load: Load, index: Expr, mask: Expr | None) -> Expr:
        if not self._is_touched(load, mask):
            position, size = self.facts.exact(load.indices[0]), self.facts.exact(load.buffer.shape[0])
            is_inside = position.is_stable and all(map(self.facts.is_nonnegative, (position, size - position - 1)))
            if not is_inside:
                self.uses_masks = True
                return load.replace(indices=(self._spread(index),), predicate=mask)
        return load if index is load.indices[0] else load.replace(indices=(index,))

    def _lazy(self, call: Call, mask: Expr | None) -> Task[Expr]:
        first = yield self._expr(call.args[0], mask)
        arms, known = [], len(self.touched)
        for position, arm in enumerate(call.args[1:]):
            chosen = first if call.op is not ops.OR and not position else build.negated(first)
            arms.append((yield self._expr(arm, _both(mask, chosen) if first.dtype.is_vector else mask)))
            del self.touched[known:]
        if not any(arg.dtype.is_vector for arg in (first, *arms)):
            return call
        if len(arms) == 1 and first.dtype.is_vector:
            return build.call(call.op, first, self._spread(arms[0]))
        if len(arms) == 1:
            arms = [arms[0], build.FALSE] if call.op is ops.AND else [build.TRUE, arms[0]]
        return build.call(ops.SELECT if first.dtype.is_vector else ops.IF_THEN_ELSE, first, *map(self._spread, arms))


def _both(mask: Expr | None, condition: Expr) -> Expr:
    return condition if mask is None else build.call(ops.AND, mask, condition)


def _one_store(stmt: If) -> Store | None:
    """Branches that each store to the same element, as one store of a chosen value."""
    if len(stmt.then) != 1 or len(stmt.orelse) != 1:
        return None
    (a,), (b,) = stmt.then, stmt.orelse
    if not (isinstance(a, Store) and isinstance(b, Store)) or a.buffer is not b.buffer:
        return None
    if first_difference(a.indices[0], b.indices[0]) or a.value.dtype is not b.value.dtype:
        return None
    return a.replace(value=build.call(ops.IF_THEN_ELSE, stmt.condition, a.value, b.value))
