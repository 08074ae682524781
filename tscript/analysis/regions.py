"""The boxes of elements that accesses touch."""

from __future__ import annotations

from collections.abc import Sequence, Set

from tscript.analysis.accesses import Access
from tscript.arith.canonical import Canonicalizer
from tscript.arith.polynomials import Atom, Polynomial
from tscript.arith.ranges import extremes
from tscript.nodes import Var

Box = tuple[Polynomial, Polynomial]  # the first index and the last


def covering(facts: Canonicalizer, accesses: Sequence[Access], axis: int, inner: Set[Var]) -> Box | None:
    """One range along an axis for all of the accesses and all values of `inner`, if their ends can be compared."""

    def varies(atom: Atom) -> bool:
        return not Polynomial.of(atom).is_stable or not inner.isdisjoint(atom.variables)

    whole: Box | None = None
    for access in accesses:
        box = extremes(facts.exact(access.indices[axis]), varies)
        if box is None:
            return None
        lower, higher = ((new - old).value for new, old in zip(box, whole or box, strict=True))
        if lower is None or higher is None:
            return None
        whole = (whole[0] + min(lower, 0), whole[1] + max(higher, 0)) if whole else box
    return whole
