"""Unrolls the innermost loops whose own increments and jumps take a share of their time."""

from __future__ import annotations

from tscript.analysis.control import leaves_early
from tscript.analysis.nests import has_loops, mentions
from tscript.autoschedule.estimates import span_of, typical_count
from tscript.autoschedule.plan import STRAIGHT, Plan, is_parallel, loops_in, size_of
from tscript.nodes import UNROLL_BY, Assign, Buffer, Call, For, FuncCall, Let, Local, LoopKind, Store
from tscript.nodes.traversal import statements, walk
from tscript.schedule.primitives.annotate import annotate
from tscript.schedule.primitives.kinds import unroll

_FEW = 4  # iterations
_MAX_UNROLLED_NODES = 200
_MAX_QUICK_NODES = 48
_LONG = 48  # iterations
_FEW_REGISTERS = 16  # with more, a tile is so large that the jump after it does not matter


def unroll_short(plan: Plan) -> None:
    """Unroll innermost scalar loops of a few iterations, such as those over the components of a point."""
    for site in plan.inner_loops_first():
        loop = site.stmt
        is_scalar = all(each.kind not in STRAIGHT for each in (*site.loops, loop)) and not is_parallel(loop)
        is_short = 0 < (span_of(loop, site.facts).value or 0) <= _FEW and size_of(loop) <= _MAX_UNROLLED_NODES
        if site.loops and is_scalar and is_short and not has_loops(loop.body) and not leaves_early(loop.body):
            plan.tries(unroll, plan.sch, loop)


def unroll_long(plan: Plan) -> None:
    """Have the C compiler take several iterations at a time in the long loops whose iterations are quick."""
    has_small_tiles = plan.machine.vector_registers <= _FEW_REGISTERS
    for loop in list(loops_in(plan.func)):
        if loop.kind is not LoopKind.SERIAL or plan.is_forbidden(loop) or UNROLL_BY in loop.annotations.keys:
            continue
        is_tile = has_small_tiles and _sums_into_tile(loop)
        if is_tile or (plan.is_open(loop) and _is_quick(loop)):
            site = plan.site(loop)
            has_vectors = any(each.kind is LoopKind.VECTORIZED for each in (*site.loops, *loops_in(loop)))
            if has_vectors is is_tile and typical_count(loop, site.facts) >= _LONG and not plan.is_in_order(site):
                annotate(plan.sch, loop, UNROLL_BY, _FEW)


def _is_quick(loop: For) -> bool:
    """Whether its body is a few plain operations, with no branch."""
    is_straight = all(isinstance(stmt, Let | Local | Assign | Store) for stmt in loop.body)
    nodes = walk(loop.body, lambda node: not isinstance(node, Buffer))
    slow = (n for n in nodes if isinstance(n, FuncCall) or (isinstance(n, Call) and (n.op.ulps or n.op.divides)))
    return is_straight and size_of(loop) <= _MAX_QUICK_NODES and next(slow, None) is None


def _sums_into_tile(loop: For) -> bool:
    """Whether the loop only runs unrolled rows, which store to the same places in each of its iterations."""
    rows = loop.body[0] if len(loop.body) == 1 else None
    if not isinstance(rows, For) or rows.kind is not LoopKind.UNROLL:
        return False
    stores = [stmt for stmt in statements(rows) if isinstance(stmt, Store)]
    is_straight = all(each.kind in STRAIGHT for each in loops_in(rows)) and size_of(loop) <= _MAX_UNROLLED_NODES
    return is_straight and bool(stores) and not any(mentions(each.indices, loop.var) for each in stores)
