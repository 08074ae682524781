"""Whether two accesses, in iterations that lie in a given order, can touch the same element.

The answer is None for "never", or a Dependence, which has either a witness or the reason why it is only a doubt.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.layouts import flat_index, unchecked
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import Canonicalizer, is_index
from tscript.arith.polynomials import Atom, Monomial, Polynomial
from tscript.arith.prover import TRUE, System, all_of
from tscript.arith.variation import Variation
from tscript.nodes import Buffer, Expr, For, Var
from tscript.nodes.folding import is_constant

_MAX_PAIRS = 2000
_TRIED_SIZES = (2, 3, 5)  # for the factors of products, which isl cannot solve for


class Order(Enum):
    """Where the second access's iteration of a loop lies, against the first's."""

    SAME = "="
    LATER = "<"
    EARLIER = ">"


Orders = Mapping[Var, Order]
Ways = Sequence[Orders] | Callable[[Access, Access], Sequence[Orders]]  # for all pairs, or for each
Equation = tuple[Polynomial, Polynomial]


class Witness(NamedTuple):
    """Two iterations in which the accesses meet."""

    first: dict[Var, int]
    second: dict[Var, int]
    element: list[int]


@dataclass(eq=False)
class Dependence:
    first: Access
    second: Access
    _question: _Question | str  # or why there is none to ask

    @cached_property
    def _answer(self) -> Witness | str:
        return self._question if isinstance(self._question, str) else self._question.witness()

    @property
    def witness(self) -> Witness | None:
        return self._answer if isinstance(self._answer, Witness) else None

    @property
    def doubt(self) -> str | None:
        """Why it is not known whether they meet."""
        return self._answer if isinstance(self._answer, str) else None

    @property
    def is_likely(self) -> bool:
        """Whether they meet unless some condition on data keeps them apart."""
        return not isinstance(self._question, str) and self._question.has_exact_indices()

    @property
    def distances(self) -> dict[Var, int]:
        """For each counter, the distance from the witness's first iteration to its second."""
        first, second, _ = self.witness or ({}, {}, ())
        return {var: second[var] - first[var] for var in first if var in second}


class Dependences:
    """Among the accesses `inside` some statements, which run where the conditions `given` hold."""

    def __init__(self, facts: Analyzer, inside: Accesses, given: Sequence[tuple[Expr, bool]] = ()) -> None:
        self.facts, self.inside = facts, inside
        self.given = [(condition, holds) for condition, holds in given if facts.form(condition).is_stable]
        self._variations: dict[frozenset[Var], Variation] = {}

    def carried(self, loop: For) -> Iterator[Dependence]:
        """One for each memory or variable, from outside the loop, through which an iteration may meet a later one."""
        for memory, accesses in self.inside.groups.items():
            is_shared = memory in self.inside.written and memory not in self.inside.defined
            if is_shared and (found := self.among(accesses, accesses, [{loop.var: Order.LATER}])):
                yield found

    def between(self, first: Iterable[Access], second: Iterable[Access], orders: Ways) -> Dependence | None:
        """A dependence from `first` to `second`, in any memory and in any of the orders; or None."""
        groups: dict[Expr, tuple[list[Access], list[Access]]] = {}
        for side, accesses in enumerate((first, second)):
            for access in accesses:
                groups.setdefault(access.memory, ([], []))[side].append(access)
        return next(filter(None, (self.among(*pair, orders) for pair in groups.values())), None)

    def ordered(self, first: Iterable[Access], second: Iterable[Access]) -> Dependence | None:
        """A dependence in which an access of `first` runs before one of `second`; or None."""
        return self.between(first, second, self._later_orders)

    def _later_orders(self, first: Access, second: Access) -> Sequence[Orders]:
        equal = self.equal_counters(first, second)
        orders = [] if equal is None else later_orders(first, second)
        return [order for order in orders if all(order.get(var, Order.SAME) is Order.SAME for var in equal or ())]

    def among(self, first: Sequence[Access], second: Sequence[Access], orders: Ways) -> Dependence | None:
        """`between`, for accesses of one memory."""
        for count, (a, b) in enumerate(pairs(*(self._distinct(side, callable(orders)) for side in (first, second)))):
            if count > _MAX_PAIRS:
                return Dependence(a, b, "there are too many accesses to compare")
            for order in orders(a, b) if callable(orders) else orders:
                if found := self.meeting(a, b, order):
                    return found
        return None

    def _distinct(self, accesses: Sequence[Access], by_statement: bool) -> Sequence[Access]:
        def identity(access: Access) -> Hashable:
            # The counter of an imagined loop is not bound yet, and a form made now would never learn its range.
            indices = () if access.elements else tuple(self.facts.form(index).key for index in access.indices)
            return access.buffer, access.writes, access.place, access.elements or indices, by_statement and access.stmt

        return list({identity(access): access for access in reversed(accesses)}.values())[::-1]

    def meeting(self, first: Access, second: Access, order: Orders) -> Dependence | None:
        owners = first.place.loops[: self.inside.depths.get(first.memory, 0)]  # each iteration has its own memory
        if any(order.get(loop.var, Order.SAME) is not Order.SAME for loop in owners):
            return None
        if (equations := self._equations(first, second)) is None:
            return Dependence(first, second, "it is viewed as elements of two sizes")
        question = _Question(self, first, second, order, equations)
        return Dependence(first, second, question) if question.is_possible() else None

    def equal_counters(self, first: Access, second: Access) -> set[Var] | None:
        """Counters that must be equal wherever the two accesses meet. None if they plainly never meet."""
        equations = self._equations(first, second) or []
        return _Question(self, first, second, {}, equations).equal_counters()

    def variation(self, same: Iterable[Var] = ()) -> Variation:
        if (key := frozenset(same)) not in self._variations:
            self._variations[key] = Variation(self.facts, self.inside.defined, self.inside.written, key)
        return self._variations[key]

    def _equations(self, a: Access, b: Access) -> list[Equation] | None:
        facts = self.facts
        if a.buffer.dtype.bytes != b.buffer.dtype.bytes or not all(is_index(i.dtype) for i in (*a.indices, *b.indices)):
            return None
        facts.bind_all((*a.elements, *b.elements))
        # Strides may put two elements in one place, which only a flat index shows. Such a parameter runs in order.
        if same_layout(facts, a.buffer, b.buffer) and (not a.buffer.strides or a.buffer in facts.parameters):
            axes = list(zip(a.indices, b.indices, strict=True))
            # A check gives the range of an index, but hides its terms.
            axes += [(unchecked(x), unchecked(y)) for x, y in axes if unchecked(x) is not x or unchecked(y) is not y]
            return [(self.index(a, x), self.index(b, y)) for x, y in axes]
        return [(self.index(a, flat_index(a.buffer, a.indices)), self.index(b, flat_index(b.buffer, b.indices)))]

    def index(self, access: Access, index: Expr) -> Polynomial:
        """An index that moves in steps through a whole nest leaves its array, which is an error, before it wraps."""
        facts, defined = self.facts, self.inside.defined
        exact, form = facts.exact(index), facts.form(index)
        if exact is form or index.dtype.kind != "int" or index.dtype.bits < 32 or access.place.gate is not None:
            return exact
        counters = {loop.var for loop in access.loops}
        is_box = all(
            loop.step is None and is_constant(loop.start, 0) and self.variation().is_invariant(loop.stop)
            for loop in access.loops
        )
        moving = [[atom for atom in term if not defined.isdisjoint(atom.variables)] for term in form.terms]
        is_linear = all(len(atoms) <= 1 and all(atom.expr in counters for atom in atoms) for atoms in moving)
        return facts.unwrapped(index, counters) if is_box and is_linear and form.is_stable else exact

    def require_reached(self, system: System, access: Access, side: int = 0) -> list[str]:
        """Constrain a side to the executions of an access. Gives the counters of its loops."""
        self.facts.bind_all(access.elements)
        counters = [system.enter(loop, side) for loop in access.loops]
        for condition, holds in access.place.guards:
            system.require(system.condition(condition, holds, side))
        if not access.place.is_exact:
            system.doubt = system.doubt or "an access may not happen"
        return counters

    def require_given(self, system: System) -> None:
        doubt = system.doubt  # a condition that is not understood holds for both sides or for neither
        for condition, holds in self.given:
            system.require(system.condition(condition, holds))
        system.doubt = doubt


class _Question:
    def __init__(self, scope: Dependences, first: Access, second: Access, order: Orders, equations: list[Equation]):
        self.scope, self.facts, self.order, self.equations = scope, scope.facts, order, equations
        self.accesses = first, second
        same: set[Var] = set()
        for loop in first.place.loops:
            bounds = (each for each in (loop.start, loop.stop, loop.step) if each is not None)
            if order.get(loop.var) is Order.SAME and all(map(scope.variation(same).is_invariant, bounds)):
                same.add(loop.var)
        self.variation = scope.variation(same)
        self.apart = [var for var, direction in order.items() if direction is not Order.SAME]

    def is_possible(self) -> bool:
        equal = self.equal_counters()
        if equal is None or not equal.isdisjoint(self.apart):
            return False
        if self._stays_in_place():
            return True
        if (verdict := self._verdict()) is None and self.equations[1:]:
            # The cases of the axes and the guards multiply. One axis alone is easier, and may keep the accesses apart.
            axes = (_Question(self.scope, *self.accesses, self.order, [each]) for each in self.equations)
            return all(axis._verdict(guarded=False) is not False for axis in axes)
        return verdict is not False

    def _verdict(self, *, guarded: bool = True) -> bool | None:
        system, formula = self._system(guarded=guarded)
        return system.is_satisfiable(formula)

    def equal_counters(self) -> set[Var] | None:
        """The fast path. A digit of a mixed-radix index is the same in both if the lower ones cannot make up for it."""
        facts, loops = self.facts, self.accesses[0].place.loops
        equal: set[Monomial] = {(facts.atom(loop.var),) for loop in loops if self.order.get(loop.var) is Order.SAME}
        equal |= {(atom,) for loop in loops if (atom := facts.atom(loop.var)).interval[0] == atom.interval[1]}
        equations = list(self.equations)
        while True:
            known = len(equal)
            for a, b in equations:
                if not self._settle_digits(a, b, equal):
                    return None
            equations += self._rejoined(equal, equations)
            if len(equal) == known:
                return {atom.expr for atom, *others in equal if not others and isinstance(atom.expr, Var)}

    def _settle_digits(self, a: Polynomial, b: Polynomial, equal: set[Monomial]) -> bool:
        """Adds to `equal`. False if the two indices cannot be equal."""
        low = high = a.constant - b.constant
        digits: list[tuple[int, Atom, int]] = []  # each with how far its two values can be apart
        for monomial in a.terms | b.terms:
            x, y = a.terms.get(monomial, 0), b.terms.get(monomial, 0)
            least, most = Polynomial({monomial: 1}).interval()
            if monomial in equal or self.variation.is_shared(Polynomial({monomial: 1})):
                ends = [(x - y) * least, (x - y) * most]
            else:
                ends = [x * p - y * q for p in (least, most) for q in (least, most)]
                if x == y and self._is_digit(monomial):
                    digits.append((abs(x), monomial[0], max(ends)))
            low, high = low + min(ends), high + max(ends)
        for weight, atom, reach in sorted(digits, key=lambda digit: -digit[0]):
            if low + reach <= -weight or high - reach >= weight:
                break
            equal.add((atom,))
            low, high = low + reach, high - reach
        return low <= 0 <= high

    def _is_digit(self, monomial: Monomial) -> bool:
        return len(monomial) == 1 and self.variation.is_unchanging(monomial[0])

    def _rejoined(self, equal: set[Monomial], known: list[Equation]) -> list[Equation]:
        """A number is the same in both if its quotient and its remainder are, as the counter of a fused loop is."""
        parts: dict[Hashable, list[Polynomial]] = {}
        for (atom,) in equal:
            if atom.division:
                parts.setdefault((atom.division[1].key, atom.division[2]), []).append(atom.division[1])
        wholes = [found[0] for found in parts.values() if len(found) == 2]
        new = [(whole, whole) for whole in wholes if not any(a is b and a.key == whole.key for a, b in known)]
        for a, b in new:
            self._settle_digits(a, b, equal)
        return new

    def _stays_in_place(self) -> bool:
        """The fast path to "possible": one element is touched in every iteration of a loop, as by a sum."""
        first, second = self.accesses
        if (
            first.place.gate
            or second.place.gate
            or len(self.apart) != 1
            or any(a.key != b.key for a, b in self.equations)
        ):
            return False
        forms = [a for a, _ in self.equations]
        forms += [self.facts.exact(end) for loop in (*first.loops, *second.loops) for end in (loop.start, loop.stop)]
        low, high = self.facts.atom(self.apart[0]).interval
        return low < high and first.loops == second.loops and all(self.apart[0] not in form.variables for form in forms)

    def _system(self, pinned: Mapping[Atom, int] | None = None, *, guarded: bool = True) -> tuple[System, str]:
        system = System(self.variation, pinned=pinned)
        parts = [system.equal(a, b) for a, b in self.equations]
        for var, direction in self.order.items():
            loop = self.facts.loops[var]
            least, most = (1, 1) if loop.step is None else self.facts.interval(loop.step)
            first, second = (system.enter(loop, side) for side in ((0, 1) if least > 0 else (1, 0)))
            is_known = least > 0 or most < 0 or direction is Order.SAME
            parts.append(f"{first} {direction.value if is_known else '!='} {second}")
        if guarded:
            for side, access in enumerate(self.accesses):
                self.scope.require_reached(system, access, side)
            self.scope.require_given(system)
        return system, all_of(parts)

    def has_exact_indices(self) -> bool:
        return self._system(guarded=False)[0].doubt is None

    def witness(self) -> Witness | str:
        system, formula = self._system()
        doubt, factors = system.doubt, system.factors
        tries = (self._system(dict.fromkeys(factors, size)) for size in _TRIED_SIZES if factors)
        for each, condition in tries if doubt else [(system, formula)]:
            if each.doubt is None and (found := self._solved(each, condition)):
                return found
        return doubt or "the question is too hard"

    def _solved(self, system: System, formula: str = TRUE) -> Witness | None:
        first, second = self.accesses
        terms = [system.enter(loop, side) for side, access in enumerate(self.accesses) for loop in access.place.loops]
        terms += [system.term(self.scope.index(first, index)) for index in first.indices]
        if (found := system.solution(terms, formula)) is None:
            return None
        values = iter(found)
        iterations = [{loop.var: next(values) for loop in access.place.loops} for access in (first, second)]
        return Witness(iterations[0], iterations[1], list(values))


def same_layout(facts: Canonicalizer, a: Buffer, b: Buffer) -> bool:
    def layout(buffer: Buffer) -> object:
        sizes = (buffer.shape, buffer.strides, (buffer.elem_offset,))
        return buffer.dtype.bytes, [[facts.exact(size).key for size in group] for group in sizes]

    return a is b or layout(a) == layout(b)


def pairs(first: Sequence[Access], second: Sequence[Access]) -> Iterator[tuple[Access, Access]]:
    """The pairs of accesses in which at least one writes."""
    writes = [access for access in second if access.writes]
    return ((a, b) for a in first for b in (second if a.writes else writes))


def common_loops(first: Access, second: Access) -> list[For]:
    return [a for a, b in zip(first.place.loops, second.place.loops, strict=False) if a is b]


def later_orders(first: Access, second: Access) -> list[Orders]:
    """Each way in which an execution of `second` can come after one of `first`."""
    counters = [loop.var for loop in common_loops(first, second)]
    orders: list[Orders] = [
        dict.fromkeys(counters[:n], Order.SAME) | {var: Order.LATER} for n, var in enumerate(counters)
    ]
    if first.position < second.position:
        orders.append(dict.fromkeys(counters, Order.SAME))
    theirs = set(second.place.gates())
    whiles = [gate for gate in first.place.gates() if gate.repeats and gate in theirs]
    return orders + [dict.fromkeys(counters[: gate.depth], Order.SAME) for gate in whiles[-1:]]
