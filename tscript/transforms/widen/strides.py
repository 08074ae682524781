"""How the accesses of a flattened loop move from one lane to the next."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64
from tscript.nodes import Buffer, Expr, IntImm, Load, Store, Var, build
from tscript.transforms.widen.variance import Variance


class Position(NamedTuple):
    """An element, as a constant offset from a base that neighbouring accesses share."""

    buffer: Buffer
    base: Polynomial
    offset: int
    stride: int | None  # between lanes; None if it is not a constant

    @property
    def row(self) -> Hashable:
        return self.buffer, self.base.key

    def at(self, offset: int, count: int = 1) -> Expr:
        first = (self.base + offset).expr(INT64)
        return first if count == 1 else build.ramp(first, IntImm(1, INT64), count)


class Strides:
    def __init__(self, facts: Analyzer, variance: Variance) -> None:
        self.facts, self.variance = facts, variance

    def position(self, access: Load | Store) -> Position | None:
        """The access's position, or None unless its index is linear in the loop's counter and otherwise uniform."""
        index = access.indices[0]
        if index.dtype is not INT64 or self.variance.is_private(access.buffer.data):
            return None
        form = self.facts.form(index)
        stride, rest = form.split(self.facts.atom(self.variance.loop.var))
        if not form.is_stable or not self.variance.varying.isdisjoint(stride.variables | rest.variables):
            return None
        return Position(access.buffer, form - form.constant, form.constant, stride.value)

    def along(self, position: Position, counter: Var) -> int | None:
        """How many elements an access moves in one iteration of an inner loop."""
        step, rest = position.base.split(self.facts.atom(counter))
        return None if counter in rest.variables else step.value
