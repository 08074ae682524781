"""Unrolls the innermost loops whose own increments and jumps take a share of their time."""

from __future__ import annotations

from tscript.analysis.control import leaves_early
from tscript.analysis.nests import has_loops, mentions
from tscript.autoschedule.estimates import span_of, typical_count
from tscript.autoschedule.plan import STRAIGHT, Plan, is_parallel, loops_in, size_of
from tscript.nodes import UNROLL_BY, For, LoopKind, Store
from tscript.nodes.traversal import statements
from tscript.schedule.primitives.annotate import annotate
from tscript.schedule.primitives.kinds import unroll

_FEW = 4  # iterations
_MAX_UNROLLED_NODES = 200
_LONG_SUM = 48  # iterations
_FEW_REGISTERS = 16  # with more, a tile is so large that the jump after it does not matter


def unroll_short(plan: Plan) -> None:
    """Unroll innermost scalar loops of a few iterations, such as those over the components of a point."""
    for site in plan.inner_loops_first():
        loop = site.stmt
        is_scalar = all(each.kind not in STRAIGHT for each in (*site.loops, loop)) and not is_parallel(loop)
        is_short = 0 < (span_of(loop, site.facts).value or 0) <= _FEW and size_of(loop) <= _MAX_UNROLLED_NODES
        if site.loops and is_scalar and is_short and not has_loops(loop.body) and not leaves_early(loop.body):
            plan.tries(unroll, plan.sch, loop)


def unroll_sums(plan: Plan) -> None:
    """Have the C compiler take several terms at a time in a long sum into a register tile, an author's or our own."""
    if plan.machine.vector_registers > _FEW_REGISTERS:
        return
    for loop in [each for each in loops_in(plan.func) if _sums_into_tile(each) and not plan.is_forbidden(each)]:
        site = plan.site(loop)
        has_vectors = any(each.kind is LoopKind.VECTORIZED for each in (*site.loops, *loops_in(loop)))
        if has_vectors and typical_count(loop, site.facts) >= _LONG_SUM:
            annotate(plan.sch, loop, UNROLL_BY, _FEW)


def _sums_into_tile(loop: For) -> bool:
    """Whether the loop only runs unrolled rows, which store to the same places in each of its iterations."""
    rows = loop.body[0] if len(loop.body) == 1 else None
    if loop.kind is not LoopKind.SERIAL or not isinstance(rows, For) or rows.kind is not LoopKind.UNROLL:
        return False
    stores = [stmt for stmt in statements(rows) if isinstance(stmt, Store)]
    is_straight = all(each.kind in STRAIGHT for each in loops_in(rows)) and size_of(loop) <= _MAX_UNROLLED_NODES
    is_summed = bool(stores) and not any(mentions(each.indices, loop.var) for each in stores)
    return is_straight and is_summed and UNROLL_BY not in loop.annotations.keys
