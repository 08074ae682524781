"""`for` over the items of arrays and of constant lists, which is a loop over their index."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Buffer, Expr, IntImm, build
from tscript.reading import arrays, views
from tscript.reading.context import Context
from tscript.reading.forms.loops import Loops
from tscript.reading.values import ConstantArray, GrowingList, Slices, as_index


@dataclass
class Items:
    """What a loop goes over: how many items, and the item at an index."""

    count: Expr
    item: Callable[[Expr], Any]
    description = "the items of an array, which need `for`"


def is_run_time_sequence(value: Any) -> bool:
    if isinstance(value, Loops):
        return value.as_range is None and not value.is_grid
    return isinstance(value, Buffer | Slices | arrays.Elementwise | Items)


def items_of(context: Context, value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, Loops):
        return _counted(context, value)
    if isinstance(value, list | tuple) and not isinstance(value, ConstantArray) and _are_records(value):
        return zipped(context, *zip(*value, strict=True))
    if type(value) in (list, tuple) and _is_progression(value):  # as `reversed(range(n))` is, for a constant `n`
        return Items(IntImm(len(value)), lambda at: at * (value[1] - value[0]) + value[0])
    buffer = arrays.as_buffer(context, value)
    if not buffer.shape:
        raise ScriptError(f"`{buffer.name}` has no dimensions, so it has no items")
    if isinstance(value, GrowingList):
        value.lengths.add(buffer.shape[0])
    span = context.span
    if len(buffer.shape) == 1:
        return Items(buffer.shape[0], lambda at: build.load(buffer, [at], span=span))
    return Items(buffer.shape[0], lambda at: Slices(buffer, views.with_whole_axes(buffer, [at]), span, is_view=True))


def _is_progression(values: Any) -> bool:
    are_small = all(type(each) is int and abs(each) < 2**30 for each in values)
    return are_small and len({second - first for first, second in pairwise(values)}) == 1


def _are_records(values: Any) -> bool:
    """Tuples of one length, whose fields may differ in type."""
    return bool(values) and all(isinstance(each, tuple) and len(each) == len(values[0]) > 0 for each in values)


def _counted(context: Context, loops: Loops) -> Items:
    loop = loops.nest[0]
    step = IntImm(1) if loop.step is None else loop.step
    if not isinstance(step, IntImm):
        raise ScriptError("this range needs a constant step", hint="write a `for` statement over the range itself")
    start = views.settled(context, loop.start, "start")
    count = views.settled(context, _trip_count(start, loop.stop, step.value), "count")
    return Items(count, lambda at: start + at * step.value)


def _trip_count(start: Expr, stop: Expr, step: int) -> Expr:
    distance = stop - start if step > 0 else start - stop
    return build.apply(ops.MAX, (distance + (abs(step) - 1)) // abs(step), 0)


def enumerated(context: Context, iterable: Any, start: Any = 0) -> Items:
    items, first = items_of(context, iterable), views.settled(context, as_index(start, "`start`"), "start")
    return Items(items.count, lambda at: (at + first, items.item(at)))


def zipped(context: Context, *iterables: Any, strict: Any = False) -> Items:
    parts = [items_of(context, each) for each in iterables]
    counts = list(dict.fromkeys(part.count for part in parts))
    for count in counts[1:] if strict else ():
        arrays.require_equal(context, counts[0], count)
    return Items(reduce(partial(build.apply, ops.MIN), counts), lambda at: tuple(part.item(at) for part in parts))


def backwards(context: Context, iterable: Any, /) -> Items:
    items = items_of(context, iterable)
    count = views.settled(context, items.count, "count")
    return Items(count, lambda at: items.item(count - 1 - at))


def index_count(context: Context, items: Items) -> Expr:
    """The count, in the type that the loop's index has."""
    return build.cast(items.count, INT64 if context.is_generic else build.common_type(items.count.dtype, INT32))
