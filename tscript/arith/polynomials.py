"""Sums of products of atoms, over the mathematical integers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from tscript import ops
from tscript.core.dtypes import DType
from tscript.nodes import Call, Expr, IntImm, Var, build
from tscript.ops.records import Effect, Op
from tscript.ops.scalars import wrap

Interval = tuple[int, int]


@dataclass(eq=False)
class Atom:
    """A value that arithmetic does not look into."""

    expr: Expr
    order: int  # later atoms may depend on earlier ones
    interval: Interval
    variables: frozenset[Var]
    effect: Effect = Effect.PURE  # anything more means that its value may differ from one statement to the next
    size: int = 1  # of its expression
    least: Polynomial | None = None
    most: Polynomial | None = None
    division: tuple[Op, Polynomial, int] | None = None  # for `x // c` and `x % c`
    wraps: Polynomial | None = None  # for a sum that may not fit its type


Monomial = tuple[Atom, ...]


@dataclass(eq=False)
class Polynomial:
    """Never changed once it is made."""

    terms: dict[Monomial, int] = field(default_factory=dict)
    constant: int = 0

    @staticmethod
    def of(atom: Atom) -> Polynomial:
        return Polynomial({(atom,): 1})

    def __add__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial(self.terms, self.constant + other)
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            if total := terms.pop(monomial, 0) + coefficient:
                terms[monomial] = total
        return Polynomial(terms, self.constant + other.constant)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + other * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial({m: c * other for m, c in self.terms.items()} if other else {}, self.constant * other)
        result = self * other.constant + Polynomial(other.terms) * self.constant
        for first, a in self.terms.items():
            for second, b in other.terms.items():
                result += Polynomial({tuple(sorted(first + second, key=lambda atom: atom.order)): a * b})
        return result

    @property
    def key(self) -> tuple[frozenset[tuple[Monomial, int]], int]:
        return frozenset(self.terms.items()), self.constant

    @property
    def value(self) -> int | None:
        """The constant that it is, if it is one."""
        return None if self.terms else self.constant

    def atoms(self) -> Iterator[Atom]:
        return (atom for monomial in self.terms for atom in monomial)

    @property
    def effect(self) -> Effect:
        return max([Effect.PURE, *(atom.effect for monomial in self.terms for atom in monomial)])

    @property
    def is_stable(self) -> bool:
        """Whether it has one value wherever its variables are in scope."""
        return self.effect is Effect.PURE

    @property
    def variables(self) -> frozenset[Var]:
        return frozenset[Var]().union(*(atom.variables for atom in self.atoms()))

    @property
    def size(self) -> int:
        return 1 + sum(atom.size + 1 for atom in self.atoms())

    def split(self, atom: Atom) -> tuple[Polynomial, Polynomial]:
        """`(a, b)` such that this is `a * atom + b`, with no `atom` in `b`."""
        factor, rest = Polynomial(), Polynomial({m: c for m, c in self.terms.items() if atom not in m}, self.constant)
        for monomial, coefficient in self.terms.items():
            if atom in monomial:
                others = monomial[: monomial.index(atom)] + monomial[monomial.index(atom) + 1 :]
                factor += Polynomial({others: coefficient}) if others else coefficient
        return factor, rest

    def interval(self) -> Interval:
        """Its range if each atom varies on its own."""
        least = most = self.constant
        for monomial, coefficient in self.terms.items():
            low, high = monomial[0].interval
            for atom in monomial[1:]:
                low, high = multiply((low, high), atom.interval)
            if coefficient < 0:
                low, high = high, low
            least, most = least + low * coefficient, most + high * coefficient
        return least, most

    def expr(self, dtype: DType) -> Expr:
        """An expression of `dtype` with this value, wrapped. What varies least comes first."""
        if len(self.terms) == 1 and not self.constant:
            (((atom, *others), coefficient),) = self.terms.items()
            if not others and coefficient == 1 and atom.expr.dtype is dtype:
                return atom.expr
        ordered = sorted(self.terms.items(), key=lambda term: (term[1] < 0, [atom.order for atom in term[0][::-1]]))
        parts: list[tuple[int, list[Expr]]] = [(c, [build.cast(atom.expr, dtype) for atom in m]) for m, c in ordered]
        parts.insert(len(parts) if parts and parts[0][0] > 0 else 0, (self.constant, []))
        total: Expr | None = None
        for coefficient, factors in parts:
            subtracts = coefficient < 0 and total is not None
            if scale := wrap(-coefficient if subtracts else coefficient, dtype):
                term, *rest = factors + [IntImm(scale, dtype)] * (scale != 1 or not factors)
                for factor in rest:
                    term = Call(ops.MUL, (term, factor), dtype)
                total = term if total is None else Call(ops.SUB if subtracts else ops.ADD, (total, term), dtype)
        return IntImm(0, dtype) if total is None else total


def multiply(a: Interval, b: Interval) -> Interval:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def contains(outer: Interval, inner: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
