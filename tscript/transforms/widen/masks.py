"""Which lanes are active."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from tscript import ops
from tscript.nodes import Expr, build


class Mask(NamedTuple):
    """The active lanes of one vector. It may name mutable variables, which `break` and `continue` then narrow."""

    lanes: Expr | None = None  # None where all are active
    is_live: bool = True  # whether some lane is sure to be active, so that uniform code needs no guard

    def within(self, condition: Expr) -> Expr:
        return condition if self.lanes is None else build.call(ops.AND, self.lanes, condition)

    def narrowed(self, condition: Expr) -> Mask:
        return Mask(self.within(condition), is_live=False)

    def select(self, active: Expr, inactive: Expr) -> Expr:
        return active if self.lanes is None else build.call(ops.SELECT, self.lanes, active, inactive)


def any_lane(vectors: Iterable[Expr | None]) -> Expr:
    known = [vector for vector in vectors if vector is not None]
    return build.call(ops.ANY_LANE, reduce(lambda a, b: build.call(ops.OR, a, b), known))


def any_active(masks: Sequence[Mask]) -> Expr:
    return any_lane(mask.lanes for mask in masks)
