"""`tile`."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.nodes import NO_ATTRIBUTES, For, IntImm, Let, LoopKind, Var, build
from tscript.nodes.traversal import walk
from tscript.schedule.counting import count_of, counter_value, groups, settled
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import Value, integer_before
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute

_MAX_REPEATED = 5  # nodes; a longer size gets a name


@primitive()
def tile(sch: State, loop: Loop, size: Value) -> list[LoopHandle]:
    """Split a loop in two with no condition: the last tile is shorter. The size may be an expression.

        for i in range(n):           for i_tile in range((n + 3) // 4):
            B[i] = A[i]                  for i in range(T.min(n - i_tile * 4, 4)):
                                             B[i_tile * 4 + i] = A[i_tile * 4 + i]

    A parallel loop gives parallel tiles, and any other kind goes to the inner loop.
    """
    site = sch.loop(loop)
    require_no_break(site.stmt)
    facts, width = site.facts, build.cast(integer_before(size, site), INT64)
    bindings, old = settled(site.stmt, facts)
    if not facts.is_nonnegative(facts.exact(width) - 1):
        raise refusal("the size of a tile must be sure to be positive", old, "write it as T.max(..., 1)")
    if len(list(walk(width))) > _MAX_REPEATED:
        bindings.append(Let(width, width := Var(f"{old.var.name}_size", INT64), span=old.span))
        facts.bind_own(bindings[-1])
    count, constant, zero = count_of(old, facts), facts.exact(width).value, IntImm(0, INT64)
    tiles = groups(count, constant or width, facts).expr(INT64)
    outer = For(zero, tiles, None, Var(f"{old.var.name}_tile", INT64), (), span=old.span)
    if constant and any(scale % constant for scale in (count.constant, *count.terms.values())):
        length = build.apply(ops.MIN, count.expr(INT64) - outer.var * width, width)
    else:
        length = width
    counter = Var(old.var.name, INT64)
    body = substitute(old.body, {old.var: counter_value(old, outer.var * width + counter)})
    inner = old.replace(start=zero, stop=length, step=None, var=counter, body=body)
    if not constant:  # proofs about the body stay simple if it sees no product of unknowns
        first = outer.var * width
        body = substitute(old.body, {old.var: counter_value(old, counter)})
        inner = inner.replace(
            start=first, stop=first + build.apply(ops.MIN, count.expr(INT64) - first, width), body=body
        )
    if old.kind in (LoopKind.PARALLEL, LoopKind.THREAD_BINDING):
        outer = outer.replace(kind=old.kind, thread=old.thread, annotations=old.annotations)
        inner = inner.replace(kind=LoopKind.SERIAL, thread=None, annotations=NO_ATTRIBUTES)
    sch.commit(site.replaced(*bindings, outer.replace(body=(inner,))))
    return [sch.loop_handle(outer), sch.loop_handle(inner)]
