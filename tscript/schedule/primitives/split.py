"""`split`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import mul

from tscript.analysis.nests import nested
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64
from tscript.nodes import For, IntImm, Var, build
from tscript.schedule.bindings import guarded, with_tidy_axes
from tscript.schedule.counting import count_of, counter_value, fits, groups, settled
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute

Factor = int | IntImm | None


@primitive("Split", "loop *factors", "preserve_unit_iters disable_predication")
def split(
    sch: State,
    loop: Loop,
    factors: Sequence[Factor],
    preserve_unit_iters: bool = True,
    disable_predication: bool = False,
) -> list[LoopHandle]:
    """Make a nest of serial loops of one. One factor may be None, and is then worked out.

        for i in range(10):          for i_0, i_1 in T.grid(3, 4):
            B[i] = A[i]                  if i_0 * 4 + i_1 < 10:
                                             B[i_0 * 4 + i_1] = A[i_0 * 4 + i_1]

    The condition is left out only where it is proved, whatever `disable_predication` says.
    """
    site = sch.loop(loop)
    require_no_break(site.stmt)
    facts = site.facts
    bindings, old = settled(site.stmt, facts)
    count = count_of(old, facts)
    sizes = _sizes(known_factors(factors, old), count, old, facts)
    total, dtype = reduce(mul, sizes), old.var.dtype
    reaches = (*sizes, count, total - 1, total + facts.exact(old.start) - 1)
    if dtype.kind != "int" or dtype.bits < 32 or not all(fits(facts, form, dtype) for form in reaches):
        dtype = INT64
    loops = [
        For(IntImm(0, dtype), size.expr(dtype), None, Var(f"{old.var.name}_{position}", dtype), (), span=old.span)
        for position, size in enumerate(sizes)
    ]
    loops[0] = loops[0].replace(annotations=old.annotations)
    number = sum(
        (each.var * build.product((inner.stop for inner in loops[n:]), dtype) for n, each in enumerate(loops, 1)),
        build.const(0, dtype),
    )
    body = substitute(old.body, {old.var: counter_value(old, number)})
    facts = site.scope_of((*bindings, *nested(loops, body))).facts
    if (total - count).value != 0 and not facts.is_nonnegative(facts.exact(count.expr(dtype)) - facts.form(number) - 1):
        body = guarded(body, number < count.expr(dtype), facts)
    sch.commit(
        site.replaced(*bindings, *nested(loops, with_tidy_axes(body, facts, keeps_counters=preserve_unit_iters)))
    )
    return list(map(sch.loop_handle, loops))


def known_factors(factors: Sequence[Factor], loop: For) -> list[int | None]:
    if not isinstance(factors, list | tuple) or not all(isinstance(each, Factor) for each in factors):
        raise TypeError(f"the factors are a list of integers, of which one may be None, not {factors!r}")
    known = [None if each is None or int(each) == -1 else int(each) for each in factors]
    if not known or known.count(None) > 1:
        raise refusal("it needs at least one factor, and at most one may be None", loop)
    if wrong := [each for each in known if each is not None and each < 1]:
        raise refusal(f"a factor must be positive, not {wrong[0]}", loop)
    if prod(filter(None, known)) >= 2**62:
        raise refusal("the product of the factors is too large", loop)
    return known


def _sizes(factors: list[int | None], count: Polynomial, loop: For, facts: Analyzer) -> list[Polynomial]:
    known = prod(filter(None, factors))
    if None not in factors and not facts.is_nonnegative(count * -1 + known, thoroughly=True):
        extent = count.expr(INT64).script() if count.value is None else count.value
        message = (
            f"the factors' product {known} may be less than the extent {extent} of the loop over `{loop.var.name}`"
        )
        raise refusal(message, loop, "make one factor None")
    return [groups(count, known, facts) if each is None else Polynomial(constant=each) for each in factors]
