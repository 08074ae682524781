"""Finds vectors in a loop whose iterations depend only on distant ones, as in an echo or a knapsack."""

from __future__ import annotations

from tscript.analysis.layouts import unchecked
from tscript.analysis.nests import has_loops, mentions
from tscript.arith.polynomials import Polynomial
from tscript.autoschedule.plan import Declined, Plan, is_parallel, size_of
from tscript.core.dtypes import INT64
from tscript.nodes import For, build
from tscript.schedule.primitives.hoist import hoist
from tscript.schedule.primitives.tile import tile
from tscript.schedule.primitives.version import version
from tscript.schedule.sites import Site
from tscript.transforms.widen import lanes_for

_MAX_COPIED_NODES = 300
_FEWEST_LANES = 4
_MOST_LAGS = 3


def strip_lags(plan: Plan) -> None:
    for site in plan.inner_loops_first():
        loop = site.stmt
        if has_loops(loop.body) or is_parallel(loop) or size_of(loop) > _MAX_COPIED_NODES or not plan.is_movable(site):
            continue
        if len(site.carried) == 1 and (lags := _lags(site)):
            plan.tries(_strip, plan, loop, lags)


def _lags(site: Site[For]) -> list[Polynomial]:
    """The distances, in iterations, from the dependent buffer's store to its other accesses. Empty if they vary."""
    facts, var = site.facts, site.stmt.var
    accesses = site.scope.inside.by_memory.get(site.carried[0].first.memory, [])
    store = next((each for each in accesses if each.writes and each.indices), None)
    if store is None or any(each.buffer is not store.buffer for each in accesses):
        return []
    moving = facts.form(unchecked(store.indices[-1]))
    if moving.split(facts.atom(var))[0].value not in (1, -1) or mentions(store.indices[:-1], var):
        return []
    gaps = (facts.form(unchecked(each.indices[-1])) - moving for each in accesses)
    lags = list({gap.key: gap for gap in gaps if gap.value != 0}.values())
    is_near = any(lag.value is not None and abs(lag.value) < _FEWEST_LANES for lag in lags)
    return [] if is_near or len(lags) > _MOST_LAGS or any(var in lag.variables for lag in lags) else lags


def _strip(plan: Plan, loop: For, lags: list[Polynomial]) -> None:
    site = plan.site(loop)
    if not all(lag.is_stable for lag in lags):
        hoist(plan.sch, loop)
        site = plan.site(loop)
        if not site.carried or not (lags := _lags(site)) or not all(lag.is_stable for lag in lags):
            raise Declined
    lanes = lanes_for(site.stmt, site.facts, plan.machine.vector_bits)
    while any(lag.value is not None and abs(lag.value) < lanes for lag in lags):
        lanes //= 2
    if unknown := [lag.expr(INT64) for lag in lags if lag.value is None]:
        is_far = build.all_of(build.any_of((lag >= lanes, lag <= -lanes)) for lag in unknown)
        version(plan.sch, loop, is_far)
    _, strip = tile(plan.sch, loop, lanes)
    if not plan.is_independent(plan.site(strip)):
        raise Declined
