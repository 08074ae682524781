"""Passes values straight to their uses, so that an accumulation shows as a bare `total = total + ...`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.memory import known_memory
from tscript.analysis.nests import mentions
from tscript.arith.analyzer import Analyzer
from tscript.nodes import (
    Assign,
    Body,
    Call,
    For,
    If,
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
from tscript.nodes.traversal import rewrite_bodies, statements, walk

_WINDOW = 12  # statements; a value is not worth following further


class _Known:
    def __init__(self, func: PrimFunc) -> None:
        self.facts, self.memory = Analyzer.of(func), known_memory(func)
        self.uses = Counter(node for node in walk(func.body) if isinstance(node, Var))


def with_values_forwarded(func: PrimFunc) -> PrimFunc:
    known = _Known(func)

    def rule(body: Body) -> list[Stmt]:
        rest: list[Stmt] = []  # backwards, so that the statements after this one are the last
        for stmt in reversed(body):
            if not _forwarded(stmt, rest, known):
                rest.append(stmt)
        return rest[::-1]

    return rewrite_bodies(func, rule)


def _forwarded(stmt: Stmt, rest: list[Stmt], known: _Known) -> bool:
    """Whether the statement has been folded into a later one, or been replaced."""
    if isinstance(stmt, Assign) and (branch := _as_branch(stmt)):
        rest.append(branch)
        return True
    if isinstance(stmt, Local) and stmt.value is None:
        return _merged_declaration(stmt, rest)
    if not isinstance(stmt, Let | Store) or not can_drop(stmt) or (isinstance(stmt, Let) and known.uses[stmt.var] != 2):
        return False
    read = {_place(node) for node in walk(stmt) if isinstance(node, Load) or (isinstance(node, Var) and node.mutable)}
    for back, later in enumerate(rest[: -_WINDOW - 1 : -1], 1):
        if isinstance(stmt, Let) and isinstance(later, Assign | Store) and later.value is stmt.var:
            rest[-back] = later.replace(value=stmt.value)
            return True
        if isinstance(stmt, Store) and isinstance(later, Local) and _is_same(later.value, stmt, known):
            if not _is_overwritten(stmt, rest[:-back], known):
                return False
            rest[-back] = later.replace(value=stmt.value)
            return True
        if not isinstance(later, Let | Local | Assign | Store) or not can_drop(later):
            return False
        written = _place(later) if isinstance(later, Store | Assign) else None
        if written in read or (isinstance(stmt, Store) and Accesses([later]).touches(stmt.buffer.data)):
            return False
        if any(access.memory not in known.memory for access in Accesses([stmt, later])):
            return False
    return False


def _as_branch(assign: Assign) -> If | None:
    """`top = x if x > top else top` as the `if` by which a search for an extreme is known."""
    choice = assign.value
    if not isinstance(choice, Call) or choice.op not in (ops.SELECT, ops.IF_THEN_ELSE) or not can_drop(choice):
        return None
    test, taken, kept = choice.args
    is_search = kept is assign.var and isinstance(test, Call) and any(arg is kept for arg in test.args)
    return (
        If(test, (assign.replace(value=taken),), span=assign.span) if is_search and not test.dtype.is_vector else None
    )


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


def _is_same(a: Node | None, b: Store, known: _Known) -> bool:
    """Whether `a` accesses the element that `b` stores."""
    if not isinstance(a, Load | Store):
        return False
    forms = [[known.facts.exact(index) for index in each.indices] for each in (a, b)]
    is_plain = a.buffer is b.buffer and a.predicate is None and b.predicate is None
    return is_plain and all(x.is_stable and x.key == y.key for x, y in zip(*forms, strict=True))


def _is_overwritten(store: Store, rest: list[Stmt], known: _Known) -> bool:
    """Whether the element is written again before anything can see it."""
    for later in rest[: -_WINDOW - 1 : -1]:
        inside = Accesses([later])
        if isinstance(later, Store) and _is_same(later, store, known):
            return len(inside.by_memory[store.buffer.data]) == 1
        is_simple = (
            all(isinstance(each, For | If | Let | Local | Assign | Store) for each in statements(later))
            and not inside.opaque
        )
        may_see_it = inside.touches(store.buffer.data) or any(a.memory not in known.memory for a in inside)
        if may_see_it or not (is_simple and can_drop(later)):
            return False
    return False
