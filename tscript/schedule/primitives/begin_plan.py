"""`begin_plan`."""

from __future__ import annotations

from tscript.schedule.finishing import finished
from tscript.schedule.state import State
from tscript.schedule.steps import primitive

PLANNED = "tscript.planned"  # the attribute of a function that the optimiser leaves alone


@primitive()
def begin_plan(sch: State) -> None:
    """Mark where the steps for lowered IR begin. They take the optimiser's place, for every function of the module.

    Given to a build, a trace is applied to the script up to here, and from here on just before the pass `schedule`.
    """
    for func in sch.functions.values():
        sch.commit(finished(func, sch.effects).with_attr(PLANNED, True))
