"""Passes values straight to their uses, so that an accumulation shows as a bare `total = total + ...`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import mentions
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import (
    Assign,
    Body,
    For,
    Let,
    Load,
    Local,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
)
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import walk

_WINDOW = 12  # statements; a value is not worth following further


@optimization
def forward_values(nests: LoopContext) -> PrimFunc:
    uses = Counter(node for node in walk(nests.func.body) if isinstance(node, Var))

    def rule(body: Body) -> list[Stmt]:
        rest: list[Stmt] = []  # backwards, so that the statements after this one are the last
        for stmt in reversed(body):
            if not _forwarded(stmt, rest, uses, nests):
                rest.append(stmt)
        return rest[::-1]

    return nests.rewrite_bodies(rule)


def _forwarded(stmt: Stmt, rest: list[Stmt], uses: Counter[Var], nests: LoopContext) -> bool:
    """Whether the statement has been folded into a later one."""
    if isinstance(stmt, Local) and stmt.value is None:
        return _merged_declaration(stmt, rest)
    if not isinstance(stmt, Let | Store) or not can_drop(stmt) or (isinstance(stmt, Let) and uses[stmt.var] != 2):
        return False
    read = {_place(node) for node in walk(stmt) if isinstance(node, Load) or (isinstance(node, Var) and node.mutable)}
    for back, later in enumerate(rest[: -_WINDOW - 1 : -1], 1):
        if isinstance(stmt, Let) and isinstance(later, Assign | Store) and later.value is stmt.var:
            rest[-back] = later.replace(value=stmt.value)
            return True
        if isinstance(stmt, Store) and isinstance(later, Local) and _is_same(later.value, stmt, nests):
            if not _is_overwritten(stmt, rest[:-back], nests):
                return False
            rest[-back] = later.replace(value=stmt.value)
            return True
        if not isinstance(later, Let | Local | Assign | Store) or not can_drop(later):
            return False
        written = _place(later) if isinstance(later, Store | Assign) else None
        if written in read or (isinstance(stmt, Store) and Accesses([later]).touches(stmt.buffer.data)):
            return False
        if any(access.memory not in nests.memory for access in Accesses([stmt, later])):
            return False
    return False


def _merged_declaration(local: Local, rest: list[Stmt]) -> bool:
    for back, later in enumerate(rest[: -_WINDOW - 1 : -1], 1):
        if mentions(later, local.var):
            if not isinstance(later, Assign) or later.var is not local.var or mentions(later.value, local.var):
                return False
            rest[-back] = Local(later.value, local.var, span=later.span)
            return True
    return False


def _place(node: Node) -> Hashable:
    return node.buffer.data if isinstance(node, Load | Store) else node.var if isinstance(node, Assign) else node


def _is_same(a: Node | None, b: Store, nests: LoopContext) -> bool:
    """Whether `a` accesses the element that `b` stores."""
    if not isinstance(a, Load | Store):
        return False
    forms = [[nests.facts.exact(index) for index in each.indices] for each in (a, b)]
    is_plain = a.buffer is b.buffer and a.predicate is None and b.predicate is None
    return is_plain and all(x.is_stable and x.key == y.key for x, y in zip(*forms, strict=True))


def _is_overwritten(store: Store, rest: list[Stmt], nests: LoopContext) -> bool:
    """Whether the element is written again before anything can see it."""
    for later in rest[: -_WINDOW - 1 : -1]:
        inside = Accesses([later])
        if isinstance(later, Store) and _is_same(later, store, nests):
            return len(inside.by_memory[store.buffer.data]) == 1
        is_simple = nests.is_plain(later) if isinstance(later, For) else isinstance(later, Let | Local | Assign | Store)
        may_see_it = inside.touches(store.buffer.data) or any(a.memory not in nests.memory for a in inside)
        if may_see_it or not (is_simple and can_drop(later)):
            return False
    return False
