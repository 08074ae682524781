"""A trace that a build is given: its steps for the script, and its plan for the lowered module."""

from __future__ import annotations

from collections.abc import Iterator

from tscript.lowering.pipeline import ModulePass
from tscript.nodes import IRModule
from tscript.schedule.schedule import Schedule
from tscript.schedule.trace import Trace

PLAN = "plan"  # the name of the pass that takes the steps from `begin_plan` on
PLAN_AFTER = "place_allocations"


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
