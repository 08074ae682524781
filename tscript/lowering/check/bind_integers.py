"""Gives each value of an integer variable a name of its own where no loop assigns it, so that proofs can follow it.

An index that is clamped by `if x < 0: x = 0` is such a variable.
"""

from __future__ import annotations

from collections import Counter
from itertools import islice

from tscript import ops
from tscript.arith.canonical import is_index
from tscript.lowering.context import Context, optimization
from tscript.nodes import Assign, Body, Expr, If, Let, Local, Node, PrimFunc, Stmt, Var, build
from tscript.nodes.traversal import rewrite, rewrite_bodies, statements

_MOST_PARTS = 9  # assignments of one variable, and statements of one choice


@optimization
def bind_integers(func: PrimFunc, context: Context) -> PrimFunc:
    assignments = _assignments(func.body)

    def rule(body: Body) -> Body:
        declared = [stmt.var for stmt in body if isinstance(stmt, Local) and stmt.value is not None]
        followed = _assignments(tuple(stmt for stmt in body if _chooses(stmt) is not None))
        chosen = {var for var in declared if is_index(var.dtype) and followed[var] == assignments[var] <= _MOST_PARTS}
        return _with_bindings(body, chosen) if chosen else body

    return rewrite_bodies(func, rule)


def _assignments(body: Body) -> Counter[Var]:
    return Counter(stmt.var for stmt in statements(body) if isinstance(stmt, Assign))


def _chooses(stmt: Stmt) -> Var | None:
    """The variable, if all that a statement does is to choose one value for it."""
    parts = list(islice(statements(stmt), _MOST_PARTS + 1))
    is_choice = all(type(s) is Assign or (type(s) is If and len(s.then) == 1 and len(s.orelse) <= 1) for s in parts)
    targets = {part.var for part in parts if isinstance(part, Assign)}
    return targets.pop() if is_choice and len(targets) == 1 and len(parts) <= _MOST_PARTS else None


def _value(body: Body, var: Var) -> Expr:
    match body:
        case (If() as branch,):
            return build.call(ops.IF_THEN_ELSE, branch.condition, _value(branch.then, var), _value(branch.orelse, var))
        case (Assign(value=value) | Local(value=Expr() as value),):
            return value
    return var


def _with_bindings(body: Body, chosen: set[Var]) -> Body:
    latest: dict[Node, Var] = {}
    done: list[Stmt] = []
    for stmt in body:
        var = stmt.var if isinstance(stmt, Local) else _chooses(stmt)
        if var is not None and var in chosen:
            value = rewrite(_value((stmt,), var), latest.get)
            latest[var] = var.replace(mutable=False)
            done.append(Let(value, latest[var], span=stmt.span))
        else:
            done.append(rewrite(stmt, latest.get))
    return tuple(done)
