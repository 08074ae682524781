"""How far a linear form reaches, given the bounds of its atoms."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tscript import ops
from tscript.arith.polynomials import Atom, Interval, Polynomial

_MAX_TERMS = 32  # a bound that has grown longer is not followed further


def range_of(form: Polynomial) -> Interval:
    """The form's least and greatest value, with loop bounds taken into account."""
    if not any(map(_has_relations, form.atoms())):
        return form.interval()
    return -_greatest(form * -1), _greatest(form)


def _has_relations(atom: Atom) -> bool:
    return bool(atom.division or (atom.most and atom.most.terms) or (atom.least and atom.least.terms))


def _greatest(form: Polynomial) -> int:
    return min(bound.interval()[1] for bound in upper_bounds(form, lambda atom: True))


def upper_bounds(form: Polynomial, removes: Callable[[Atom], bool]) -> Iterator[Polynomial]:
    """The form, then ever looser bounds with one atom fewer, latest first."""
    yield form
    kept: set[Atom] = set()
    while len(form.terms) <= _MAX_TERMS:
        atoms = [atom for atom in form.atoms() if atom not in kept and removes(atom)]
        if not atoms:
            return
        atom = max(atoms, key=lambda atom: atom.order)
        factor, rest = form.split(atom)
        least, most = factor.interval()
        if atom.division and atom.division[0] is ops.FLOORDIV and least == most and least % atom.division[2] == 0:
            _, dividend, divisor = atom.division
            form = rest + (dividend if least > 0 else dividend - (divisor - 1)) * (least // divisor)
        elif least >= 0:
            form = rest + factor * (atom.most or atom.interval[1])
        elif most <= 0:
            form = rest + factor * (atom.least or atom.interval[0])
        else:
            kept.add(atom)
            continue
        yield form


def extremes(form: Polynomial, varies: Callable[[Atom], bool]) -> tuple[Polynomial, Polynomial] | None:
    """The least and greatest value as the atoms that vary run through their ranges, in terms of the others."""
    (*_, low), (*_, high) = upper_bounds(form * -1, varies), upper_bounds(form, varies)
    return None if any(map(varies, (*low.atoms(), *high.atoms()))) else (low * -1, high)
