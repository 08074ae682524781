"""Merges neighbouring loops that use the same memory, and distributes loops so that a contraction can be tiled."""

from __future__ import annotations

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import has_loops, mentions, stride
from tscript.arith.analyzer import Analyzer
from tscript.autoschedule.estimates import span_of
from tscript.autoschedule.plan import Declined, Plan, is_parallel, loops_in, size_of
from tscript.nodes import AllocBuffer, Evaluate, For, If, Let, Local, Stmt, Store
from tscript.nodes.traversal import statements
from tscript.schedule.handles import Loop
from tscript.schedule.primitives.distribute import backward_dependence, distribute
from tscript.schedule.primitives.forward import forward
from tscript.schedule.primitives.kinds import parallel
from tscript.schedule.primitives.merge import merge
from tscript.schedule.primitives.tile import tile
from tscript.schedule.sites import Site

_MAX_NODES = 1200
_MAX_BETWEEN = 8
_ROWS_PER_BLOCK = 96  # enough tiles to pay for packing a panel, and few enough for their temporaries to stay near


def merge_neighbours(plan: Plan) -> None:
    for site in plan.loops():
        if first := _previous(plan, site):
            plan.tries(_merge, plan, first, site.stmt)


def _previous(plan: Plan, site: Site[For]) -> For | None:
    """The loop before this one, if they have one range and some memory in common."""
    before = site.siblings[max(site.position - _MAX_BETWEEN, 0) : site.position]
    first, second = next((stmt for stmt in reversed(before) if not _prepares(stmt)), None), site.stmt
    if not isinstance(first, For) or not plan.is_open(first) or size_of((first, second)) > _MAX_NODES:
        return None
    ends = [[site.facts.exact(end).key for end in (each.start, each.stop)] for each in (first, second)]
    is_marked_alike = is_parallel(first) == is_parallel(second)
    if ends[0] != ends[1] or not is_marked_alike or any(map(is_parallel, loops_in(first.body + second.body))):
        return None
    return None if Accesses([first]).by_memory.keys().isdisjoint(site.scope.inside.by_memory) else first


def _prepares(stmt: Stmt) -> bool:
    return all(isinstance(each, Store | AllocBuffer | Evaluate | If) for each in statements(stmt))


def _merge(plan: Plan, first: For, second: For) -> None:
    sites = [plan.site(each) for each in (first, second)]
    dependent = [site.stmt for site in sites if not plan.is_independent(site)]
    if len(dependent) == 1 and (has_loops(first.body + second.body) or not _only_accumulates(dependent[0])):
        raise Declined
    depth = max(len(plan.band(site)) for site in sites)
    needs_nest = any(_needs_its_nest(access, site.stmt, site.facts) for site in sites for access in site.scope.inside)
    merged: Loop = merge(plan.sch, first, second)
    if not dependent and not plan.is_independent(plan.site(merged)):
        raise Declined
    if is_parallel(first):
        parallel(plan.sch, merged)
    for inner in [each for each in plan.site(merged).stmt.body if isinstance(each, For)][1:]:
        if (site := plan.find(inner)) and (earlier := _previous(plan, site)):
            plan.tries(_merge, plan, earlier, site.stmt)
    site = plan.site(merged)
    if needs_nest and len(plan.band(site)) < depth:
        raise Declined


def _only_accumulates(loop: For) -> bool:
    return not any(access.writes and mentions(access.node.indices, loop.var) for access in Accesses([loop]))


def _needs_its_nest(access: Access, rows: For, facts: Analyzer) -> bool:
    """Whether the access gains from a perfect nest, which merging only the loops over `rows` would break."""
    loops = access.place.loops
    if (
        len(loops) > 2
        and sum(mentions(access.node, loop.var) for loop in loops) > 1
        and not mentions(access.node, rows.var)
    ):
        return True  # a register tile would read it once for several rows
    is_along_rows = len(loops) > 1 and stride(access, rows.var, facts) == 1
    return is_along_rows and stride(access, loops[-1].var, facts) not in (0, 1)  # better interchanged


def separate_contractions(plan: Plan) -> None:
    """Distribute a loop over rows so that a contraction in it becomes a perfect nest, which can be tiled."""
    for site in plan.inner_loops_first():
        loop = site.stmt
        wanted = [isinstance(stmt, For) and _is_contraction(plan, stmt, loop) for stmt in loop.body]
        if len(wanted) > 1 and any(wanted) and plan.is_independent(site):
            plan.tries(_separate, plan, site, wanted)


def _is_contraction(plan: Plan, inner: For, rows: For) -> bool:
    """Whether `inner` is independent and holds a loop whose loads are the same for every iteration of `rows`."""
    own = {rows.var, *(stmt.var for stmt in statements(rows.body) if isinstance(stmt, Let | Local))}
    deep = [access for access in Accesses([inner]) if len(access.place.loops) > 1 and not access.writes]
    shared = (access for access in deep if not mentions(access.node.indices, *own))
    if not any(all(mentions(access.node, loop.var) for loop in access.place.loops) for access in shared):
        return False
    return plan.is_independent(plan.site(inner))


def _separate(plan: Plan, site: Site[For], wanted: list[bool]) -> None:
    loop: Loop = site.stmt
    body = site.stmt.body
    if all(isinstance(stmt, Let) for stmt in body[:-1]) and plan.tries(forward, plan.sch, loop):
        return
    count = span_of(site.stmt, site.facts).value
    declares = any(isinstance(stmt, Let | Local | AllocBuffer) for stmt in body)
    if (declares or is_parallel(site.stmt)) and (count is None or count > 2 * _ROWS_PER_BLOCK):
        _, loop = tile(plan.sch, loop, _ROWS_PER_BLOCK)
    site = plan.site(loop)
    cuts = [at for at in range(1, len(body)) if (wanted[at - 1] or wanted[at]) and not backward_dependence(site, at)]
    distribute(plan.sch, loop, cuts)
