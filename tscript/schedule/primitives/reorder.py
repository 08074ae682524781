"""`reorder`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tscript.analysis.accesses import Access
from tscript.analysis.accumulations import accumulation
from tscript.analysis.dependences import Order, Orders
from tscript.analysis.nests import mentions, nested
from tscript.core.diagnostics import warn
from tscript.nodes import AxisKind, Block, Body, Expr, For, If, Init, Let, Stmt, Var, build
from tscript.nodes.traversal import statements
from tscript.schedule.bindings import guarded, has_stable_bounds
from tscript.schedule.counting import if_entered, is_entered, settled
from tscript.schedule.elimination import rebounded
from tscript.schedule.errors import ScheduleError, conflict, refusal
from tscript.schedule.handles import Loop
from tscript.schedule.legality import CONCURRENT, commit_keeping_kinds, may_be_private, require_no_break, require_seen
from tscript.schedule.primitives.distribute import distribute
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive("Reorder", "*ordered_loops")
def reorder(sch: State, *ordered_loops: Loop) -> None:
    """Put some loops of a nest in this order. The others keep their places.

        for i in range(n):           for j in range(n - 1):
            for j in range(i):           for i in range(j + 1, n):
                B[i, j] = 0                  B[i, j] = 0

    Statements between the loops get loops of their own first. The terms of a sum of integers may change their order.
    Those of a sum of floats may only if a block declares their axes as `reduce`, and a warning then says so.
    """
    _reorder(sch, ordered_loops, regroups=False)


@primitive()
def rfactor_order(sch: State, *ordered_loops: Loop) -> None:
    """`reorder`, by which a sum of floats may take its terms in another order. That regroups them, as `rfactor` does.

    for j, k in T.grid(3, 64):       for k, j in T.grid(64, 3):
        total += A[k, j]                 total += A[k, j]
    """
    _reorder(sch, ordered_loops, regroups=True)


def _reorder(sch: State, ordered_loops: Sequence[Loop], *, regroups: bool) -> None:
    sites = [sch.loop(each) for each in ordered_loops]
    wanted = [site.stmt.var for site in sites]
    if len(set(wanted)) < len(wanted):
        raise refusal("a loop is given twice")
    deepest = max(sites, key=lambda site: len(site.around), default=None)
    if deepest is None or not all(site.stmt in deepest.path for site in sites):
        if sites:
            raise refusal("the loops are not nested in each other", sites[0].stmt)
        return
    order = [each.var for each in deepest.path if isinstance(each, For)]
    chosen = iter(wanted)
    moves = [(old, new) for old in order if (new := next(chosen) if old in wanted else old) is not old]
    if not moves:
        return
    first, last = order.index(moves[0][0]), order.index(moves[-1][0])
    handles = {each.var: sch.loop_handle(each) for each in deepest.path if isinstance(each, For)}
    for outer, inner in reversed(list(pairwise(order[first : last + 1]))):
        _isolate(sch, sch.loop(handles[outer]), sch.loop(handles[inner]))
    top, bottom = sch.loop(handles[order[first]]), sch.loop(handles[order[last]])
    _permute(sch, top, bottom, [dict(moves).get(var, var) for var in order[first : last + 1]], regroups)


def _isolate(sch: State, outer: Site[For], inner: Site[For]) -> None:
    """Leave in the outer loop only the statement that holds the inner one, and stable bindings."""
    body, holder = outer.stmt.body, inner.path[len(outer.path)]
    position = body.index(holder)
    is_alone_first = all(isinstance(stmt, Let) and outer.facts.form(stmt.value).is_stable for stmt in body[:position])
    if cuts := [position] * (not is_alone_first) + [position + 1] * (holder is not body[-1]):
        distribute(sch, outer.stmt, cuts, keep=int(not is_alone_first))


def _permute(sch: State, top: Site[For], bottom: Site[For], order: list[Var], regroups: bool) -> None:
    facts, path = top.facts, bottom.path[len(top.around) :]
    values: dict[Var, Expr] = {}
    conditions: list[Expr] = []
    nest: list[For] = []
    for owner, child in pairwise((*path, None)):
        if isinstance(owner, For):
            require_no_break(owner)
            nest.append(owner.replace(start=substitute(owner.start, values), stop=substitute(owner.stop, values)))
        elif isinstance(owner, If) and not owner.orelse and facts.form(owner.condition).is_stable:
            conditions.append(substitute(owner.condition, values))
        else:
            raise refusal("this stands between the loops, and cannot be moved into them", owner)
        for stmt in () if child is None else owner.body if isinstance(owner, For) else owner.then:
            if isinstance(stmt, Let) and facts.form(stmt.value).is_stable:
                values[stmt.var] = substitute(stmt.value, values)
            elif stmt is not child:
                raise refusal("this stands between the loops, and cannot be moved into them", stmt)
    for loop in nest[1:]:
        if not has_stable_bounds(loop, facts):
            raise refusal(f"the bounds of the loop over `{loop.var.name}` read data or may fail", loop)
    require_seen(top, top.scope.inside)
    _require_same_results(top, bottom, [loop.var for loop in nest], order, regroups)
    bindings, nest[0] = settled(nest[0], facts)
    loops = [next(loop for loop in nest if loop.var is var) for var in order]
    body = guarded(substitute(nest[-1].body, values), build.all_of(conditions), facts)
    ends = [[end for end in (loop.start, loop.stop, loop.step) if end is not None] for loop in loops]
    if any(mentions(each, *order[position:]) for position, each in enumerate(ends)):
        result = _with_new_bounds(top, bindings, nest[0], loops, body)
    else:
        result = nested(loops, body)
    func = top.replaced(*bindings, *result)
    if any(loop.kind in CONCURRENT for loop in loops):
        commit_keeping_kinds(sch, func, result)
    else:
        sch.commit(func)


def _with_new_bounds(top: Site[For], bindings: list[Stmt], outermost: For, loops: list[For], body: Body) -> Body:
    def attempt(condition: Expr) -> Body:
        facts = top.outside()
        facts.bind_all(bindings)
        facts.learn(condition)
        return nested(rebounded(loops, top.facts, facts), body)

    try:
        result = attempt(build.TRUE)
    except ScheduleError:  # `n - 1` fits only where the nest has an iteration
        result = if_entered(outermost, top.facts, attempt(is_entered(outermost, top.facts)))
    return top.simplified((*bindings, *result))[len(bindings) :]


def _require_same_results(top: Site[For], bottom: Site[For], old: list[Var], new: list[Var], regroups: bool) -> None:
    scope = top.scope
    initial = set(scope.inside.made_by(*(stmt for stmt in statements(top.stmt) if isinstance(stmt, Init))))

    def reversals(first: Access, second: Access) -> Sequence[Orders]:
        equal = scope.equal_counters(first, second)
        return [] if equal is None else list(_reversals(old, new, equal))

    for memory, accesses in scope.inside.groups.items():
        if memory not in scope.inside.written or not (found := scope.among(accesses, accesses, reversals)):
            continue
        if may_be_private(bottom, memory):
            continue
        updates, inits = ([each for each in accesses if (each in initial) is side] for side in (False, True))
        is_free = regroups or found.first.buffer.dtype.kind != "float"
        if updates and accumulation(scope.facts, updates) and (is_free or _are_declared(top, updates)):
            against = scope.among(inits, accesses, reversals) or scope.among(updates, inits, reversals)
            if against is None:
                if not is_free and found.first.stmt.span:
                    text = f"reorder: `{found.first.buffer.name}` now takes its terms in another order"
                    warn(f"{text}, so it may round differently", found.first.stmt.span)
                continue
            found = against
        raise conflict(found, f"this order of the loops could reverse two accesses of `{found.first.buffer.name}`")


def _reversals(old: list[Var], new: list[Var], equal: set[Var]) -> Iterator[Orders]:
    """Each way for an iteration to come after another in the old order, and before it in the new."""
    for position, later in enumerate(old):
        for other, earlier in enumerate(new):
            same = {*old[:position], *new[:other]}
            if later is not earlier and same.isdisjoint((later, earlier)) and equal.isdisjoint((later, earlier)):
                yield dict.fromkeys(same, Order.SAME) | {later: Order.LATER, earlier: Order.EARLIER}


def _are_declared(top: Site[For], updates: list[Access]) -> bool:
    """Whether they stand in blocks that have reduce axes, by which an author says that the order is free."""
    blocks = [
        s for s in statements(top.stmt) if isinstance(s, Block) and any(a.kind is AxisKind.REDUCE for a in s.axes)
    ]
    return set(updates) <= set(top.scope.inside.made_by(*blocks))
