"""`cut`, `loop_partition` and `peel`: a loop as several, over parts of its range."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.nodes import Block, Body, Expr, For, If, Node, Scope, Stmt, build
from tscript.nodes.traversal import rewrite_statements
from tscript.schedule.counting import count_of, counter_value, require_unit_step, safely, settled
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import Value, integer_before
from tscript.schedule.handles import Loop, LoopHandle, labelled
from tscript.schedule.legality import require_no_break
from tscript.schedule.primitives.split import Factor, known_factors
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import refresh

_MOST_PEELED = 256


@primitive()
def cut(sch: State, loop: Loop, points: Sequence[Value]) -> list[LoopHandle]:
    """Start a new loop at each of these values of the counter, and simplify each for its range.

    for i in range(8):                       for i in range(1): B[i] = 0
        B[i] = A[i - 1] if i > 0 else 0      for i in range(1, 8): B[i] = A[i - 1]
    """
    site = sch.loop(loop)
    values = [integer_before(point, site) for point in points]
    bindings, old = settled(site.stmt, site.facts)
    loops = _pieces(old, values)
    sch.commit(site.replaced(*site.simplified((*bindings, *loops), keeping=loops, thoroughly=True)))
    return list(map(sch.loop_handle, loops))


def _pieces(loop: For, points: Sequence[Expr]) -> list[For]:
    """Loops that together cover the range once, wherever the points lie."""
    require_no_break(loop)
    require_unit_step(loop)
    start, stop = (build.cast(end, INT64) for end in (loop.start, loop.stop))
    rising = accumulate((build.cast(p, INT64) for p in points), lambda a, b: build.apply(ops.MAX, a, b), initial=start)
    inner = [build.cast(build.apply(ops.MIN, point, stop), loop.var.dtype) for point in list(rising)[1:]]
    return [refresh(loop.replace(start=a, stop=b)) for a, b in pairwise((loop.start, *inner, loop.stop))]


@primitive("LoopPartition", "loop *factors", "preserve_unit_iters")
def loop_partition(
    sch: State, loop: Loop, factors: Sequence[Factor], preserve_unit_iters: bool = True
) -> list[LoopHandle]:
    """Make loops of these lengths, one after another. One that is None, or else one more, takes the rest.

    for i in range(8):           for i0 in range(3): B[i0] = 0
        B[i] = 0                 for i1 in range(3, 8): B[i1] = 0

    The copies of a block `B` are named `B_i0`, `B_i1` and so on.
    """
    site = sch.loop(loop)
    facts = site.facts
    bindings, old = settled(site.stmt, facts)
    lengths, count = known_factors(factors, old), count_of(old, facts)
    total = sum(filter(None, lengths))
    if count.value is not None and total + (None in lengths) > count.value:
        raise refusal(f"the lengths add up to {total}, and the loop has only {count.value} iterations", old)
    lengths += [None] * (None not in lengths and total != count.value)
    ends = list(accumulate((count - total if each is None else count * 0 + each) for each in lengths))[:-1]
    pieces = _pieces(old, [safely(facts, facts.exact(old.start) + end, old) for end in ends])
    loops = [_named(piece, f"{old.var.name}{number}") for number, piece in enumerate(pieces)]
    loops = [each.replace(start=facts.canonical(each.start), stop=facts.canonical(each.stop)) for each in loops]
    sch.commit(site.replaced(*bindings, *loops))
    return list(map(sch.loop_handle, loops))


def _named(loop: For, name: str) -> For:
    def rule(stmt: Node) -> Node | None:
        return labelled(stmt.replace(name=f"{stmt.name}_{name}")) if isinstance(stmt, Block) else None

    counter = loop.var.replace(name=name)
    return loop.replace(var=counter, body=refresh(rewrite_statements(loop.body, rule), {loop.var: counter}))


@primitive()
def peel(sch: State, loop: Loop, count: int = 1) -> None:
    """Write out the first `count` iterations, or the last `-count`, and simplify each. The handle keeps the rest.

    for i in range(n):           if 0 < n: B[0] = A[0]
        B[i] = A[i]              for i in range(1, n): B[i] = A[i]
    """
    site = sch.loop(loop)
    if not 0 < abs(count) <= _MOST_PEELED:
        raise refusal(f"it peels from 1 to {_MOST_PEELED} iterations, not {count}", site.stmt)
    require_no_break(site.stmt, nor_continue=True)
    require_unit_step(site.stmt)
    facts = site.facts
    bindings, old = settled(site.stmt, facts)
    total = count_of(old, facts).expr(INT64)

    def iteration(n: int) -> Stmt:
        number = build.const(n, INT64) if count > 0 else total - (n + 1)
        return If(total > n, (Scope(refresh(old.body, {old.var: counter_value(old, number)})),), span=old.span)

    taken = build.apply(ops.MIN, build.apply(ops.MAX, total, 0), abs(count))
    written = tuple(map(iteration, range(abs(count))))
    body: Body
    if count > 0:
        body = (*written, rest := old.replace(start=counter_value(old, taken)))
    else:
        body = (rest := old.replace(stop=build.cast(old.stop - taken, old.var.dtype)), *written[::-1])
    is_over = facts.is_nonnegative(facts.exact(total) * -1 + abs(count))
    sch.commit(site.replaced(*site.simplified((*bindings, *body), keeping=[] if is_over else [rest])))
