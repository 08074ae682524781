"""`split_search`."""

from __future__ import annotations

from typing import NamedTuple

from tscript import ops
from tscript.analysis.nests import mentions
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Call,
    Expr,
    For,
    If,
    IntImm,
    Let,
    Local,
    LoopKind,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite
from tscript.ops.records import Op
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import if_entered, require_unit_step
from tscript.schedule.errors import refusal
from tscript.schedule.fission import slot_of, slots
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import counted
from tscript.transforms.substitute import free_variables, refresh, substitute

_MIRRORED = {ops.LT: ops.GT, ops.GT: ops.LT, ops.LE: ops.GE, ops.GE: ops.LE}


class Search(NamedTuple):
    """`if op(value, best)`, with assignments after which `best` is that value."""

    op: Op
    value: Expr
    best: Expr


def search_of(site: Site[For]) -> Search | None:
    *lets, branch = site.stmt.body or (None,)
    if not isinstance(branch, If) or branch.orelse or not all(isinstance(stmt, Let) for stmt in lets):
        return None
    test, state = branch.condition, {stmt.var: stmt.value for stmt in branch.then if isinstance(stmt, Assign)}
    if not isinstance(test, Call) or test.op not in _MIRRORED or not state or len(state) < len(branch.then):
        return None
    if mentions((*lets, *state.values()), *state) or not all(map(can_drop, state.values())):
        return None
    names: dict[Var, Expr] = {}
    for stmt in lets:
        assert isinstance(stmt, Let)
        names[stmt.var] = substitute(stmt.value, names)
    for op, (value, best) in (test.op, test.args), (_MIRRORED[test.op], test.args[::-1]):
        is_outer = site.scope.inside.defined.isdisjoint(free_variables(best))
        if is_outer and not mentions(value, *state) and not value.dtype.is_vector:
            after, wanted = (_unchecked(substitute(each, names)) for each in (substitute(best, state), value))
            if not first_difference(*map(site.facts.canonical, (after, wanted))):
                return Search(op, value, best)
    return None


def _unchecked(value: Expr) -> Expr:
    return rewrite(
        value, lambda node: node.args[0] if isinstance(node, Call) and node.op is ops.CHECKED_INDEX else None
    )


@primitive()
def split_search(sch: State, loop: Loop) -> None:
    """Give each iteration of the inner of two loops that search for a best value a search of its own. It is exact.

    for jo, ji in T.grid(n, 4):          for jo, ji in T.grid(n, 4):
        if A[jo, ji] > top:                  if A[jo, ji] > tops[ji]:
            top = A[jo, ji]                      tops[ji] = A[jo, ji]; rounds[ji] = jo
            place = jo * 4 + ji          # the best of the four is then found, and its iteration is run again
    """
    site = sch.loop(loop)
    inner, parent, search = site.stmt, site.parent, search_of(site)
    if search is None or parent is None or not isinstance(outer := parent.stmt, For) or outer.body != (inner,):
        raise refusal(
            "it needs two loops around `if value > best:`, with assignments that make `best` the value", inner
        )
    facts = parent.facts
    require_seen(parent, parent.scope.inside)
    for each in outer, inner:
        require_unit_step(each)
    size, width = slots(inner, facts), site.facts.interval(slot_of(outer))[1]
    if (
        not isinstance(size, IntImm)
        or not all(has_stable_bounds(each, facts) for each in (outer, inner))
        or mentions((inner.start, search.best), outer.var)
    ):
        raise refusal(f"the loop over `{inner.var.name}` must be short, and start at one place", inner)
    dtype = INT32 if width < 2**31 else INT64
    tops, rounds = build.new_buffer("tops", (size,), search.best.dtype), build.new_buffer("rounds", (size,), dtype)
    start, top, lane, turn = (
        Var("start", search.best.dtype),
        Var("top", search.best.dtype, mutable=True),
        Var("lane", INT64, mutable=True),
        Var("round", dtype, mutable=True),
    )
    value, slot = Var("value", search.value.dtype), slot_of(inner)
    is_better = Var("is_better", build.TRUE.dtype)
    step = (
        *inner.body[:-1],
        Let(search.value, value),
        Let(build.call(search.op, value, tops[slot]), is_better),
        Store(build.call(ops.SELECT, is_better, value, tops[slot]), tops, (slot,)),
        Store(build.call(ops.SELECT, is_better, build.cast(slot_of(outer), dtype), rounds[slot]), rounds, (slot,)),
    )
    # Of equal values a strict search keeps the first, and any other the last. The lanes are met in their order.
    is_strict = search.op in (ops.LT, ops.GT)

    def compared(k: Var) -> list[Stmt]:
        wins = build.call(ops.GT if search.op in (ops.GT, ops.GE) else ops.LT, tops[k], top)
        ties = build.all_of((build.equal(tops[k], top), rounds[k] < turn if is_strict else rounds[k] >= turn))
        found = build.all_of((rounds[k] >= 0, build.any_of((turn < 0, wins, ties))))
        return [If(found, (Assign(tops[k], top), Assign(rounds[k], turn), Assign(k, lane)))]

    winner = {
        outer.var: build.cast(outer.start + turn, outer.var.dtype),
        inner.var: build.cast(inner.start + lane, inner.var.dtype),
    }
    names = {var: var.replace() for var in winner}
    again = (*(Let(winner[var], name) for var, name in names.items()), *refresh(inner.body, names))
    body = (
        AllocBuffer(tops),
        AllocBuffer(rounds),
        Let(search.best, start),
        counted(
            "lane",
            size,
            lambda k: [Store(start, tops, (k,)), Store(IntImm(-1, dtype), rounds, (k,))],
            LoopKind.VECTORIZED,
        ),
        outer.replace(body=(inner.replace(body=step),)),
        Local(start, top),
        Local(IntImm(0, INT64), lane),
        Local(IntImm(-1, dtype), turn),
        counted("lane", size, compared),
        If(turn >= 0, again),
    )
    if not can_drop(search.best) and not facts.is_nonnegative(facts.exact(inner.stop) - facts.exact(inner.start) - 1):
        raise refusal("the first best value may fail, and the loops may never ask for it", inner)
    sch.commit(parent.replaced(*if_entered(outer, facts, body)))
