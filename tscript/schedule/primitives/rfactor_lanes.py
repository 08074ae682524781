"""`rfactor_lanes`."""

from __future__ import annotations

from tscript.nodes import For, LoopKind, Var
from tscript.schedule.errors import conflict
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.widen.accumulations import is_regroupable


@primitive()
def rfactor_lanes(sch: State, loop: Loop) -> None:
    """Vectorize a loop that only accumulates into variables, or searches for an extreme. Each lane gets a copy of them.

        for k in range(n):           for k in T.vectorized(n):
            total += A[k]                total += A[k]

    This regroups the terms, as `rfactor` does. An exact build runs such a loop over floats in order.
    """
    site = sch.loop(loop)
    require_no_break(site.stmt)
    require_seen(site, site.scope.inside)
    for found in site.carried:
        if not _is_own_to_a_lane(site, found.first.memory):
            raise conflict(found, f"`{found.first.buffer.name}` is not a variable that the loop only accumulates into")
    sch.commit(site.replaced(site.stmt.replace(kind=LoopKind.VECTORIZED, thread=None)))


def only_accumulates(site: Site[For]) -> bool:
    return all(_is_own_to_a_lane(site, found.first.memory) for found in site.carried)


def _is_own_to_a_lane(site: Site[For], memory: object) -> bool:
    return isinstance(memory, Var) and memory in site.scope.inside.by_variable and is_regroupable(memory, site.stmt)
