"""The boxes of elements that accesses touch."""

from __future__ import annotations

from collections.abc import Sequence, Set

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.control import leaves_early
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Atom, Polynomial
from tscript.arith.ranges import extremes, range_of
from tscript.nodes import Expr, For, Var

Box = tuple[Polynomial, Polynomial]  # the first index and the last


def covering(facts: Analyzer, accesses: Sequence[Access], axis: int, inner: Set[Var]) -> Box | None:
    """One range along an axis for all of the accesses and all values of `inner`, if their ends can be compared."""

    def varies(atom: Atom) -> bool:
        return not Polynomial.of(atom).is_stable or not inner.isdisjoint(atom.variables)

    whole: Box | None = None
    for access in accesses:
        box = extremes(facts.exact(access.node.indices[axis]), varies)
        if box is None:
            return None
        lower, higher = ((new - old).value for new, old in zip(box, whole or box, strict=True))
        if lower is None or higher is None:
            return None
        whole = (whole[0] + min(lower, 0), whole[1] + max(higher, 0)) if whole else box
    return whole


def fills(facts: Analyzer, write: Access, loops: Sequence[For], inner: Set[Var]) -> bool:
    """Whether running `loops` around a store writes every element of its box."""
    unused = {facts.atom(loop.var): loop for loop in loops}
    if not all(_leaves_no_gap(facts.exact(index), unused, inner) for index in write.node.indices):
        return False
    bounds = [facts.exact(bound) for loop in loops for bound in (loop.start, loop.stop)]
    is_rectangle = all(bound.is_stable and inner.isdisjoint(bound.variables) for bound in bounds)
    is_entered = all(range_of(facts.exact(loop.stop) - facts.exact(loop.start))[0] > 0 for loop in unused.values())
    return is_rectangle and is_entered and all(loop.step is None and not leaves_early(loop.body) for loop in loops)


def _leaves_no_gap(index: Polynomial, unused: dict[Atom, For], inner: Set[Var]) -> bool:
    """A mixed-radix number has no gap if no digit's weight passes what the lower ones reach. Uses up its counters."""
    digits = [(abs(c), m) for m, c in index.terms.items() if not inner.isdisjoint(Polynomial({m: 1}).variables)]
    reach: int | None = 1
    for weight, (atom, *others) in sorted(digits, key=lambda digit: digit[0]):
        if others or unused.pop(atom, None) is None or not (atom.least and atom.most):
            return False
        if reach is None or weight > reach:
            return False
        count = (atom.most - atom.least).value
        if weight < reach and range_of(atom.most - atom.least)[0] < 0:
            return False  # the box of overlapping digits has elements even if this loop is empty
        reach = None if count is None else reach + weight * count
    return index.is_stable


def is_written_first(facts: Analyzer, loop: For, inside: Accesses, memory: Expr) -> bool:
    """Whether each iteration reads only what it has itself written, so that none needs the memory of another."""
    first, *others = inside.by_memory[memory]
    loops, inner = first.place.loops[1:], inside.defined - {loop.var}
    if not first.writes or first.place.guards or first.node.predicate is not None:
        return False
    if len(Accesses([first.node]).by_memory[memory]) > 1:
        return False
    if not fills(facts, first, loops, inner):
        return False
    for access in others:
        pairs = zip(access.node.indices, first.node.indices, strict=True)
        is_early = loops and loops[0] in access.place.loops
        if is_early and any(facts.exact(a).key != facts.exact(b).key for a, b in pairs):
            return False
    for axis in range(len(first.node.indices)):
        written, used = (covering(facts, group, axis, inner) for group in ([first], [first, *others]))
        if not (written and used) or [end.key for end in written] != [end.key for end in used]:
            return False
    return True
