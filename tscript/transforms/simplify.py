"""Simplification that never changes a value: integers in canonical form, constants folded, dead code gone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from tscript import ops
from tscript.analysis.control import is_jump, jumps
from tscript.arith.analyzer import Analyzer
from tscript.arith.ranges import range_of
from tscript.core.dtypes import SCALARS
from tscript.core.trampoline import Task, run
from tscript.nodes import (
    Allocate,
    Assert,
    Attr,
    Body,
    Buffer,
    Call,
    DeclBuffer,
    Evaluate,
    Expr,
    FloatImm,
    For,
    If,
    Init,
    IntImm,
    IRModule,
    LaunchThread,
    Let,
    Node,
    PrimFunc,
    Realize,
    Scope,
    Stmt,
    Var,
    While,
    build,
)
from tscript.nodes.folding import can_drop, fold, is_constant, on_constants
from tscript.nodes.traversal import bodies, children, walk, with_bodies
from tscript.transforms.mutator import AnalyzingMutator

Simplified = TypeVar("Simplified", Expr, PrimFunc, IRModule)


def simplify(node: Simplified) -> Simplified:
    """An expression, a function or a module with the same meaning, in a simpler form."""
    if isinstance(node, IRModule):
        return node.replace(functions=tuple(simplify(f) if isinstance(f, PrimFunc) else f for f in node.functions))
    if isinstance(node, PrimFunc):
        return node.replace(body=without_dead_code(Simplifier(Analyzer(node)).function(node).body))
    simplifier = Simplifier(Analyzer())
    return simplifier.on_operand(run(simplifier.expression(node)))


class Simplifier(AnalyzingMutator):
    def on_operand(self, expr: Expr) -> Expr:
        return self.facts.canonical(expr)

    def on_expression(self, expr: Expr) -> Expr:
        if not isinstance(expr, Call):
            return expr
        if expr.op.lazy:
            return self.facts.as_clamp(chosen) if isinstance(chosen := _chosen(expr), Call) else chosen
        if expr.op is ops.LIKELY:
            condition: Expr = expr.args[0]
            return condition
        is_cast_constant = expr.op is ops.CAST and isinstance(expr.args[0], IntImm | FloatImm)
        if is_cast_constant and expr.dtype in SCALARS and expr.args[0].dtype in SCALARS:
            return build.explicit_cast(expr.args[0], expr.dtype)
        if expr.op is ops.CHECKED_DIVISOR and not expr.dtype.is_vector:
            divisor = self.facts.exact(expr.args[0])
            return expr.args[0] if any(self.facts.is_nonnegative(divisor * sign - 1) for sign in (1, -1)) else expr
        if expr.op is ops.CHECKED_INDEX and (ends := self.facts.lane_forms(expr.args[0])):
            return expr.args[0] if all(self.facts.is_within(end, expr.args[1]) for end in ends) else expr
        if (operand := self.facts.chosen_operand(expr)) is not None:
            return operand
        if (outcome := self.facts.decide(expr)) is not None:
            return build.literal(outcome)
        folded = on_constants(expr.op, expr.args, expr.dtype) if expr.op.evaluate else None
        folded = fold(expr.op, expr.args, expr.dtype) if folded is None else folded
        return expr if folded is None else folded

    def on_entry(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        if isinstance(stmt, If) and isinstance(stmt.condition, IntImm):
            return _inlined(stmt.then if stmt.condition.value else stmt.orelse)
        if isinstance(stmt, Scope) and not has_effect_on_rest(stmt.body):
            return stmt.body
        if isinstance(stmt, While) and is_constant(stmt.condition, 0):
            return ()
        if isinstance(stmt, Assert) and isinstance(stmt.condition, IntImm) and stmt.condition.value:
            return ()
        if isinstance(stmt, For):
            stmt = stmt.replace(step=None) if is_constant(stmt.step, 1) else stmt
            count = self.facts.exact(stmt.stop) - self.facts.exact(stmt.start)
            if stmt.step is None and count.is_stable and can_drop(stmt.start) and can_drop(stmt.stop):
                least, most = range_of(count)
                if most <= 0:
                    return ()
                if least == most == 1 and not any(jumps(stmt.body)):
                    return _inlined((Let(stmt.start, stmt.var, span=stmt.span), *stmt.body))
        return stmt


def has_effect_on_rest(body: Body) -> bool:
    """Whether a body declares something that must end with it. Any other name may as well last longer."""
    return any(isinstance(stmt, Allocate | Attr | LaunchThread | Realize | Init) for stmt in body)


def _inlined(body: Body) -> Stmt | Body:
    return (Scope(body),) if has_effect_on_rest(body) else body


def _chosen(call: Call) -> Expr:
    """`and`, `or` or a choice, where an operand is a constant."""
    first, second = call.args[:2]
    if len(call.args) == 3:
        arm = call.args[1 if first.value else 2] if isinstance(first, IntImm) else call
        return arm if arm.dtype is call.dtype else call
    neutral = int(call.op is ops.AND)
    if isinstance(first, IntImm):
        return second if first.value == neutral else first
    if isinstance(second, IntImm) and (second.value == neutral or can_drop(first)):
        return first if second.value == neutral else second
    return call


def without_dead_code(body: Body) -> Body:
    return run(_live(body, set()))


def _live(body: Body, used: set[Node]) -> Task[Body]:
    """The body without dead code. It is scanned backwards, so that each definition is met after its uses."""
    kept: list[Stmt] = []
    end = next((position + 1 for position, stmt in enumerate(body) if is_jump(stmt)), len(body))
    for position in reversed(range(end)):
        stmt: Any = body[position]
        stmt = yield with_bodies(stmt, lambda inner: _live(inner, used))
        operands = [child for child in children(stmt) if not isinstance(child, Stmt)]
        if isinstance(stmt, DeclBuffer):
            covers = position and isinstance(before := body[position - 1], Allocate) and before.var is stmt.buffer.data
            is_idle = stmt.buffer not in used and not (covers and stmt.buffer.data in used)
        elif isinstance(stmt, Let | Allocate):
            is_idle = stmt.var not in used
        else:
            is_idle = isinstance(stmt, Evaluate | If | For | Scope) and not any(bodies(stmt).values())
        if not (is_idle and all(map(can_drop, operands))):
            kept.append(stmt)
            used.update(node for node in walk(operands) if isinstance(node, Var | Buffer))
    return tuple(reversed(kept))
