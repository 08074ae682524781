"""Searches for an extreme that keep other values with it, such as its index.

    if A[i] > top:
        top = A[i]
        place = i

Each lane searches its own iterations. Lanes that tie are told apart by the iteration that last chose, so the result is
that of the loop in order, for floats too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Assign, Body, Call, Expr, For, If, Let, Node, Shuffle, Stmt, Var, build
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite_statements, statements, walk
from tscript.ops.records import Op

_MIRRORED = {ops.LT: ops.GT, ops.GT: ops.LT, ops.LE: ops.GE, ops.GE: ops.LE}


class Selection(NamedTuple):
    branch: If
    beats: Op  # holds between a value that is chosen and the extreme so far
    variables: tuple[Var, ...]  # the extreme first


def selections(body: Body, carried: Sequence[Var]) -> list[Selection]:
    uses = Counter(node for node in walk(body) if isinstance(node, Var))
    found = (_selection(stmt, carried, uses) for stmt in statements(body) if isinstance(stmt, If) and not stmt.orelse)
    return list(filter(None, found))


def _selection(branch: If, carried: Sequence[Var], uses: Counter[Var]) -> Selection | None:
    """Nothing else may assign its variables, and only its comparison may read one."""
    values = {stmt.var: stmt.value for stmt in branch.then if isinstance(stmt, Assign) and stmt.var in carried}
    if not values or not all(isinstance(stmt, Let) or getattr(stmt, "var", None) in values for stmt in branch.then):
        return None
    last = branch.condition  # what comes after it in a chain of `and` would be evaluated more often
    last = last.args[1] if isinstance(last, Call) and last.op is ops.AND else last
    if not (isinstance(last, Call) and last.op in _MIRRORED):
        return None
    for beats, (value, extreme) in (last.op, last.args), (_MIRRORED[last.op], last.args[::-1]):
        is_kept = extreme in values and not first_difference(values[extreme], value)
        if is_kept and all(uses[var] == 1 + (var is extreme) for var in values) and not _may_fail(branch.then, value):
            return Selection(branch, beats, (extreme, *(var for var in values if var is not extreme)))
    return None


def _may_fail(body: Body, compared: Expr) -> bool:
    """A lane chooses more often than the loop in order would, so what it then computes must be harmless."""
    values = (stmt.value for stmt in body if isinstance(stmt, Let | Assign))
    return not all(can_drop(value) or not first_difference(value, compared) for value in values)


def with_turns(loop: For, found: Sequence[Selection], facts: Analyzer) -> tuple[For, list[Selection]]:
    """Each selection gains a last variable, for the iteration that chose. Its copies must start as -1."""
    dtype = INT32 if facts.interval(loop.stop)[1] <= INT32.limits[1] else INT64
    turns = {each.branch: Var("chosen_at", dtype, mutable=True) for each in found}

    def rule(node: Node) -> Node | None:
        if isinstance(node, If) and node in turns:
            return node.replace(then=(*node.then, Assign(build.cast(loop.var, dtype), turns[node])))
        return None

    extended = [each._replace(variables=(*each.variables, turns[each.branch])) for each in found]
    return loop.replace(body=rewrite_statements(loop.body, rule)), extended


def chosen(selection: Selection, copies: Mapping[Var, Sequence[Var]]) -> Iterator[Stmt]:
    """Play off the vectors, then the halves of the winner, and assign what the last lane holds."""
    pending: list[Sequence[Expr]] = list(zip(*(copies[var] for var in selection.variables), strict=True))
    while pending[1:] or pending[0][0].dtype.is_vector:
        if not pending[1:]:
            half = pending[0][0].dtype.lanes // 2
            pending = [[Shuffle((each,), tuple(range(at, at + half))) for each in pending[0]] for at in (0, half)]
        a, b, *rest = pending
        is_strict = selection.beats in (ops.LT, ops.GT)
        better = build.call(ops.GT if selection.beats in (ops.GT, ops.GE) else ops.LT, a[0], b[0])
        in_turn = build.call(ops.LT if is_strict else ops.GT, a[-1], b[-1])
        wins = build.call(ops.OR, better, build.call(ops.AND, build.call(ops.EQ, a[0], b[0]), in_turn))
        yield (first := Let(wins, Var("wins", wins.dtype)))
        winners = [
            Let(build.call(ops.SELECT, first.var, x, y), Var(var.name, x.dtype))
            for var, x, y in zip(selection.variables, a, b, strict=True)
        ]
        yield from winners
        pending = [*rest, [winner.var for winner in winners]]
    yield from map(Assign, pending[0], selection.variables[:-1])
