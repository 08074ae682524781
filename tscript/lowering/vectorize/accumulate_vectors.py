"""Keeps in variables the vectors that a loop updates or loads again, now that unrolling has given them fixed places."""

from __future__ import annotations

from tscript.arith import solver
from tscript.autoschedule.plan import Plan, loops_in
from tscript.autoschedule.planners.invariants import hoist_vectors, may_promote, promote_all, reloaded_vectors
from tscript.lowering.context import Context, optimization
from tscript.nodes import PrimFunc

_EFFORT = 0.01  # vectors at fixed places are easy to tell apart, and flat indices of any other kind are hard


@optimization
def accumulate_vectors(func: PrimFunc, context: Context) -> PrimFunc:
    if not any(may_promote(loop) or reloaded_vectors(loop) for loop in loops_in(func)):
        return func
    plan = Plan(func, context.effects, context.machine, exact=context.options.exact)
    with solver.limited(_EFFORT):
        promote_all(plan)
        hoist_vectors(plan)
    return plan.func
