"""Shares independent loops between threads, where there is enough work to pay for waking them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tscript import ops
from tscript.analysis.nests import has_loops, nested, work
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import range_of
from tscript.core.dtypes import INT64
from tscript.lowering.schedule.eligibility import LoopContext
from tscript.nodes import Body, Expr, For, Let, LoopKind, Stmt, Var, build
from tscript.transforms.loops import ceiling, constant_count, counted
from tscript.transforms.substitute import defined_variables, refresh

ENOUGH_TASKS = 16
_BLOCK = 256  # iterations of an innermost loop: whole vectors and cache lines, whatever the dtype


def threaded(band: Sequence[For], body: Body, as_written: Body, nests: LoopContext) -> Body:
    """The nest of the independent loops `band` around `body`, which does the work of `as_written`."""
    # Finding its counters costs a task some divisions, so an innermost loop is only ever shared in blocks.
    is_innermost = band[-1].kind is LoopKind.VECTORIZED or not has_loops(body)
    outer = _enough_for_threads(band[:-1] if is_innermost else band)
    rest, inner = band[max(len(outer), 1) :], {*defined_variables(as_written), *(loop.var for loop in band)}
    each = work(nested(rest, as_written), nests.facts, inner)

    def iteration(counters: list[Var]) -> Body:
        return refresh(nested(rest, body), {loop.var: counter for loop, counter in zip(outer, counters, strict=True)})

    if outer:
        return in_tasks([loop.stop for loop in outer], each, iteration, band[0], nests) or nested(band, body)
    return _in_blocks(band[0].replace(body=body), each, nests) or nested(band, body)


def _enough_for_threads(loops: Sequence[For]) -> Sequence[For]:
    """The first loops that, taken together, are sure to give every thread something to do."""
    tasks = 1
    for position, loop in enumerate(loops):
        tasks *= constant_count(loop) or 0
        if tasks >= ENOUGH_TASKS:
            return loops[: position + 1]
    return loops


def _in_blocks(loop: For, each: Polynomial, nests: LoopContext) -> Body | None:
    size = min(_BLOCK, nests.context.machine.task_work)

    def block(counters: list[Var]) -> Iterable[Stmt]:
        first = counters[0] * size
        count = build.apply(ops.MIN, loop.stop - first, size)
        yield counted(loop.var.name, count, lambda lane: refresh(loop.body, {loop.var: first + lane}), loop.kind)

    return in_tasks([ceiling(loop.stop, size)], each * size, block, loop, nests)


def in_tasks(
    counts: Sequence[Expr],
    each: Polynomial,
    body: Callable[[list[Var]], Iterable[Stmt]],
    origin: For,
    nests: LoopContext,
) -> Body | None:
    """One parallel loop over every combination of `counts`, each of which costs `each`. None if that cannot pay."""
    facts, name, task_work = nests.facts, origin.var.name, nests.context.machine.task_work
    total = build.product(build.apply(ops.MAX, count, 0) for count in counts)
    if range_of(facts.form(total) * each)[1] < 2 * task_work:
        return None

    def task(number: Expr) -> Iterable[Stmt]:
        return (*(bindings := digits(number, counts, name)), *body([let.var for let in bindings]))

    if each.value is not None and facts.form(total).value is not None:
        nests.say(origin, f"shared the loop over `{name}` between threads")
        return nests.made([counted(name, facts.canonical(total), task, LoopKind.PARALLEL).replace(span=origin.span)])
    nests.say(origin, f"shared the loop over `{name}` between threads, where the sizes give them enough work")
    grain = Var("grain", INT64)
    size = build.apply(ops.MAX, build.apply(ops.FLOORDIV, task_work, build.apply(ops.MAX, each.expr(INT64), 1)), 1)

    def group(number: Var) -> Iterable[Stmt]:
        count = build.apply(ops.MIN, total - number * grain, grain)
        yield counted(name, count, lambda offset: task(number * grain + offset))

    return nests.made(
        [Let(size, grain), counted("task", ceiling(total, grain), group, LoopKind.PARALLEL).replace(span=origin.span)]
    )


def digits(number: Expr, counts: Sequence[Expr], name: str) -> list[Let]:
    """The counters of nested loops in their iteration `number`."""
    found = []
    for position in reversed(range(len(counts))):
        count = build.apply(ops.MAX, counts[position], build.const(1, INT64))
        found.append(Let(number % count if position else number, Var(name, INT64)))
        number = number // count
    return found[::-1]
