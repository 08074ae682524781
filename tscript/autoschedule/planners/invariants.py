"""Takes out of each loop what does not belong in it: a condition or a check that never changes, the work of its first
turn alone, and the loads and stores of an element that stays in place."""

from __future__ import annotations

from tscript.analysis.nests import mentions
from tscript.autoschedule.plan import STRAIGHT, Plan, is_parallel, loops_in, size_of
from tscript.nodes import For, If, Load, LoopKind, Store
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import statements, walk
from tscript.schedule.primitives.carry import carry
from tscript.schedule.primitives.hoist import hoist, hoistable
from tscript.schedule.primitives.partition import peel
from tscript.schedule.primitives.promote import promote
from tscript.schedule.primitives.unswitch import can_unswitch, holds_only_at_start, unswitch
from tscript.schedule.sites import Site
from tscript.transforms.substitute import defined_variables

_MAX_COPIED_NODES = 300
_MAX_PROMOTED_NODES = 20_000
_MAX_CARRIED_NODES = 600
_MOST_BRANCHES = 6  # taken out of one loop


def hoist_invariants(plan: Plan) -> None:
    for site in plan.inner_loops_first():
        for _ in range(_MOST_BRANCHES):
            if is_parallel(site.stmt) or not _hoisted(plan, site) or not (found := plan.find(site.stmt)):
                break
            site = found


def _hoisted(plan: Plan, site: Site[For]) -> bool:
    loop = site.stmt
    if loop.body and isinstance(branch := loop.body[0], If):
        is_copied = not mentions(branch.condition, loop.var) and (branch.orelse or loop.body[1:])
        is_wanted = not is_copied or (
            can_drop(branch) and size_of(loop.body) <= _MAX_COPIED_NODES and not any(loops_in(loop.body))
        )
        if is_wanted and can_unswitch(site) and plan.tries(unswitch, plan.sch, loop):
            return True
    if can_drop(loop) or not plan.is_movable(site):
        return False
    return not all(map(can_drop, hoistable(site)[0])) and plan.tries(hoist, plan.sch, loop)


def peel_first_turns(plan: Plan) -> None:
    """Peel the first iteration of a loop around an author's unrolled or vectorized loops, if it alone does more."""
    for site in plan.loops(closed=True):
        loop = site.stmt
        inner = list(loops_in(loop.body))
        if (
            loop.kind is LoopKind.SERIAL
            and plan.is_scheduled(loop)
            and inner
            and all(s.kind in STRAIGHT for s in inner)
        ):
            tests = (stmt.condition for stmt in statements(loop.body) if isinstance(stmt, If))
            if any(mentions(test, loop.var) and holds_only_at_start(test, loop, site.facts) for test in tests):
                plan.tries(peel, plan.sch, loop)


def promote_sums(plan: Plan) -> None:
    for site in plan.loops():
        if may_promote(site.stmt):
            plan.tries(promote, plan.sch, site.stmt)


def promote_all(plan: Plan) -> None:
    """`promote_sums` for every loop, also those that an author has scheduled."""
    for loop in filter(may_promote, list(loops_in(plan.func))):
        is_short = size_of(loop, _MAX_PROMOTED_NODES) <= _MAX_PROMOTED_NODES
        if is_short and not plan.is_forbidden(loop) and may_promote(plan.site(loop).stmt):
            plan.tries(promote, plan.sch, loop)


def may_promote(loop: For) -> bool:
    """A cheap test for `promote`: whether a serial loop has a store whose index does not move."""
    counters = [each.var for each in loops_in(loop)]
    stores = (stmt for stmt in statements(loop.body) if isinstance(stmt, Store))
    return loop.kind is LoopKind.SERIAL and any(not mentions(store.indices, *counters) for store in stores)


def hoist_loads(plan: Plan) -> None:
    """Hoist invariant loads from innermost loops. The C compiler cannot, since the stores might alias them."""
    for site in plan.inner_loops_first():
        loop = site.stmt
        is_innermost = all(each.kind is LoopKind.UNROLL for each in loops_in(loop.body))
        if not is_innermost or is_parallel(loop) or any(each.kind in STRAIGHT for each in site.loops):
            continue
        nodes = list(walk(loop.body))
        has_fixed = any(isinstance(node, Load) and not mentions(node.indices, loop.var) for node in nodes)
        if loop.kind is not LoopKind.UNROLL and has_fixed and any(isinstance(node, Store) for node in nodes):
            plan.tries(hoist, plan.sch, loop)


def hoist_vectors(plan: Plan) -> None:
    """`hoist_loads` for loops of vector statements, if half of the registers can hold what is hoisted."""
    for loop in list(loops_in(plan.func)):
        if (loads := reloaded_vectors(loop)) and not plan.is_forbidden(loop):
            facts = plan.site(loop).scope.facts
            if len({facts.form(load).key for load in loads}) <= plan.machine.vector_registers // 2:
                plan.tries(hoist, plan.sch, loop)


def reloaded_vectors(loop: For) -> list[Load]:
    """The vector loads at fixed places in an innermost serial loop that also stores."""
    if loop.kind is not LoopKind.SERIAL or any(loops_in(loop.body)):
        return []
    if not any(isinstance(stmt, Store) for stmt in statements(loop.body)):
        return []
    moving = loop.var, *defined_variables(loop.body)
    loads = (node for node in walk(loop.body) if isinstance(node, Load) and node.dtype.is_vector)
    return [load for load in loads if not mentions(load, *moving)]


def carry_recurrences(plan: Plan) -> None:
    """Keep recurrences in variables. Through memory they are slower, and any other store forces a reload."""
    for site in plan.inner_loops_first():
        loop = site.stmt
        if loop.kind is not LoopKind.SERIAL or any(each.kind in STRAIGHT for each in site.loops):
            continue
        stores = [stmt for stmt in statements(loop.body) if isinstance(stmt, Store)]
        if len(stores) > 1 and not any(loops_in(loop.body)) and size_of(loop) <= _MAX_CARRIED_NODES:
            plan.tries(carry, plan.sch, loop)
