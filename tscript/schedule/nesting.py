"""New loops around a block, one for each axis, over the part of it that some accesses need or provide."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from math import gcd
from typing import NamedTuple

from tscript import ops
from tscript.analysis.accesses import Access
from tscript.analysis.nests import mentions, nested
from tscript.analysis.regions import Box, bounds, varying
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.arith.prover import System
from tscript.arith.ranges import range_of
from tscript.arith.variation import Variation
from tscript.core.dtypes import INT64
from tscript.nodes import Axis, Block, Body, Expr, For, IntImm, Var, build
from tscript.schedule.counting import fits
from tscript.transforms.substitute import defined_variables


class Span(NamedTuple):
    """The values from `first` to `last`, in steps."""

    first: Expr
    last: Expr
    step: int = 1


def span_of(facts: Analyzer, accesses: Iterable[Access], dimension: int, inner: Set[Var]) -> Span | None:
    """The indices along a dimension, for all values of `inner`. None if they could be any."""
    boxes: list[Box] = []
    step = 0
    for access in accesses:
        facts.bind_all(access.elements)
        form, inner = facts.form(access.indices[dimension]), inner | {loop.var for loop in access.elements}
        if (box := bounds(facts, form, inner)) is None or not all(_is_plain(facts, end) for end in box):
            return None
        boxes.append(box)
        for term, scale in form.terms.items():
            if any(map(varying(inner), term)) and len(set(Polynomial({term: 1}).interval())) > 1:
                step = gcd(step, scale)
        step = gcd(step, 1 if (gap := (box[0] - boxes[0][0]).value) is None else gap)
    return (
        _hull(facts, [Span(low.expr(INT64), high.expr(INT64)) for low, high in boxes])._replace(step=step or 1)
        if boxes
        else None
    )


def _is_plain(facts: Analyzer, end: Polynomial) -> bool:
    """Whether a bound cannot wrap, and the prover can follow it, as it must to see that the span is enough."""
    system = System(Variation(facts, set(facts.loops)))
    system.term(end)
    return fits(facts, end) and (system.doubt is None or end.variables.isdisjoint(facts.loops))


def meeting_spans(
    block: Block, own: Sequence[Access], others: Sequence[Access], facts: Analyzer, inner: Set[Var]
) -> list[Span | None]:
    """For each axis of a block, the values at which its own accesses can meet the others, for all values of `inner`."""
    facts.bind_all(block.body)
    variables = set(defined_variables(block))

    def span(axis: Axis, access: Access) -> Span | None:
        theirs = [each for each in others if each.memory is access.memory]
        for dimension, index in enumerate(access.indices if all(e.buffer is access.buffer for e in theirs) else ()):
            touched = span_of(facts, theirs, dimension, inner) if mentions(index, axis.var) else None
            if touched and (found := _inverted(facts, index, axis, variables, touched)):
                return found
        return None

    linked = [each for each in own if any(other.memory is each.memory for other in others)]
    spans = ([span(axis, access) for access in linked] for axis in block.axes)
    return [None if None in each or not each else _hull(facts, list(filter(None, each))) for each in spans]


def _hull(facts: Analyzer, spans: Sequence[Span]) -> Span:
    first, last = spans[0].first, spans[0].last
    for each in spans[1:]:
        first, last = build.apply(ops.MIN, first, each.first), build.apply(ops.MAX, last, each.last)
    are_aligned = all(
        each.step == spans[0].step and facts.form(each.first).key == facts.form(first).key for each in spans
    )
    return Span(facts.canonical(first), facts.canonical(last), spans[0].step if are_aligned else 1)


def _inverted(facts: Analyzer, index: Expr, axis: Axis, inner: Set[Var], span: Span) -> Span | None:
    """The values of an axis for which an index lies in a span. `facts` must not know the axis's value."""
    factor, rest = facts.form(index).split(facts.atom(axis.var))
    scale, box = factor.value, bounds(facts, rest, inner)
    if not scale or axis.var in rest.variables or box is None:
        return None
    low, high = facts.exact(span.first) - box[1], facts.exact(span.last) - box[0]
    low, high = (low, high) if scale > 0 else (high * -1, low * -1)
    if not (fits(facts, low + abs(scale)) and fits(facts, high)):
        return None
    step = span.step if abs(scale) == 1 and box[0].key == box[1].key else 1
    return Span((low + (abs(scale) - 1)).expr(INT64) // abs(scale), high.expr(INT64) // abs(scale), step)


def nest_over(
    block: Block,
    spans: Sequence[Span | None],
    facts: Analyzer,
    *,
    keeps_units: bool,
    condition: Callable[[list[For], list[Expr]], Expr] | None = None,
) -> Body:
    """`facts` knows the place of the nest. An axis with no span gets its whole range, and none leaves its range."""
    loops: list[For] = []
    values: list[Expr] = []
    tests: list[Expr] = []
    for axis, span in zip(block.axes, spans, strict=True):
        first, count, step = _clipped(axis, span, facts)
        is_narrow = all(fits(facts, form, axis.var.dtype) for form in (first, count, first + (count - 1) * step))
        dtype = axis.var.dtype if is_narrow else INT64
        value = first
        if keeps_units or count.value != 1:
            loops.append(
                For(IntImm(0, dtype), count.expr(dtype), None, Var(f"ax{len(loops)}", dtype), (), span=block.span)
            )
            facts.bind_loop(loops[-1])
            value = first + facts.exact(loops[-1].var) * step
        values.append(value.expr(dtype))
        if not facts.is_nonnegative(value - facts.exact(axis.start)):
            tests.append(axis.start <= values[-1])
        if not facts.is_nonnegative(facts.exact(axis.stop) - value - 1):
            tests.append(values[-1] < axis.stop)
    predicate = build.all_of([*tests, *([condition(loops, values)] if condition else [])])
    axes = (
        axis.replace(value=build.cast(value, axis.var.dtype)) for axis, value in zip(block.axes, values, strict=True)
    )
    return nested(loops, (block.replace(axes=tuple(axes), predicate=None if predicate is build.TRUE else predicate),))


def _clipped(axis: Axis, span: Span | None, facts: Analyzer) -> tuple[Polynomial, Polynomial, int]:
    """The first value, the count and the step. A constant count is worth a condition, since it can be vectorized."""
    start, stop = facts.exact(axis.start), facts.exact(axis.stop)
    whole = start, stop - start, 1
    if span is None:
        return whole
    first, last = facts.exact(span.first), facts.exact(span.last)
    low = start if span.step == 1 and facts.is_nonnegative(start - first) else first
    high = stop - 1 if facts.is_nonnegative(last - stop + 1) else last
    if (last - first).value is None or (high - low).value is not None:
        first, last = low, high
    if not fits(facts, last - first + span.step):
        return whole
    count = facts.exact((last - first).expr(INT64) // span.step) + 1
    least, most = range_of(count)
    count = Polynomial(constant=least) if least == most else count
    return whole if facts.is_nonnegative(count - (stop - start)) else (first, count, span.step)
