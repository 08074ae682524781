"""`clean_up`."""

from __future__ import annotations

from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.allocations import with_placed_allocations
from tscript.transforms.forwarding import with_values_forwarded
from tscript.transforms.scalars import with_scalars_promoted
from tscript.transforms.simplify import simplify


@primitive()
def clean_up(sch: State) -> None:
    """Simplify a function that has no blocks, shrink its temporaries, and make variables of those of one element.

    t = T.alloc_buffer((8,))                 for i in range(8):
    for i in range(8):                           t = A[i] * 2
        t[i] = A[i] * 2                          B[i] = t + 1
        B[i] = t[i] + 1
    """
    sch.commit(with_values_forwarded(with_scalars_promoted(with_placed_allocations(simplify(sch.function())))))
