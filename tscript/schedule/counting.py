"""The arithmetic of loop bounds. It is right for every count: zero, negative, and at the limits of its type."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial, contains
from tscript.arith.ranges import range_of
from tscript.core.dtypes import INT64, DType
from tscript.nodes import Body, Expr, For, If, IntImm, Let, Stmt, Var, build
from tscript.ops.records import Op
from tscript.schedule.errors import refusal


def fits(facts: Analyzer, form: Polynomial, dtype: DType = INT64) -> bool:
    least, most = dtype.limits
    rooms = form - least, form * -1 + most
    return contains(dtype.limits, range_of(form)) or all(facts.is_nonnegative(room, thoroughly=True) for room in rooms)


def safely(facts: Analyzer, form: Polynomial, loop: For, dtype: DType = INT64) -> Expr:
    if not fits(facts, form, dtype):
        raise refusal(f"the new bounds of the loop over `{loop.var.name}` might not fit {dtype}", loop)
    return form.expr(dtype)


def settled(loop: For, facts: Analyzer) -> tuple[list[Stmt], For]:
    """The loop with bounds that may be evaluated again, after the bindings that evaluate them once."""
    bindings: list[Stmt] = []
    for field in "start", "stop":
        if not facts.form(bound := getattr(loop, field)).is_stable:
            bindings.append(Let(bound, var := Var(f"{loop.var.name}_{field}", bound.dtype), span=loop.span))
            facts.bind(var, bound)
            loop = loop.replace(**{field: var})
    return bindings, loop


def step_of(loop: For) -> int:
    step = IntImm(1) if loop.step is None else loop.step
    if not isinstance(step, IntImm) or not step.value:
        raise refusal(f"the step of the loop over `{loop.var.name}` is not a constant", loop)
    return step.value


def require_unit_step(loop: For) -> None:
    if step_of(loop) != 1:
        raise refusal(f"the loop over `{loop.var.name}` must count up by 1", loop, "`split(loop, [None, 1])` makes it")


def count_of(loop: For, facts: Analyzer) -> Polynomial:
    """How many iterations a settled loop has. It may be negative for none."""
    step = step_of(loop)
    distance = (facts.exact(loop.stop) - facts.exact(loop.start)) * (1 if step > 0 else -1)
    if not fits(facts, distance):
        # Past 2**63 iterations a loop would never end, so only the side of no iterations needs the clamp.
        first, last = (loop.start, loop.stop) if step > 0 else (loop.stop, loop.start)
        gap = build.cast(build.apply(ops.MAX, first, last), INT64) - build.cast(first, INT64)
        distance = facts.exact(gap)
    return groups(distance, abs(step), facts)


def groups(count: Polynomial, size: int | Expr, facts: Analyzer) -> Polynomial:
    """How many groups of a positive size it takes to hold `count`."""
    if isinstance(size, int) and size == 1:
        return count
    if isinstance(size, int) and fits(facts, count + (size - 1)):
        return facts.exact((count + (size - 1)).expr(INT64) // size)
    whole = count.expr(INT64) if fits(facts, count - 1) else build.apply(ops.MAX, count.expr(INT64), 0)
    return facts.exact((whole - 1) // size + 1)


def at_least_zero(count: Polynomial, facts: Analyzer) -> Polynomial:
    return count if facts.is_nonnegative(count) else facts.exact(build.apply(ops.MAX, count.expr(INT64), 0))


def counter_value(loop: For, number: Expr) -> Expr:
    """The value of a loop's variable in the iteration of this number."""
    dtype = number.dtype if number.dtype.kind == "int" and step_of(loop) == 1 else INT64
    return build.cast(build.cast(loop.start, dtype) + build.cast(number, dtype) * step_of(loop), loop.var.dtype)


def extreme(op: Op, values: Iterable[Expr]) -> Expr:
    return reduce(partial(build.apply, op), values)


def if_entered(loop: For, facts: Analyzer, body: Body) -> Body:
    """Statements that run only if a settled loop has an iteration."""
    runs = is_entered(loop, facts)
    return body if isinstance(runs, IntImm) and runs.value else (If(runs, body, span=loop.span),)


def is_entered(loop: For, facts: Analyzer) -> Expr:
    first, last = (loop.start, loop.stop) if step_of(loop) > 0 else (loop.stop, loop.start)
    is_sure = facts.is_nonnegative(facts.exact(last) - facts.exact(first) - 1)
    return build.TRUE if is_sure else build.apply(ops.LT, first, last)


def largest_count(loop: For, facts: Analyzer) -> int:
    return max(range_of(count_of(loop, facts))[1], 0)
