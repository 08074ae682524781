"""Moves the loops that carry something, such as a sum, inside those that carry nothing.

Every order in which a contraction can be written then comes to the same nest, from which the tiling is chosen.
"""

from __future__ import annotations

from tscript.analysis.dependences import Order
from tscript.analysis.nests import has_loops, mentions, perfect, stride
from tscript.autoschedule.estimates import span_of, typical, typical_count, work
from tscript.autoschedule.plan import Declined, Plan, is_parallel, loops_in
from tscript.nodes import For, Let, Load, Store
from tscript.nodes.traversal import walk
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.forward import forward
from tscript.schedule.primitives.reorder import reorder, rfactor_order
from tscript.schedule.primitives.shift import shift
from tscript.schedule.primitives.simplify import simplify
from tscript.schedule.sites import Site
from tscript.transforms.widen.accumulations import accumulation, carried_variables

_LONG = 8  # iterations
_SCATTER_TASKS = 8  # the work, in tasks, from which threads outweigh the cutting of a scatter's rows


def restore_triangles(plan: Plan) -> None:
    """Shift a normalised `range(i, n)` back to start at `i`, which shows that all rows read the same elements."""
    for site in plan.loops():
        loop, facts = site.stmt, site.facts
        for outer in (each for each in site.loops if mentions(loop.stop, each.var)):
            counters = facts.atom(loop.var), facts.atom(outer.var)
            indices = (index for node in walk(loop.body) if isinstance(node, Load | Store) for index in node.indices)
            is_shifted = any(all(facts.form(index).split(atom)[0].value == 1 for atom in counters) for index in indices)
            if span_of(loop, facts).split(counters[1])[0].value == -1 and is_shifted and not is_parallel(loop):
                plan.tries(_shift, plan, loop, outer)
                break


def _shift(plan: Plan, loop: For, outer: For) -> None:
    simplify(plan.sch, shift(plan.sch, loop, outer.var))


def sink_reductions(plan: Plan) -> None:
    for site in plan.inner_loops_first():
        loop = site.stmt
        is_nest = len(loop.body) > 0 and isinstance(loop.body[-1], For) and all(type(s) is Let for s in loop.body[:-1])
        if is_nest and not any(map(is_parallel, loops_in(loop))) and plan.is_movable(site) and site.carried:
            plan.tries(_sink, plan, loop)


def _sink(plan: Plan, loop: Loop) -> None:
    site = plan.site(loop)
    nest = _nest(site)
    inside = site.scope.inside.all
    # A loop may go outside all the others if it carries nothing, whatever their iterations are.
    free = [each for each in nest[1:] if not site.scope.between(inside, inside, [{each.var: Order.LATER}])]
    if not free or (free[-1] is nest[-1] and _is_small_scatter(plan, site, nest)):
        raise Declined
    for each in nest[: nest.index(free[-1])]:
        if len(each.body) > 1:
            forward(plan.sch, each)
    reorder(plan.sch, *free, *(each for each in nest if each not in free))


def _is_small_scatter(plan: Plan, site: Site[For], nest: list[For]) -> bool:
    """Whether each iteration writes whole rows at looked-up places. Sinking it could gain only threads."""
    facts, along = site.facts, site.scope.variation(each.var for each in nest[1:])
    for write in (each for each in site.scope.inside if each.writes):
        moving = (index for index in write.indices if not along.is_invariant(index))
        if stride(write, nest[-1].var, facts) != 1 or all(typical(facts.exact(i), facts) is not None for i in moving):
            return False
    amount = typical(work((site.stmt,), facts), facts) or 0
    return typical_count(nest[-1], facts) >= 2 * _LONG and amount < _SCATTER_TASKS * plan.machine.task_work


def _nest(site: Site[For]) -> list[For]:
    """The site's loop and those nested in it with only bindings between them."""
    nest = [site.stmt]
    while (body := nest[-1].body) and isinstance(inner := body[-1], For) and all(type(s) is Let for s in body[:-1]):
        nest.append(inner)
    return nest


def order_terms(plan: Plan) -> None:
    """Reorder the loops of one sum so that a long, contiguous one is inside the short ones of a window.

    That is for a register tile, which takes two loops around them.
    """
    for site in plan.loops():
        nest = perfect(site.stmt, site.facts)
        if (
            len(site.loops) < 2
            or len(nest) < 2
            or has_loops(nest[-1].body)
            or typical_count(nest[-1], site.facts) >= _LONG
        ):
            continue
        reads = [each for each in site.scope.inside if not each.writes]
        along = (each for each in nest if any(stride(read, each.var, site.facts) == 1 for read in reads))
        longest = max(along, key=lambda each: typical_count(each, site.facts), default=nest[-1])
        if typical_count(longest, site.facts) >= 2 * _LONG and may_regroup(plan, site):
            plan.tries(rfactor_order, plan.sch, *(each for each in nest if each is not longest), longest)


def may_regroup(plan: Plan, site: Site[For]) -> bool:
    """Whether all that a loop changes is variables whose terms this build may take in any order."""
    carried = carried_variables(site.stmt)
    if not carried or any(each.writes for each in site.scope.inside) or any(map(is_parallel, loops_in(site.stmt))):
        return False
    return all(accumulation(var, site.stmt.body) and not (plan.exact and var.dtype.kind == "float") for var in carried)
