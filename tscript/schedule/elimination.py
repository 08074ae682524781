"""The bounds of a nest in another order, where they depend on each other: Fourier-Motzkin elimination."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from math import gcd
from operator import mul

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.nodes import Call, Expr, For, Var
from tscript.schedule.counting import extreme, require_unit_step, safely
from tscript.schedule.errors import refusal

_MOST_CONSTRAINTS = 64


def rebounded(order: Sequence[For], old: Analyzer, facts: Analyzer) -> list[For]:
    """The loops, the outermost first, over the same points.

    `old` knows them as they are. `facts` knows only what is outside them, and learns the new ones.
    """
    counters = {loop.var for loop in order}
    system: list[Polynomial] = []
    for loop in order:
        require_unit_step(loop)
        counter = old.exact(loop.var)
        for form in counter - old.exact(loop.start), old.exact(loop.stop) - counter - 1:
            system += _linear(form, counters, loop, old)
    result = []
    for loop in reversed(order):
        parts = [(factor.constant, rest) for factor, rest in (form.split(old.atom(loop.var)) for form in system)]
        lower, upper = ([(abs(a), rest) for a, rest in parts if a * sign > 0] for sign in (1, -1))
        result.append((loop, lower, upper))
        combined = (low * b + high * a for a, low in lower for b, high in upper)
        system = _tightest([*(rest for a, rest in parts if not a), *combined])
        if len(system) > _MOST_CONSTRAINTS:
            raise refusal("the bounds of these loops depend on each other in too many ways", loop)
    return [_bounded(loop, lower, upper, facts) for loop, lower, upper in reversed(result)]


def _bounded(
    loop: For, lower: list[tuple[int, Polynomial]], upper: list[tuple[int, Polynomial]], facts: Analyzer
) -> For:
    """Each pair `(a, rest)` means `a * counter + rest >= 0` in `lower`, and `rest >= a * counter` in `upper`."""

    def quotient(form: Polynomial, divisor: int) -> Expr:
        anew = Polynomial(constant=form.constant)
        for term, scale in form.terms.items():
            anew += reduce(mul, (facts.exact(atom.expr) for atom in term)) * scale
        return safely(facts, anew, loop) // divisor

    start = extreme(ops.MAX, (quotient(rest * -1 + (a - 1), a) for a, rest in lower))
    stop = extreme(ops.MIN, (quotient(rest + a, a) for a, rest in upper))
    ends = (safely(facts, facts.exact(end), loop, loop.var.dtype) for end in (start, stop))
    facts.bind_loop(made := loop.replace(**dict(zip(("start", "stop"), ends, strict=True))))
    facts.learn_entered(made)
    return made


def _linear(form: Polynomial, counters: set[Var], loop: For, facts: Analyzer) -> Iterator[Polynomial]:
    """Forms that are linear in the counters, and all at least 0 just when this one is."""
    pending = [form]
    while pending:
        form = pending.pop()
        moving = [term for term in form.terms if any(not counters.isdisjoint(atom.variables) for atom in term)]
        if not (others := [term for term in moving if term[1:] or term[0].expr not in counters]):
            yield form
            continue
        atom, *more = others[0]
        factor, rest = form.split(atom)
        call, scale = atom.expr, 0 if more else factor.constant
        if isinstance(call, Call) and scale and call.op is (ops.MIN if scale > 0 else ops.MAX):
            pending += [facts.exact(arg) * scale + rest for arg in call.args]
        elif atom.division and atom.division[0] is ops.FLOORDIV and abs(scale) == 1:
            _, dividend, divisor = atom.division
            pending.append(rest * divisor + (dividend if scale > 0 else dividend * -1 + (divisor - 1)))
        else:
            raise refusal(f"the bounds of the loop over `{loop.var.name}` are not linear in the other counters", loop)


def _tightest(forms: Sequence[Polynomial]) -> list[Polynomial]:
    found: dict[object, Polynomial] = {}
    for form in (form for form in forms if form.terms):
        common = gcd(*form.terms.values())
        small = Polynomial({term: scale // common for term, scale in form.terms.items()}, form.constant // common)
        if (key := small.key[0]) not in found or small.constant < found[key].constant:
            found[key] = small
    return list(found.values())
