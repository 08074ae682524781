"""A rewrite that goes through a function in order, and knows the ranges and conditions that hold at each point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript import ops
from tscript.analysis.control import is_jump
from tscript.arith.analyzer import Analyzer
from tscript.core.trampoline import Task, run
from tscript.nodes import Assert, Block, Body, Call, Expr, For, If, Let, Node, PrimFunc, Scope, Stmt, While
from tscript.nodes.traversal import bodies, children, with_children
from tscript.ops.records import Op


class AnalyzingMutator:
    """Subclasses override the hooks, which get nodes whose parts are already rewritten."""

    def __init__(self, facts: Analyzer) -> None:
        self.facts = facts
        self.around: list[Stmt | Op] = []  # the loops, branches, lazy operators and T.address_of around this point

    def on_expression(self, expr: Expr) -> Expr:
        return expr

    def on_operand(self, expr: Expr) -> Expr:
        """The hook for each whole expression of a statement."""
        return expr

    def on_entry(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        """The hook between a statement's expressions and its bodies. A sequence is visited in its place."""
        return stmt

    def on_statement(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        return stmt

    def function(self, func: PrimFunc) -> PrimFunc:
        return func.replace(body=run(self.body(func.body)))

    def body(self, body: Sequence[Stmt], condition: Expr | None = None, holds: bool = True) -> Task[Body]:
        done: list[Stmt] = []
        pending = list(reversed(body))
        with self.facts.scope():
            if condition is not None:
                self.facts.learn(condition, holds)
            while pending:
                stmt = self.on_entry(self._operands(pending.pop()))
                if isinstance(stmt, Stmt):
                    result = self.on_statement((yield self._enter(stmt)) if bodies(stmt) else stmt)
                    done += [result] if isinstance(result, Stmt) else result
                    self._learn_from(result)
                else:
                    pending += reversed(stmt)
        return tuple(done)

    def _operands(self, stmt: Stmt) -> Stmt:
        """The variable that a statement defines is no operand of it."""
        defined = getattr(stmt, "var", None)

        def operand(child: Node) -> Node:
            is_operand = isinstance(child, Expr) and child is not defined
            return self.on_operand(run(self._part(child))) if is_operand else child

        return with_children(stmt, operand)

    def _enter(self, stmt: Stmt) -> Task[Stmt]:
        depth = len(self.around)
        if not isinstance(stmt, Scope):
            self.around.append(stmt)
        if isinstance(stmt, If):
            then = yield self.body(stmt.then, stmt.condition, True)
            changes = {"then": then, "orelse": (yield self.body(stmt.orelse, stmt.condition, False))}
        else:
            with self.facts.scope():
                if isinstance(stmt, For):
                    self.facts.bind_loop(stmt)
                    self.facts.learn_entered(stmt)
                elif isinstance(stmt, Block):
                    self.facts.bind_own(stmt)
                condition = stmt.condition if isinstance(stmt, While) else None
                changes = {"body": (yield self.body(bodies(stmt)["body"], condition))}
        del self.around[depth:]
        return stmt.replace(**changes)

    def _learn_from(self, stmt: Any) -> None:
        if isinstance(stmt, Let):
            self.facts.bind(stmt.var, stmt.value)
        elif isinstance(stmt, Assert):
            self.facts.learn(stmt.condition)
        elif isinstance(stmt, If):
            for branch, holds in ((stmt.then, False), (stmt.orelse, True)):
                if branch and is_jump(branch[-1]):
                    self.facts.learn(stmt.condition, holds)

    def expression(self, expr: Expr) -> Task[Expr]:
        if isinstance(expr, Call) and expr.op.lazy and not expr.args[0].dtype.is_vector:
            args = [(yield self._part(expr.args[0]))]
            self.around.append(expr.op)
            for arm in expr.args[1:]:
                with self.facts.scope():
                    self.facts.learn(args[0], expr.op is not ops.OR and len(args) == 1)
                    args.append((yield self._part(arm)))
            self.around.pop()
            same = all(new is old for new, old in zip(args, expr.args, strict=True))
            return self.on_expression(expr if same else expr.replace(args=tuple(args)))
        depth, done = len(self.around), {}
        if isinstance(expr, Call) and expr.op is ops.ADDRESS_OF:
            self.around.append(expr.op)
        for child in children(expr):
            if child not in done:
                done[child] = yield self._part(child)
        del self.around[depth:]
        return self.on_expression(with_children(expr, done.__getitem__))

    def _part(self, child: Any) -> Any:
        return self.expression(child) if isinstance(child, Expr) and child.roles.child_names else child
