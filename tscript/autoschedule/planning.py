"""The planners, in their order."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tscript.analysis.effects import Effects
from tscript.arith import solver
from tscript.autoschedule.plan import Declined, Plan
from tscript.autoschedule.planners.borders import cut_borders
from tscript.autoschedule.planners.dependences import (
    copy_sums,
    cut_pivots,
    follow_wavefronts,
    tile_in_time,
    turn_substitutions,
)
from tscript.autoschedule.planners.fusion import merge_neighbours, separate_contractions
from tscript.autoschedule.planners.inlining import inline_temporaries
from tscript.autoschedule.planners.invariants import (
    carry_recurrences,
    hoist_invariants,
    hoist_loads,
    peel_first_turns,
    promote_sums,
)
from tscript.autoschedule.planners.jams import jam_scheduled
from tscript.autoschedule.planners.lags import strip_lags
from tscript.autoschedule.planners.reductions import order_terms, restore_triangles, sink_reductions
from tscript.autoschedule.planners.rows import join_rows, split_divided, write_out_stages
from tscript.autoschedule.planners.tables import pack_scheduled, tabulate
from tscript.autoschedule.planners.threads import plan_threads
from tscript.autoschedule.planners.unrolling import unroll_long, unroll_short
from tscript.autoschedule.planners.vectors import plan_vectors
from tscript.machine import Machine
from tscript.nodes import PrimFunc
from tscript.schedule.primitives.clean_up import clean_up
from tscript.schedule.state import Step

_EFFORT = 0.2  # the share of the prover's usual budget that planners get; harder questions are seldom answered


def tidy(plan: Plan) -> None:
    def changing() -> None:
        before = plan.func
        clean_up(plan.sch)
        if plan.func.body == before.body:
            raise Declined

    if plan.tidied is not plan.func:
        plan.tries(changing)
        plan.tidied = plan.func


PLANNERS: tuple[Callable[[Plan], None], ...] = (
    # Normalise each nest: independent loops outside, around sums that are kept in variables.
    write_out_stages,
    restore_triangles,
    sink_reductions,
    hoist_invariants,
    inline_temporaries,
    merge_neighbours,
    tidy,
    copy_sums,
    promote_sums,
    tidy,
    order_terms,
    separate_contractions,
    promote_sums,
    split_divided,
    tabulate,
    # Find independent loops in the nests that have none.
    cut_pivots,
    turn_substitutions,
    tile_in_time,
    follow_wavefronts,
    strip_lags,
    # Plan vectors before threads, since a tile decides what a task is.
    cut_borders,
    join_rows,
    plan_vectors,
    plan_threads,
    unroll_short,
    hoist_loads,
    carry_recurrences,
    # Improve the code around the loops that an author has scheduled.
    pack_scheduled,
    jam_scheduled,
    peel_first_turns,
    # Last, since it only marks loops for the C compiler.
    unroll_long,
)


class Planned(NamedTuple):
    plan: Plan
    steps: list[tuple[str, Step]]  # each with the name of its planner


def planned(func: PrimFunc, effects: Effects, machine: Machine, *, exact: bool) -> Planned:
    plan, steps = Plan(func, effects, machine, exact=exact), list[tuple[str, Step]]()
    for planner in PLANNERS:
        with solver.limited(_EFFORT):
            planner(plan)
        steps += [(planner.__name__, step) for step in plan.sch.steps[len(steps) :]]
    return Planned(plan, steps)
