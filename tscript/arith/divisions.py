"""Sums of quotients and remainders that add up to what was divided, as the indices of a reshape do."""

from __future__ import annotations

from dataclasses import replace

from tscript import ops
from tscript.arith.polynomials import Atom, Polynomial

_MAX_SIZE = 300


def undivided(form: Polynomial) -> Polynomial | None:
    """The same sum with no division, if it has several and they all cancel."""
    if sum(atom.division is not None for atom in form.atoms()) < 2 or form.size > _MAX_SIZE:
        return None
    expanded = _Quotients().expanded(form)
    return None if any(atom.division for atom in expanded.atoms()) else expanded


class _Quotients:
    """Writes remainders as `x - x // c * c`, and `x // a // b` as `x // (a * b)`. Its atoms only serve to cancel."""

    def __init__(self) -> None:
        self.atoms: dict[object, Atom] = {}

    def expanded(self, form: Polynomial) -> Polynomial:
        for (atom, *others), coefficient in list(form.terms.items()):
            if atom.division and not others:
                op, dividend, divisor = atom.division
                quotient = self._quotient(dividend := self.expanded(dividend), divisor, atom)
                value = quotient if op is ops.FLOORDIV else dividend - quotient * divisor
                form += (value - Polynomial.of(atom)) * coefficient
        return form

    def _quotient(self, dividend: Polynomial, divisor: int, like: Atom) -> Polynomial:
        multiples = {term: scale // divisor for term, scale in dividend.terms.items() if scale % divisor == 0}
        whole = Polynomial(multiples, dividend.constant // divisor)
        rest = dividend - whole * divisor
        for (atom, *others), coefficient in rest.terms.items():
            if atom.division and coefficient == 1 and not others:
                _, inner, first = atom.division
                return whole + self._quotient((rest - Polynomial.of(atom)) * first + inner, first * divisor, like)
        made = replace(like, division=(ops.FLOORDIV, rest, divisor))
        return whole + Polynomial.of(self.atoms.setdefault((rest.key, divisor), made))
