"""`forward`."""

from __future__ import annotations

from itertools import takewhile

from tscript.analysis.dependences import Order
from tscript.nodes import Expr, Let, Var
from tscript.nodes.folding import can_drop
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_seen
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive()
def forward(sch: State, loop: Loop) -> None:
    """Compute the values that a loop's body starts by naming where they are used, which makes a nest perfect.

    for k in range(8):                       for k, j in T.grid(8, 8):
        a = A[k]                                 C[j] += A[k] * B[k, j]
        for j in range(8):
            C[j] += a * B[k, j]
    """
    site = sch.loop(loop)
    lets = [stmt for stmt in takewhile(lambda stmt: isinstance(stmt, Let), site.stmt.body) if isinstance(stmt, Let)]
    if not lets:
        raise refusal(f"the body of the loop over `{site.stmt.var.name}` starts with no binding", site.stmt)
    scope, rest = site.scope, site.stmt.body[len(lets) :]
    require_seen(site, scope.inside)
    values: dict[Var, Expr] = {}
    for let in lets:
        if not can_drop(let.value) or not let.var.dtype.is_number:
            raise refusal(f"`{let.var.name}` may fail or is no number, so it must be computed where it is", let)
        values[let.var] = substitute(let.value, values)
    if found := scope.between(scope.inside.made_by(*lets), scope.inside.made_by(*rest), [{site.stmt.var: Order.SAME}]):
        raise conflict(found, f"`{found.first.buffer.name}` may change before the value is used")
    sch.commit(site.replaced(site.stmt.replace(body=substitute(rest, values))))
