"""The steps that make views, and that load and store through them."""

from __future__ import annotations

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from tscript.core.dtypes import DType
from tscript.interpreter import lanes
from tscript.interpreter.code import ALWAYS, RACES, Code, Frame
from tscript.interpreter.views import View
from tscript.nodes import Buffer


def add_view(code: Code, buffer: Buffer, layout: list[int]) -> int:
    """`layout` is the pointer, the offset, the shape and the strides. The view is kept while they stay the same."""
    out, seen, read, rank = code.register(), code.register(), itemgetter(*layout), len(buffer.shape)

    def step(frame: Frame) -> None:
        values = read(frame)
        if values != frame[seen]:
            data, offset, *sizes = frame[seen] = values
            frame[out] = View(buffer, frame[RACES], data, offset, sizes[:rank], sizes[rank:])

    code.add(step)
    return out


def _locator(indices: list[int]) -> Callable[[View, Frame], int | None]:
    """The position of a scalar where finding it takes no more than arithmetic, and None where it does."""

    def in_one_axis(view: View, frame: Frame) -> int | None:
        index: int = frame[indices[0]]
        if index in view.ranges[0] and view.is_plain and not view.watchers:
            return view.first + index * view.strides[0]
        return None

    def in_two_axes(view: View, frame: Frame) -> int | None:
        row: int = frame[indices[0]]
        column: int = frame[indices[1]]
        if row in view.ranges[0] and column in view.ranges[1] and view.is_plain and not view.watchers:
            return view.first + row * view.strides[0] + column * view.strides[1]
        return None

    def in_any(view: View, frame: Frame) -> int | None:
        position = view.first
        for axis, register in enumerate(indices):
            if frame[register] not in view.ranges[axis]:
                return None
            position += frame[register] * view.strides[axis]
        return position if view.is_plain and not view.watchers else None

    return {1: in_one_axis, 2: in_two_axes}.get(len(indices), in_any)


def add_load(code: Code, source: int, indices: list[int], mask: int, dtype: DType) -> int:
    out, locate, off = code.register(), _locator(indices), lanes.zero(dtype.element)

    def scalar(frame: Frame) -> None:
        view = frame[source]
        position = locate(view, frame)
        is_quick = position is not None and (view.marks is None or view.marks[position] == -1)
        frame[out] = view.cells[position] if is_quick else view.read([frame[index] for index in indices])

    def by_lane(frame: Frame) -> None:
        view, values = frame[source], [frame[index] for index in indices]
        run = _run(view, values, frame[mask])
        if run is not None:
            frame[out] = tuple(view.cells[run])
        else:
            places = view.lanes_of(values, frame[mask])
            frame[out] = lanes.from_lanes([view.read(*place) if place else off for place in places])

    code.add(by_lane if dtype.is_vector or mask != ALWAYS else scalar)
    return out


def add_store(code: Code, value: int, target: int, indices: list[int], mask: int, dtype: DType) -> None:
    locate = _locator(indices)

    def scalar(frame: Frame) -> None:
        view = frame[target]
        position = locate(view, frame)
        if position is None:
            view.write([frame[index] for index in indices], frame[value])
            return
        view.cells[position] = frame[value]
        if view.marks is not None:
            view.marks[position] = -1

    def by_lane(frame: Frame) -> None:
        view, values = frame[target], [frame[index] for index in indices]
        run = _run(view, values, frame[mask])
        if run is not None:
            for position, number in enumerate(frame[value], run.start):
                view.cells[position] = number
            return
        for lane, number in zip(view.lanes_of(values, frame[mask]), lanes.as_lanes(frame[value]), strict=True):
            if lane:
                view.write(lane[0], number, lane[1])

    code.add(by_lane if dtype.is_vector or mask != ALWAYS else scalar)


def _run(view: View, indices: list[Any], mask: Any) -> slice | None:
    """The cells of an access that takes neighbours, all of which need no further check."""
    is_simple = mask is True and view.is_plain and view.marks is None and not view.watchers and view.lanes == 1
    if not (is_simple and type(view.cells) is memoryview and view.strides == (1,)):
        return None
    start, stop = indices[0][0], indices[0][-1] + 1
    is_valid = start in view.ranges[0] and stop - start == len(indices[0]) and stop <= view.ranges[0].stop
    return slice(view.first + start, view.first + stop) if is_valid and indices[0] == (*range(start, stop),) else None
