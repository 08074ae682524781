"""The steps that make views, and that load and store through them."""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from tscript.dtypes import DType
from tscript.interpreter import lanes
from tscript.interpreter.code import ALWAYS, RACES, Code, Registers
from tscript.interpreter.views import View
from tscript.nodes import Buffer


def add_view(c: Code, buffer: Buffer, layout: list[int]) -> int:
    """`layout` is the pointer, the offset, the shape and the strides. The view is kept while they stay the same."""
    out, seen, read, rank = c.register(), c.register(), itemgetter(*layout), len(buffer.shape)

    def step(r: Registers) -> None:
        if (values := read(r)) != r[seen]:
            data, offset, *sizes = r[seen] = values
            r[out] = View(buffer, r[RACES], data, offset, sizes[:rank], sizes[rank:])

    c.add(step)
    return out


def _locator(indices: list[int]) -> Callable[[View, Registers], int | None]:
    """The position of a scalar where finding it takes no more than arithmetic, and None where it does."""

    def in_one_axis(view: View, r: Registers) -> int | None:
        index: int = r[indices[0]]
        if index in view.ranges[0] and view.is_plain and not view.races.loops:
            return view.first + index * view.strides[0]
        return None

    def in_two_axes(view: View, r: Registers) -> int | None:
        row: int = r[indices[0]]
        column: int = r[indices[1]]
        if row in view.ranges[0] and column in view.ranges[1] and view.is_plain and not view.races.loops:
            return view.first + row * view.strides[0] + column * view.strides[1]
        return None

    def in_any(view: View, r: Registers) -> int | None:
        position = view.first
        for axis, register in enumerate(indices):
            if r[register] not in view.ranges[axis]:
                return None
            position += r[register] * view.strides[axis]
        return position if view.is_plain and not view.races.loops else None

    return {1: in_one_axis, 2: in_two_axes}.get(len(indices), in_any)


def add_load(c: Code, source: int, indices: list[int], mask: int, dtype: DType) -> int:
    out, locate, off = c.register(), _locator(indices), lanes.zero(dtype.element)

    def scalar(r: Registers) -> None:
        view = r[source]
        position = locate(view, r)
        is_quick = position is not None and (view.marks is None or view.marks[position] == -1)
        r[out] = view.cells[position] if is_quick else view.read([r[index] for index in indices])

    def by_lane(r: Registers) -> None:
        view, values = r[source], [r[index] for index in indices]
        if (run := _run(view, values, r[mask])) is not None:
            r[out] = tuple(view.cells[run])
        else:
            r[out] = lanes.from_lanes([view.read(*lane) if lane else off for lane in view.lanes_of(values, r[mask])])

    c.add(by_lane if dtype.is_vector or mask != ALWAYS else scalar)
    return out


def add_store(c: Code, value: int, target: int, indices: list[int], mask: int, dtype: DType) -> None:
    locate = _locator(indices)

    def scalar(r: Registers) -> None:
        view = r[target]
        if (position := locate(view, r)) is None:
            view.write([r[index] for index in indices], r[value])
            return
        view.cells[position] = r[value]
        if view.marks is not None:
            view.marks[position] = -1

    def by_lane(r: Registers) -> None:
        view, values = r[target], [r[index] for index in indices]
        if (run := _run(view, values, r[mask])) is not None:
            for position, number in enumerate(r[value], run.start):
                view.cells[position] = number
            return
        for lane, number in zip(view.lanes_of(values, r[mask]), lanes.as_lanes(r[value]), strict=True):
            if lane:
                view.write(lane[0], number, lane[1])

    c.add(by_lane if dtype.is_vector or mask != ALWAYS else scalar)


def _run(view: View, indices: list[Any], mask: Any) -> slice | None:
    """The cells of an access that takes neighbours, all of which need no further check."""
    is_simple = mask is True and view.is_plain and view.marks is None and not view.races.loops and view.lanes == 1
    if not (is_simple and type(view.cells) is memoryview and view.strides == (1,)):
        return None
    start, stop = indices[0][0], indices[0][-1] + 1
    is_valid = start in view.ranges[0] and stop - start == len(indices[0]) and stop <= view.ranges[0].stop
    return slice(view.first + start, view.first + stop) if is_valid and indices[0] == (*range(start, stop),) else None
