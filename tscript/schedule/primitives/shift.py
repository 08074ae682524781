"""`shift` and `skew`. They keep the order of the iterations, and so only prepare for `merge` or `reorder`."""

from __future__ import annotations

from tscript.core.dtypes import INT64
from tscript.nodes import Var, build
from tscript.schedule.counting import safely, settled
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import Value, integer_before
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive()
def shift(sch: State, loop: Loop, amount: Value) -> LoopHandle:
    """Add an amount to the range of a loop's counter.

    for i in range(n):           for i in range(1, n + 1):
        B[i] = A[i]                  B[i - 1] = A[i - 1]
    """
    site = sch.loop(loop)
    facts, offset = site.facts, integer_before(amount, site)
    bindings, old = settled(site.stmt, facts)
    start, stop = (safely(facts, facts.exact(end) + facts.exact(offset), old) for end in (old.start, old.stop))
    counter = Var(old.var.name, INT64)
    body = substitute(old.body, {old.var: build.cast(counter - build.cast(offset, INT64), old.var.dtype)})
    step = None if old.step is None else build.cast(old.step, INT64)
    sch.commit(site.replaced(*bindings, made := old.replace(start=start, stop=stop, step=step, var=counter, body=body)))
    return sch.loop_handle(made)


@primitive()
def skew(sch: State, loop: Loop, outer: Loop, factor: int = 1) -> LoopHandle:
    """Shift a loop by a multiple of the counter of a loop around it.

    for i, j in T.grid(n, m):    for i in range(n):
        B[i, j] = 0                  for j in range(i, m + i): B[i, j - i] = 0
    """
    site, around = sch.loop(loop), sch.loop(outer).stmt
    if around not in site.around:
        raise refusal(f"the loop over `{around.var.name}` is not around the loop over `{site.stmt.var.name}`", around)
    return shift(sch, loop, build.cast(around.var, INT64) * factor)
