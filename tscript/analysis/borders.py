"""Where along a loop its conditions, clamps and wrapped indices change their outcome."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tscript import ops
from tscript.arith.analyzer import COMPARISONS, Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial, contains
from tscript.arith.ranges import extremes, range_of
from tscript.core.dtypes import INT64
from tscript.nodes import Call, For, Var
from tscript.nodes.traversal import walk

_CHOICES = (ops.MIN, ops.MAX, ops.ABS, ops.SELECT, ops.IF_THEN_ELSE)  # away from a border, each gives a last operand
_MOST_CHOICES = 16
_SAFE = (-(2**62), 2**62)  # a difference of two such numbers fits in int64


class Border(NamedTuple):
    """A condition has one outcome before the counter reaches `start`, the other from `stop` on, and either between."""

    start: Polynomial
    stop: Polynomial


def borders(loop: For, inner: set[Var], facts: Analyzer) -> Iterator[Border]:
    """The borders that may lie within a counted loop. `inner` has the variables that the loop defines."""
    count, counter = facts.exact(loop.stop), facts.atom(loop.var)
    for form in (each for gap in _gaps(loop, facts) for each in islice(outcomes(gap, facts), _MOST_CHOICES)):
        factor, rest = form.split(counter)
        if not (slope := factor.value) or not form.is_stable or loop.var in rest.variables:
            continue
        box = extremes(rest * -1 if slope > 0 else rest + 1, lambda atom: not inner.isdisjoint(atom.variables))
        if box and all(contains(_SAFE, range_of(end)) for end in box):
            start, stop = (facts.exact((end + (abs(slope) - 1)).expr(INT64) // abs(slope)) for end in box)
            if not (facts.is_nonnegative(stop * -1) or facts.is_nonnegative(start - count)):
                yield Border(start, stop)


def _gaps(loop: For, facts: Analyzer) -> Iterator[Polynomial]:
    """Forms whose signs decide something in the loop."""
    for node in walk(loop.body):
        if not isinstance(node, Call) or not node.args or not is_index(node.args[0].dtype):
            continue
        if node.op in COMPARISONS:
            yield from facts.constraints(node, holds=node.op is not ops.NE)
        elif node.op is ops.MIN or node.op is ops.MAX:
            yield facts.exact(node.args[0]) - facts.exact(node.args[1])
        elif node.op is ops.ABS:
            yield facts.exact(node.args[0])
        elif node.op is ops.FLOORMOD or node.op is ops.MOD:
            index, period = map(facts.exact, node.args)
            wraps_often = period.value is not None and range_of(index)[1] >= 2 * period.value
            if not wraps_often and facts.is_nonnegative(period - facts.exact(loop.stop)):
                yield from (index, index - period)


def outcomes(form: Polynomial, facts: Analyzer) -> Iterator[Polynomial]:
    """The form, and what it is for each outcome of the clamps and choices in it."""
    pending = [form]
    while pending:
        yield (form := pending.pop())
        for atom in form.atoms():
            if isinstance(choice := atom.expr, Call) and choice.op in _CHOICES and is_index(choice.dtype):
                factor, rest = form.split(atom)
                pending += [factor * facts.exact(arm) + rest for arm in choice.args[-2:]]
                break
