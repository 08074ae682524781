"""Where control can leave a body."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tscript.core.trampoline import Task, run
from tscript.nodes import Assert, Block, Body, Break, Continue, Expr, For, If, IntImm, Node, Return, Scope, Stmt, While
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import bodies, statements, walk


def jumps(body: Iterable[Node]) -> Iterator[Stmt]:
    """The `break`s and `continue`s that belong to the loop with this body."""
    outside_loops = walk(body, lambda node: not isinstance(node, For | While | Expr))
    return (node for node in outside_loops if isinstance(node, Break | Continue))


def leaves_early(body: Body) -> bool:
    """Whether the loop with this body may skip a part of an iteration, or whole ones."""
    return any(True for _ in jumps(body)) or any(isinstance(stmt, Return) for stmt in statements(body))


def is_jump(stmt: Node) -> bool:
    return isinstance(stmt, Return | Break | Continue) or (isinstance(stmt, Assert) and is_constant(stmt.condition, 0))


def may_finish(body: Body) -> bool:
    """Whether control can reach the end of a body."""
    return run(_may_finish(body))


def _may_finish(body: Body) -> Task[bool]:
    for stmt in body:
        finishes = not is_jump(stmt)
        if isinstance(stmt, While) and isinstance(stmt.condition, IntImm) and stmt.condition.value:
            finishes = any(isinstance(jump, Break) for jump in jumps(stmt.body))
        elif isinstance(stmt, If | Scope) or (isinstance(stmt, Block) and stmt.predicate is None):
            finishes = False
            for inner in bodies(stmt).values():
                finishes = finishes or (yield _may_finish(inner))
        if not finishes:
            return False
    return True
