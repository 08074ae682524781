"""`fuse`."""

from __future__ import annotations

from functools import reduce
from itertools import pairwise
from operator import mul

from tscript import ops
from tscript.analysis.nests import mentions
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Expr, For, IntImm, LoopKind, Var, build
from tscript.schedule.bindings import has_stable_bounds, with_tidy_axes
from tscript.schedule.counting import at_least_zero, count_of, counter_value, fits, settled
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive("Fuse", "*loops", "preserve_unit_iters")
def fuse(sch: State, *loops: Loop, preserve_unit_iters: bool = True) -> LoopHandle:
    """Make one loop of several that are each the whole body of the one before. It is parallel if they all are.

    for i, j in T.grid(3, 4):        for i_j_fused in range(12):
        B[i, j] = 0                      B[i_j_fused // 4, i_j_fused % 4] = 0
    """
    if not loops:
        raise refusal("it needs at least one loop")
    site, nest = sch.loop(loops[0]), [sch.loop(each).stmt for each in loops]
    facts = site.facts
    for outer, inner in pairwise(nest):
        if outer.body != (inner,):
            message = f"the loop over `{inner.var.name}` is not the whole body of the loop over `{outer.var.name}`"
            raise refusal(message, inner)
        ends = [end for end in (inner.start, inner.stop) if end is not None]
        if not has_stable_bounds(inner, facts) or mentions(ends, *(each.var for each in nest)):
            raise refusal(f"the bounds of the loop over `{inner.var.name}` may change as the outer loops run", inner)
    require_no_break(nest[-1])
    bindings, nest[0] = settled(nest[0], facts)
    counts = [count_of(each, facts) for each in nest]
    counts = [at_least_zero(count, facts) for count in counts] if nest[1:] else counts
    is_narrow = all(each.var.dtype is INT32 for each in nest)
    dtype = INT32 if is_narrow and all(fits(facts, form, INT32) for form in (*counts, reduce(mul, counts))) else INT64
    counter = Var("_".join(each.var.name for each in nest) + "_fused", dtype)
    values: dict[Var, Expr] = {}
    for position, each in enumerate(nest):
        divisors = [_positive(count.expr(dtype), count.interval()[0]) for count in counts[position:]]
        number: Expr = counter // build.product(divisors[1:], dtype)
        values[each.var] = counter_value(each, number % divisors[0] if position else number)
    kind = LoopKind.PARALLEL if all(each.kind is LoopKind.PARALLEL for each in nest) else LoopKind.SERIAL
    total = build.product((count.expr(dtype) for count in counts), dtype)
    body = substitute(nest[-1].body, values)
    fused = For(IntImm(0, dtype), total, None, counter, body, kind, annotations=nest[0].annotations, span=nest[0].span)
    facts = site.outside()
    facts.bind_all((*bindings, fused))
    sch.commit(site.replaced(*bindings, *with_tidy_axes((fused,), facts, keeps_counters=preserve_unit_iters)))
    return sch.loop_handle(fused)


def _positive(count: Expr, least: int) -> Expr:
    """A count is only divided by while it is positive, which the clamp lets every later pass see."""
    return count if least > 0 else build.apply(ops.MAX, count, 1)
