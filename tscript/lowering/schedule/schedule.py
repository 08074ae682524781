"""Takes the optimiser's steps, unless a build has been given a plan of its own."""

from __future__ import annotations

from tscript.autoschedule.explain import explained
from tscript.autoschedule.planning import Planned, planned
from tscript.lowering.check.normalize_loops import normalize_loops
from tscript.lowering.context import Context
from tscript.nodes import PrimFunc
from tscript.schedule.primitives.begin_plan import PLANNED
from tscript.transforms.simplify import simplify


def schedule(func: PrimFunc, context: Context) -> PrimFunc:
    if found := plan_of(func, context):
        for loop, *words in explained(found) if context.is_explaining else ():
            context.explain(loop, *words)
        if not found.steps:
            return func
        func = found.plan.func
    elif not func.attrs.get(PLANNED):
        return func
    # Steps may leave loops that start anywhere, and later passes take only those that count from 0.
    return simplify(normalize_loops(func.replace(attrs=func.attrs.without(PLANNED)), context))


def plan_of(func: PrimFunc, context: Context) -> Planned | None:
    if func.attrs.get(PLANNED) or not context.optimizes(func):
        return None
    return planned(func, context.effects, context.machine, exact=context.options.exact)
