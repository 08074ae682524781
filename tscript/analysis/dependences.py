"""Whether two accesses, in different iterations, can touch the same element."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Set
from enum import Enum, IntEnum

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.layouts import flat_index
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.constraints import Sum, System, combine
from tscript.arith.polynomials import Atom, Monomial, Polynomial
from tscript.nodes import Buffer, Expr, For, Var

_MAX_PAIRS = 2000


class Conflict(IntEnum):
    NONE = 0
    POSSIBLE = 1
    CERTAIN = 2  # at least if the conditions on data allow it


class Order(Enum):
    """Where the second access's iteration of a loop lies, against the first's."""

    SAME = 0
    LATER = 1
    EARLIER = -1


def conflict(facts: Analyzer, first: Access, second: Access, inner: Set[Var], order: Mapping[Var, Order]) -> Conflict:
    """Whether the two can meet, taken as accesses of one memory.

    The variables of `inner` may differ between the two, within what `order` says; all others are shared.
    """
    indices = _comparable_indices(facts, first, second)
    if indices is None:
        return Conflict.POSSIBLE
    pair = _Pair(facts, {var for var in inner if order.get(var) is not Order.SAME})
    for a, b in indices:
        pair.system.is_zero(combine(pair.total(facts.exact(a), 0), pair.total(facts.exact(b), 1), -1))
    is_exact = pair.is_exact
    for var, direction in order.items():
        if direction is not Order.SAME:
            counter = Polynomial.of(facts.atom(var))
            gap = combine(pair.total(counter, 1), pair.total(counter, 0), -1)
            pair.system.at_least_zero(combine({None: -1}, gap, direction.value))
    for side, access in enumerate((first, second)):
        is_exact = is_exact and all(loop.step is None for loop in access.place.loops)
        for condition, holds in access.place.guards:
            for form in facts.constraints(condition, holds):
                pair.system.at_least_zero(pair.total(form, side))
    solvable = pair.system.solvable()
    return Conflict.NONE if solvable is False else Conflict.CERTAIN if solvable and is_exact else Conflict.POSSIBLE


def same_layout(facts: Analyzer, a: Buffer, b: Buffer) -> bool:
    def layout(buffer: Buffer) -> object:
        sizes = (buffer.shape, buffer.strides, (buffer.elem_offset,))
        return buffer.dtype.bytes, [[facts.exact(size).key for size in group] for group in sizes]

    return a is b or layout(a) == layout(b)


def _comparable_indices(facts: Analyzer, first: Access, second: Access) -> list[tuple[Expr, Expr]] | None:
    a, b = first.node, second.node
    if a.buffer.dtype.bytes != b.buffer.dtype.bytes or not all(is_index(i.dtype) for i in (*a.indices, *b.indices)):
        return None
    # Strides may put two elements in one place, which only a flat index shows. Such a parameter runs in order.
    if same_layout(facts, a.buffer, b.buffer) and (not a.buffer.strides or a.buffer in facts.parameters):
        return list(zip(a.indices, b.indices, strict=True))
    return [(flat_index(a.buffer, a.indices), flat_index(b.buffer, b.indices))]


class _Pair:
    """The unknowns of two accesses. A counter of the second is the first's plus a difference, which solves quickly."""

    def __init__(self, facts: Analyzer, differing: Set[Var]) -> None:
        self.facts, self.differing = facts, differing
        self.system = System()
        self.is_exact = True
        self._totals: dict[Hashable, Sum] = {}

    def total(self, form: Polynomial, side: int) -> Sum:
        total: Sum = {None: form.constant}
        for monomial, coefficient in form.terms.items():
            total = combine(total, self._term(monomial, side), coefficient)
        return total

    def _term(self, monomial: Monomial, side: int) -> Sum:
        form = Polynomial({monomial: 1})
        differs = not form.is_stable or not self.differing.isdisjoint(form.variables)
        key = monomial, side * differs
        if key not in self._totals:
            low, high = self.system.ranges[key] = form.interval()
            atom = monomial[0] if len(monomial) == 1 and form.is_stable and form.size < 32 else None
            self._totals[key] = {key: 1}
            if atom and atom.division:
                self._divided(atom, key, side)
            elif atom and isinstance(atom.expr, Var) and (atom.least or atom.most or not differs):
                if side and differs:
                    self.system.ranges[key] = low - high, high - low
                    self._totals[key] = combine(self._term(monomial, 0), {key: 1})
                self._bounded(atom, self._totals[key], side)
            elif differs:
                self.is_exact = False
        return self._totals[key]

    def _bounded(self, atom: Atom, value: Sum, side: int) -> None:
        is_exact = self.is_exact
        for bound, limit, sign in ((atom.least, atom.interval[0], 1), (atom.most, atom.interval[1], -1)):
            totals: list[Sum] = [{None: limit}, *([self.total(bound, side)] if bound and bound.terms else [])]
            for total in totals:
                self.system.at_least_zero(combine(combine({}, value, sign), total, -sign))
        self.is_exact = is_exact

    def _divided(self, atom: Atom, key: Hashable, side: int) -> None:
        """`dividend = quotient * divisor + remainder`, with one pair of unknowns for `//` and `%` alike."""
        assert atom.division
        op, dividend, divisor = atom.division
        assert isinstance(key, tuple)
        quotient, remainder = ((part, dividend.key, divisor, key[1]) for part in (ops.FLOORDIV, ops.FLOORMOD))
        if quotient not in self.system.ranges:
            low, high = dividend.interval()
            self.system.ranges |= {quotient: (low // divisor, high // divisor), remainder: (0, divisor - 1)}
            self.system.is_zero(combine(self.total(dividend, side), {quotient: divisor, remainder: 1}, -1))
        self._totals[key] = {quotient if op is ops.FLOORDIV else remainder: 1}


def pairs(first: list[Access], second: list[Access]) -> Iterator[tuple[Access, Access]]:
    """Those of which at least one writes."""
    writes = [access for access in second if access.writes]
    return ((a, b) for a in first for b in (second if a.writes else writes))


def carried(facts: Analyzer, loop: For, inside: Accesses, accesses: list[Access]) -> Conflict:
    """Whether an iteration of `loop` meets a later one, in these of the accesses `inside` it."""
    distinct = list({_identity(facts, access): access for access in accesses}.values())
    worst = Conflict.NONE
    for count, (a, b) in enumerate(pairs(distinct, distinct)):
        if count > _MAX_PAIRS:
            return Conflict.POSSIBLE
        worst = max(worst, conflict(facts, a, b, inside.defined, {loop.var: Order.LATER}))
        if worst is Conflict.CERTAIN:
            break
    return worst


def _identity(facts: Analyzer, access: Access) -> Hashable:
    guards = tuple((id(condition), holds) for condition, holds in access.place.guards)
    return access.buffer, access.writes, guards, tuple(facts.exact(index).key for index in access.node.indices)


def may_meet(facts: Analyzer, first: Accesses, second: Accesses, inner: Set[Var], order: Mapping[Var, Order]) -> bool:
    """Whether an access of `first` may conflict with one of `second` whose iteration lies as `order` says."""
    for memory, accesses in first.by_memory.items():
        for count, (a, b) in enumerate(pairs(accesses, second.by_memory.get(memory, []))):
            if count > _MAX_PAIRS or conflict(facts, a, b, inner, order) is not Conflict.NONE:
                return True
    return False
