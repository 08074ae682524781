"""Precomputes into a table a value that depends on only some loops of a nest."""

from __future__ import annotations

from math import prod

from tscript import ops
from tscript.analysis.nests import stride
from tscript.arith.ranges import range_of
from tscript.autoschedule.estimates import span_of
from tscript.autoschedule.plan import Plan, loops_in, outermost_loops
from tscript.autoschedule.profile import Profile, Region
from tscript.autoschedule.tilings import repeating
from tscript.nodes import Call, Expr, For, Load, LoopKind, Node
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import walk
from tscript.schedule.primitives.kinds import vectorize
from tscript.schedule.primitives.precompute import precompute
from tscript.schedule.sites import Site

_LEAST_USES = 8
_LEAST_PANEL_USES = 12
_LEAST_ROWS = 8  # fewer rows fit the ways of the L1 cache, and need no panel
_MOST_TABLES = 8  # of one nest


def tabulate(plan: Plan) -> None:
    """Precompute costly values, such as the source columns of a resized image or the cosines of a transform."""
    for top in outermost_loops(plan.func.body):
        for _ in range(_MOST_TABLES if plan.is_open(top) and any(map(_is_costly, walk(top))) else 0):
            profile = Profile(plan.site(top))
            found = (each for region in profile.regions.values() for each in _tables(plan, profile, region))
            if not any(plan.tries(precompute, plan.sch, *each) for each in found):
                break


def _is_costly(node: Node) -> bool:
    if not isinstance(node, Call) or not node.args or node.args[0].dtype.kind != "float":
        return False
    is_rounding = node.op is ops.CAST and node.dtype.is_integer
    return is_rounding or node.op.ulps > 0 or node.op in (ops.DIV, ops.SQRT, ops.RSQRT)


def _tables(plan: Plan, profile: Profile, region: Region) -> list[tuple[For, Expr, For]]:
    """The arguments of `precompute` for each value of the region that is worth a table."""
    if not isinstance(loop := region.loop, For):
        return []
    facts = profile.facts

    def home(value: Expr) -> For | None:
        varies, repeats = profile.varies(value), repeating(profile, region, value, None)
        for at, level in enumerate(region.levels):
            axes = [facts.loops.get(each.var) for each in region.levels[at:] if each.var in varies]
            uses = prod(each.trips for each in region.levels[at:] if each.var not in varies)
            if level.var in repeats and level.var in facts.loops and axes and uses >= _LEAST_USES:
                most = prod(range_of(span_of(each, facts))[1] if each else 2**62 for each in axes)
                if len(axes) == 1 or most * value.dtype.bytes <= plan.machine.caches.l2 // 2:
                    return facts.loops[level.var]
        return None

    values = profile.largest_values(region, lambda v: any(map(_is_costly, profile.parts(v))) and home(v) is not None)
    return [(loop, value, before) for value in values if (before := home(value)) is not None]


def pack_scheduled(plan: Plan) -> None:
    """Copies into one panel the scattered rows that an author's vector loop reads again and again.

    Rows that lie a power of two apart share a few sets of the cache and evict each other, and a caller's rows are
    seldom aligned. A panel has neither fault, and the author's loops stay as they are.
    """
    for site in plan.loops(closed=True):
        if (
            plan.is_scheduled(site.stmt)
            and site.stmt.kind in (LoopKind.SERIAL, LoopKind.PARALLEL)
            and can_drop(site.stmt)
        ):
            for inner, load in _scattered(plan, site):
                plan.tries(_pack, plan, inner, load, site.stmt)


def _pack(plan: Plan, inner: For, load: Load, before: For) -> None:
    filling = precompute(plan.sch, inner, load, before, f"{load.buffer.name}_panel")
    vectorize(plan.sch, filling[-1])
    plan.close(filling[:1], "it fills a panel")


def _scattered(plan: Plan, site: Site[For]) -> list[tuple[For, Load]]:
    """The loads worth a panel, each with its loop. Not a stencil's, whose panels would repeat each other."""
    if not any(each.kind is LoopKind.VECTORIZED for each in loops_in(site.stmt.body)):
        return []
    facts, inside, found = site.facts, site.scope.inside, []

    def turns(loops: list[For]) -> int:
        return prod(span_of(each, facts).value or 0 for each in loops)

    for memory, accesses in inside.by_memory.items():
        loads = []
        for access in accesses if memory not in inside.written else ():
            loops = list(access.place.loops)
            axes = [each for each in loops if each.var in set(walk(access.node.indices))]
            repeats = [each for each in loops if each not in axes and each.kind is not LoopKind.UNROLL]
            if not axes or axes[0] is site.stmt or axes[-1].kind is not LoopKind.VECTORIZED or access.place.guards:
                continue
            rows = list(axes)
            while rows and stride(access, rows[-1].var, facts) == turns(axes[len(rows) :]):
                rows.pop()
            fits = turns(axes) * access.buffer.dtype.bytes <= plan.machine.caches.l2 // 2
            if turns(repeats) >= _LEAST_PANEL_USES and turns(rows) >= _LEAST_ROWS and fits:
                loads.append((loops[-1], access.node))
        found += [(loop, load) for loop, load in loads if len(loads) == 1 and isinstance(load, Load)]
    return found
