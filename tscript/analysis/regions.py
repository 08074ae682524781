"""The boxes of elements that accesses touch."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Set
from math import inf

from tscript import ops
from tscript.analysis.accesses import Access
from tscript.arith.canonical import Canonicalizer
from tscript.arith.polynomials import Atom, Polynomial, contains
from tscript.arith.ranges import extremes, range_of
from tscript.core.dtypes import INT64
from tscript.nodes import Call, Var, build

Box = tuple[Polynomial, Polynomial]  # the first index and the last


def covering(facts: Canonicalizer, accesses: Sequence[Access], axis: int, inner: Set[Var]) -> Box | None:
    """One range along an axis for all of the accesses and all values of `inner`, if their ends can be compared."""
    whole: Box | None = None
    for access in accesses:
        box = extremes(facts.exact(access.indices[axis]), varying(inner))
        if box is None:
            return None
        lower, higher = ((new - old).value for new, old in zip(box, whole or box, strict=True))
        if lower is None or higher is None:
            return None
        whole = (whole[0] + min(lower, 0), whole[1] + max(higher, 0)) if whole else box
    return whole


def varying(inner: Set[Var]) -> Callable[[Atom], bool]:
    return lambda atom: not Polynomial.of(atom).is_stable or not inner.isdisjoint(atom.variables)


def bounds(facts: Canonicalizer, form: Polynomial, inner: Set[Var], widest: float = inf) -> Box | None:
    """The least and the greatest value for all values of `inner`, through quotients and clamps too.

    A term with no better bound gets that of its interval, which may be its type's. None if that is beyond `widest`.
    """
    low, high = _greatest(facts, form * -1, inner, widest), _greatest(facts, form, inner, widest)
    return None if low is None or high is None else (low * -1, high)


def _greatest(facts: Canonicalizer, form: Polynomial, inner: Set[Var], widest: float) -> Polynomial | None:
    while atoms := list(filter(varying(inner), form.atoms())):
        factor, rest = form.split(atom := max(atoms, key=lambda each: each.order))
        least, most = factor.interval()
        if least < 0 < most or (end := _end(facts, atom, inner, widest, is_upper=least >= 0)) is None:
            return None
        form = rest + factor * end
    return form


def _end(facts: Canonicalizer, atom: Atom, inner: Set[Var], widest: float, *, is_upper: bool) -> Polynomial | None:
    """A bound of an atom, in atoms that are older or that do not vary."""
    call = atom.expr if isinstance(atom.expr, Call) else None
    is_quotient = atom.division is not None and atom.division[0] is ops.FLOORDIV
    if call is not None and (is_quotient or call.op in (ops.MIN, ops.MAX)):
        boxes = [bounds(facts, facts.exact(arg), inner, widest) for arg in call.args]
        ends = [box[is_upper] for box in boxes if box and contains(INT64.limits, range_of(box[is_upper]))]
        if len(ends) == 2:
            return facts.exact(build.apply(call.op, *(end.expr(INT64) for end in ends)))
    end = atom.interval[is_upper]
    return (atom.most if is_upper else atom.least) or (Polynomial(constant=end) if abs(end) <= widest else None)
