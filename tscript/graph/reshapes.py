"""Proves that a nest copies its input in order, as a reshape or a squeeze does.

A reshape's indices divide by symbolic sizes, which isl cannot do. So each remainder is written with its quotient, and
the quotients must cancel in the flat index.
"""

from __future__ import annotations

from collections import Counter

from tscript import ops
from tscript.arith.polynomials import Atom, Polynomial
from tscript.core.dtypes import INT64
from tscript.graph.nests import Nest
from tscript.nodes import Block, Call, Expr, IntImm, Load, Node, Store, Var
from tscript.nodes.traversal import bottom_up, walk
from tscript.ops.records import Effect

_MAX_NODES = 2000
_RING = {ops.ADD: Polynomial.__add__, ops.SUB: Polynomial.__sub__, ops.MUL: Polynomial.__mul__}


def copies_in_order(nest: Nest) -> bool:
    load = nest.moved
    if load is None or sum(1 for _ in walk(load.indices)) > _MAX_NODES:
        return False
    algebra = _Algebra(nest)
    (source, source_count), (target, target_count) = algebra.flat(load), algebra.flat(nest.stores[0])
    return (source - target).value == 0 and (source_count - target_count).value == 0


class _Algebra:
    def __init__(self, nest: Nest) -> None:
        self.forms: dict[Node, Polynomial] = {}
        self.greatest: dict[Atom, Polynomial] = {}  # of each counter and each size; none is negative
        self.quotients: dict[object, Atom] = {}
        self.parts: dict[Atom, tuple[Polynomial, Polynomial]] = {}  # the dividend and the divisor of each quotient
        self.atoms = 0
        for loop in nest.loops:
            last = self.form(loop.stop) - 1
            self.forms[loop.var] = Polynomial() if last.value == 0 else Polynomial.of(self._atom(loop.var, last))
        for block in nest.inner:
            for axis in block.axes if isinstance(block, Block) else ():
                self.forms[axis.var] = self.form(axis.value)

    def flat(self, access: Load | Store) -> tuple[Polynomial, Polynomial]:
        """The flat index, and the count of the buffer's elements."""
        total, count = Polynomial(), Polynomial(constant=1)
        for index, size in zip(access.indices, map(self.form, access.buffer.shape), strict=True):
            total, count = total * size + self.form(index), count * size
        return total, count

    def form(self, expr: Expr) -> Polynomial:
        for node in bottom_up(expr, self.forms, lambda node: node.args if isinstance(node, Call) else ()):
            self.forms[node] = self._form_of(node)
        return self.forms[expr]

    def _form_of(self, node: Expr) -> Polynomial:
        if isinstance(node, IntImm):
            return Polynomial(constant=node.value)
        if isinstance(node, Call) and all(
            each.dtype.kind == "int" and each.dtype.bits >= 32 for each in (node, *node.args)
        ):
            a, b = self.forms[node.args[0]], self.forms[node.args[-1]]
            if node.op is ops.CAST:
                return a
            if node.op in _RING:
                return _RING[node.op](a, b)
            if node.op in (ops.FLOORDIV, ops.FLOORMOD) and self._is_monotonic(b) and b.value != 0:
                return self._quotient(a, b) if node.op is ops.FLOORDIV else a - self._quotient(a, b) * b
        atom = self._atom(node)
        if isinstance(node, Var) and node.is_size:
            self.greatest[atom] = Polynomial.of(atom)
        return Polynomial.of(atom)

    def _atom(self, expr: Expr, greatest: Polynomial | None = None) -> Atom:
        self.atoms += 1
        atom = Atom(expr, self.atoms, INT64.limits, frozenset(), Effect.PURE)
        if greatest is not None:
            self.greatest[atom] = greatest
        return atom

    def _is_monotonic(self, form: Polynomial) -> bool:
        """Whether it is never negative, and grows with each counter."""
        return min([form.constant, *form.terms.values()]) >= 0 and all(atom in self.greatest for atom in form.atoms())

    def _quotient(self, dividend: Polynomial, divisor: Polynomial) -> Polynomial:
        whole = _exact_part(dividend, divisor)
        rest = dividend - whole * divisor
        if self._is_monotonic(rest) and ((divisor - self._at_most(rest)).value or 0) > 0:
            return whole
        for (atom, *others), coefficient in rest.terms.items():
            if atom in self.parts and coefficient == 1 and not others:  # (x // a + y) // b is (x + y * a) // (a * b)
                inner, first = self.parts[atom]
                return whole + self._quotient(inner + (rest - Polynomial.of(atom)) * first, first * divisor)
        if (key := (rest.key, divisor.key)) not in self.quotients:
            self.quotients[key] = self._atom(IntImm(0))
            self.parts[self.quotients[key]] = rest, divisor
        return whole + Polynomial.of(self.quotients[key])

    def _at_most(self, form: Polynomial) -> Polynomial:
        total = Polynomial(constant=form.constant)
        for monomial, coefficient in form.terms.items():
            term = Polynomial(constant=coefficient)
            for atom in monomial:
                term *= self.greatest[atom]
            total += term
        return total


def _exact_part(dividend: Polynomial, divisor: Polynomial) -> Polynomial:
    """The quotient of those terms that a divisor of one term divides."""
    divisors = [*divisor.terms.items(), *([((), divisor.constant)] if divisor.constant else [])]
    whole = Polynomial()
    for monomial, coefficient in (*dividend.terms.items(), ((), dividend.constant)) if len(divisors) == 1 else ():
        factors, scale = divisors[0]
        if coefficient and coefficient % scale == 0 and Counter(factors) <= Counter(monomial):
            left = tuple((Counter(monomial) - Counter(factors)).elements())
            whole += Polynomial({left: coefficient // scale}) if left else coefficient // scale
    return whole
