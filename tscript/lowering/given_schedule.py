"""A trace that a build is given: its steps for the script, and its plan for the lowered module."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tscript.core.options import Options
from tscript.lowering.context import Context
from tscript.lowering.pipeline import ModulePass, UserPass, run_pipeline
from tscript.lowering.schedule.schedule import plan_of
from tscript.nodes import IRModule
from tscript.schedule.schedule import Schedule
from tscript.schedule.state import Step
from tscript.schedule.steps import PRIMITIVES
from tscript.schedule.trace import Trace

PLAN = "plan"  # the name of the pass that takes the steps from `begin_plan` on
PLAN_AFTER = "widen_counters"


def with_steps(trace: Trace, module: IRModule) -> IRModule:
    trace.apply_to_schedule(sch := Schedule(module))
    return sch.mod


def after_each_step(trace: Trace, module: IRModule) -> Iterator[tuple[str, IRModule]]:
    """The line of each step, with the module after it."""
    sch = Schedule(module)
    for line, _ in zip(trace.as_python(), trace.applying(sch), strict=True):
        yield line, sch.mod


def plan_pass(plan: Trace) -> ModulePass:
    def run(module: IRModule) -> IRModule:
        return with_steps(plan, module)

    run.__name__ = PLAN
    return ModulePass(run, PLAN_AFTER)


def own_plan(module: IRModule, options: Options, passes: Sequence[UserPass]) -> Trace:
    """The optimiser's steps for every function, as a trace for `plan_pass`."""
    context = Context(module := run_pipeline(module, options, PLAN_AFTER, passes), options)
    steps = [Step(PRIMITIVES["begin_plan"], {}, None, None, None)]
    for name, func in module.prim_funcs.items():
        if (found := plan_of(func, context)) and found.steps:
            steps += [Step(PRIMITIVES["work_on"], {"func_name": name}, None, None, None), *found.plan.sch.steps]
    return Trace.of(steps)
