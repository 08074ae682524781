"""Integers whose lanes are one scalar plus known offsets, such as `i * n + 2`, `i // 2` or `i % 8`."""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Atom, Polynomial
from tscript.core.dtypes import INT64, DType
from tscript.nodes import Expr, IntImm, Shuffle, build
from tscript.ops.scalars import wrap
from tscript.transforms.widen.variance import Variance


class Affine(NamedTuple):
    """Lane `l` is `first + stride * l + offsets[l]`. The offsets start at 0, and are all 0 unless the stride is."""

    first: Polynomial
    stride: Polynomial
    offsets: tuple[int, ...]

    @property
    def distances(self) -> tuple[int, ...] | None:
        """The distance of each lane from the first, if those are constants."""
        stride = self.stride.value
        return None if stride is None else tuple(stride * lane + each for lane, each in enumerate(self.offsets))

    def expr(self, dtype: DType) -> Expr:
        """A scalar, if the lanes are equal."""
        first = self.first.expr(dtype)
        if any(self.offsets):
            return build.apply(ops.ADD, first, constant_vector(self.offsets, dtype))
        return first if self.stride.value == 0 else build.ramp(first, self.stride.expr(dtype), len(self.offsets))


def constant_vector(values: tuple[int, ...], dtype: DType) -> Expr:
    return Shuffle(tuple(IntImm(wrap(value, dtype), dtype) for value in values), tuple(range(len(values))))


def _from_distances(first: Polynomial, distances: list[int]) -> Affine:
    stride = distances[1] - distances[0]
    offsets = [each - distances[0] for each in distances]
    is_linear = all(each == stride * lane for lane, each in enumerate(offsets))
    return Affine(
        first + distances[0],
        Polynomial(constant=stride * is_linear),
        tuple(0 if is_linear else each for each in offsets),
    )


class AffineLanes:
    """For the vector whose lane `l` does the iteration `base + l`."""

    def __init__(self, facts: Analyzer, variance: Variance, base: Expr, lanes: int) -> None:
        self.facts, self.variance, self.lanes = facts, variance, lanes
        self.counter = facts.atom(variance.loop.var)
        self.base = facts.exact(base)

    def of(self, form: Polynomial) -> Affine | None:
        if not form.is_stable:
            return None
        first, stride, offsets = form, Polynomial(), [0] * self.lanes
        for atom in dict.fromkeys(each for each in form.atoms() if self._varies(each)):
            factor = form.split(atom)[0]
            part = None if any(map(self._varies, factor.atoms())) else self._of_atom(atom)
            if part is None or (any(part.offsets) and factor.value is None):
                return None
            first += factor * (part.first - Polynomial.of(atom))
            stride += factor * part.stride
            offsets = [total + factor.constant * each for total, each in zip(offsets, part.offsets, strict=True)]
        found = Affine(first, stride, tuple(offsets))
        if not any(offsets):
            return found
        return None if found.distances is None else _from_distances(first, list(found.distances))

    def _varies(self, atom: Atom) -> bool:
        return not self.variance.varying.isdisjoint(atom.variables)

    def _of_atom(self, atom: Atom) -> Affine | None:
        if atom is self.counter:
            return Affine(self.base, Polynomial(constant=1), (0,) * self.lanes)
        if atom.division is None:
            return None
        op, dividend, divisor = atom.division
        inner = self.of(dividend)
        if inner is None or inner.distances is None or divisor >= 2**62:
            return None
        # Lane `l` of the dividend is `aligned + rests[l]`, where `aligned` is a multiple of `unit`, as the divisor is.
        unit = gcd(divisor, *inner.first.terms.values())
        aligned = inner.first - inner.first.constant % unit
        rests = [inner.first.constant % unit + each for each in inner.distances]
        if unit < divisor and not all(0 <= rest < unit for rest in rests):
            return None
        whole = self.facts.form(build.call(op, aligned.expr(INT64), IntImm(divisor, INT64)))
        return _from_distances(whole, [rest // divisor if op is ops.FLOORDIV else rest % divisor for rest in rests])
