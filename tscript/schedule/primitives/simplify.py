"""`simplify`."""

from __future__ import annotations

from tscript.schedule.handles import Loop
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive()
def simplify(sch: State, loop: Loop) -> None:
    """Simplify what a loop computes, by the ranges of the counters and the conditions around it. No loop is removed.

    for i in range(4):           for i in range(4):
        B[i % 8] = A[i // 8]         B[i] = A[0]
    """
    site = sch.loop(loop)
    sch.commit(site.replaced(*site.simplified([site.stmt])))
