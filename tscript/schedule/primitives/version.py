"""`version`."""

from __future__ import annotations

from tscript.core.dtypes import BOOL
from tscript.nodes import If
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import Value, expression, require_known_before
from tscript.schedule.handles import Loop, LoopHandle, with_new_labels
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import refresh


@primitive()
def version(sch: State, loop: Loop, condition: Value) -> list[LoopHandle]:
    """Give a loop one copy for where a condition holds, and one for where it does not. Later steps know which.

        for i in range(8):           if d >= 8:
            A[i] = A[i + d]              for i in range(8): A[i] = A[i + d]     # which may now be parallel
                                     else:
                                         for i in range(8): A[i] = A[i + d]

    Handles stay with the first copy.
    """
    site = sch.loop(loop)
    test = expression(condition, site)
    require_known_before(test, site)
    if test.dtype is not BOOL:
        raise refusal(f"`{test.script()}` is not a condition", site.stmt)
    copy = with_new_labels(refresh(site.stmt))
    sch.commit(site.replaced(If(test, (site.stmt,), (copy,), span=site.stmt.span)))
    for arm in site.stmt, copy:
        place = sch.loop(arm)
        sch.commit(place.replaced(*place.simplified([arm])))
    return [sch.loop_handle(site.stmt), sch.loop_handle(copy)]
