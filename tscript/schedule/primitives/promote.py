"""`promote`."""

from __future__ import annotations

from tscript.nodes import LoopKind
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_seen
from tscript.schedule.registers import in_variables
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive()
def promote(sch: State, loop: Loop) -> None:
    """Keep in a variable each element that a serial loop writes again and again.

    for k in range(8):           s_acc = s[i]
        s[i] += A[i, k]          for k in range(8): s_acc += A[i, k]
                                 s[i] = s_acc
    """
    site = sch.loop(loop)
    require_seen(site, site.scope.inside)
    body = in_variables(site) if site.stmt.kind in (LoopKind.SERIAL, LoopKind.UNROLL) else None
    if body is None:
        raise refusal(
            f"no element stays in place, and apart from the others, as `{site.stmt.var.name}` runs", site.stmt
        )
    sch.commit(site.replaced(*body))
