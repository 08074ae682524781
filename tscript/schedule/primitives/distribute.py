"""`distribute`."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.analysis.dependences import Dependence, Order
from tscript.nodes import For
from tscript.schedule.counting import settled
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.fission import separated, slot_of, slots
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import CONCURRENT, commit_keeping_kinds, require_no_break, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive()
def distribute(sch: State, loop: Loop, before: Sequence[int] | None = None, keep: int = 0) -> list[LoopHandle]:
    """Give the parts of a loop's body a loop each. A variable that several of them use becomes a buffer.

        for i in range(n):           for i in range(n):
            B[i] = 0                     B[i] = 0
            C[i] = B[i]              for i in range(n):
                                         C[i] = B[i]

    A part starts at each position in `before`, or by default at each statement. The old handle stays with part `keep`.
    """
    site = sch.loop(loop)
    body = site.stmt.body
    cuts = list(range(1, len(body))) if before is None else sorted(set(before))
    if not cuts or not 0 < cuts[0] <= cuts[-1] < len(body) or not 0 <= keep <= len(cuts):
        raise refusal(f"the body has {len(body)} statement(s), so it cannot be parted before {cuts}", site.stmt)
    require_no_break(site.stmt, nor_continue=True)
    require_seen(site, site.scope.inside)
    for cut in cuts:
        if found := backward_dependence(site, cut):
            raise conflict(found, f"two loops could reverse two accesses of `{found.first.buffer.name}`")
    bindings, old = settled(site.stmt, site.facts)
    allocations, parts = separated(old, body, cuts, site.facts, slots(old, site.facts), slot_of(old))
    loops = [old.replace(body=part) for part in parts]
    loops = [each if n == keep else substitute(each, {old.var: old.var.replace()}) for n, each in enumerate(loops)]
    func = site.replaced(*bindings, *allocations, *loops)
    if old.kind in CONCURRENT:
        commit_keeping_kinds(sch, func)
    else:
        sch.commit(func)
    return list(map(sch.loop_handle, loops))


def backward_dependence(site: Site[For], cut: int) -> Dependence | None:
    """A dependence from the statements after a cut to those before it, in a later iteration."""
    inside, body = site.scope.inside, site.stmt.body
    return site.scope.between(inside.made_by(*body[cut:]), inside.made_by(*body[:cut]), [{site.stmt.var: Order.LATER}])
