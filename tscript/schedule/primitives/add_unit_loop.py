"""`add_unit_loop`."""

from __future__ import annotations

from tscript.analysis.control import jumps
from tscript.nodes import IntImm
from tscript.schedule.errors import refusal
from tscript.schedule.handles import BlockOrName, Loop, LoopHandle
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import counted


@primitive("AddUnitLoop", "block_or_loop")
def add_unit_loop(sch: State, block_or_loop: Loop | BlockOrName) -> LoopHandle:
    """Put a loop of one iteration around a block or a loop.

    B[0] = A[0]          for u in range(1):
                             B[0] = A[0]
    """
    site = sch.either(block_or_loop)
    for jump in jumps((site.stmt,)):
        raise refusal("this would then belong to the new loop", jump)
    sch.commit(site.replaced(made := counted("u", IntImm(1), lambda _: (site.stmt,)).replace(span=site.stmt.span)))
    return sch.loop_handle(made)
