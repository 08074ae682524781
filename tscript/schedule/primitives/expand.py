"""`expand`."""

from __future__ import annotations

from tscript.nodes import AllocBuffer, Let, Local
from tscript.schedule.counting import settled
from tscript.schedule.errors import refusal
from tscript.schedule.fission import expanded, slot_of, slots
from tscript.schedule.handles import Loop
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive()
def expand(sch: State, loop: Loop, name: str) -> None:
    """Make a buffer, with an element for each iteration, of a variable or a buffer that a loop's body declares.

    for i in range(8):           t = T.alloc_buffer((8,))
        t = A[i] * 2             for i in range(8):
        B[i] = t + 1                 t[i] = A[i] * 2
                                     B[i] = t[i] + 1
    """
    site = sch.loop(loop)
    declarations = [stmt for stmt in site.stmt.body if isinstance(stmt, Let | Local | AllocBuffer)]
    chosen = [
        stmt for stmt in declarations if (stmt.buffer if isinstance(stmt, AllocBuffer) else stmt.var).name == name
    ]
    if not chosen:
        raise refusal(f"the body of the loop over `{site.stmt.var.name}` does not declare `{name}`", site.stmt)
    bindings, old = settled(site.stmt, site.facts)
    allocations, parts = expanded(old, old.body, chosen, slots(old, site.facts), slot_of(old))
    sch.commit(site.replaced(*bindings, *allocations, old.replace(body=tuple(s for part in parts for s in part))))
