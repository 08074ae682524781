"""A buffer at run time: the checks and the arithmetic between its indices and its memory."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul
from typing import Any

from tscript.analysis.threads import is_shared
from tscript.interpreter.faults import StrayAccess, UndefinedBehaviour
from tscript.interpreter.memory import Pointer
from tscript.interpreter.races import Race, Races
from tscript.interpreter.values import Tensor, compact_strides, reach, untyped_pointer
from tscript.nodes import Buffer
from tscript.nodes.folding import is_constant
from tscript.ops.builtins import NEGATIVE_INDEX_HINT


class View:
    """A position counts scalars, from the start of the memory."""

    def __init__(
        self, buffer: Buffer, races: Races, data: Pointer, offset: int, shape: Sequence[int], strides: Sequence[int]
    ) -> None:
        self.buffer, self.races, self.data, self.offset, self.shape = buffer, races, data, offset, tuple(shape)
        self.watchers = () if data.memory.is_private else races.loops
        self.strides, self.has_strides = tuple(strides) or compact_strides(shape), bool(strides)
        self.memory, self.lanes, self.size = data.memory, buffer.dtype.lanes, buffer.dtype.element.bytes
        self.memory.is_reversed |= min(self.strides, default=0) < 0
        start, self.skew = divmod(data.offset, self.size)
        self.first = start + offset * self.lanes
        self.cells = self.memory.cells(buffer.dtype.element, self.skew)
        self.marks = self.memory.marks(self.size, self.skew)
        self.ranges = [range(size) for size in shape]  # the valid indices
        used = reach(shape, self.strides)
        # Then an index in range is all that a load or a store of a scalar needs.
        self.is_plain = buffer.dtype.is_number and 0 <= self.first + used.start <= len(self.cells) - len(used)

    def region(self, buffer: Buffer, starts: Sequence[int], axes: Sequence[int], shape: Sequence[int]) -> View:
        """A view of a part, which runs along `axes`. Its valid indices are those that are valid here too."""
        offset = self.offset + sum(map(mul, starts, self.strides))
        # A view that declares no offset starts at its pointer.
        data, offset = (self.address(*starts), 0) if is_constant(buffer.elem_offset, 0) else (self.data, offset)
        part = View(buffer, self.races, data, offset, shape, [self.strides[axis] for axis in axes])
        part.ranges = [
            range(max(0, self.ranges[axis].start - starts[axis]), min(size, self.ranges[axis].stop - starts[axis]))
            for axis, size in zip(axes, shape, strict=True)
        ]
        is_missed = any(start not in self.ranges[axis] for axis, start in enumerate(starts) if axis not in axes)
        if is_missed and not self.memory.is_raw:
            part.ranges, part.cells, part.is_plain = [range(0)] * len(shape), (), False
        return part

    def address(self, *indices: int) -> Pointer:
        return self.data.moved((self.offset + sum(map(mul, indices, self.strides))) * self.size * self.lanes)

    def whole(self) -> View:
        """The view, for a use that trusts its whole shape."""
        if min(self.shape, default=1) > 0 and not self.memory.is_raw:
            used = reach(self.shape, self.strides)
            is_in_memory = 0 <= self.first + used.start * self.lanes <= len(self.cells) - len(used) * self.lanes
            if not is_in_memory or self.ranges != [range(size) for size in self.shape]:
                raise StrayAccess(f"the view {self.buffer.name} is out of range for its source")
        return self

    def tensor(self) -> Tensor:
        return Tensor(self.address(), self.buffer.dtype.standard_name, self.shape, self.strides)

    def position(self, indices: Sequence[int]) -> int:
        # Flattened, a buffer with negative strides has negative indices.
        is_trusted = not (self.memory.is_raw or (self.memory.is_reversed and not self.has_strides))
        if is_trusted and not all(map(range.__contains__, self.ranges, indices)):
            hint = NEGATIVE_INDEX_HINT if min(indices) < 0 else ""
            raise StrayAccess(f"{self._named(indices)} is out of range for the shape {self.shape}{hint}")
        position: int = self.first + sum(map(mul, indices, self.strides)) * self.lanes
        if not 0 <= position <= len(self.cells) - self.lanes:
            raise StrayAccess(f"{self._named(indices)} lies outside the memory that it views")
        return position

    def _named(self, indices: Sequence[int]) -> str:
        return f"{self.buffer.name}[{', '.join(map(str, indices)) or '()'}]"

    def _report(self, indices: Sequence[int], race: str) -> None:
        is_on_gpu = self.races.grid is not None and is_shared(self.buffer.scope)
        self.races.found.append(Race(f"a race on {self._named(indices)}: {race}", is_on_gpu))

    def read(self, indices: Sequence[int], lane: int = 0) -> Any:
        position = self.position(indices) + lane
        for watcher in self.watchers:
            if race := watcher.read(self.memory.origin + position * self.size):
                self._report(indices, race)
        if self.marks is not None and self.marks[position] != -1:
            raise UndefinedBehaviour(f"{self._named(indices)} is read, but was never written")
        return self.cells[position]

    def write(self, indices: Sequence[int], value: Any, lane: int = 0) -> None:
        position = self.position(indices) + lane
        for watcher in self.watchers:
            if race := watcher.write(self.memory.origin + position * self.size, self.memory, value):
                self._report(indices, race)
        if self.marks is not None:
            self.marks[position] = -1
        self.cells[position] = value if self.buffer.dtype.is_number else untyped_pointer(value)

    def lanes_of(self, indices: Sequence[Any], mask: Any) -> list[tuple[Sequence[int], int] | None]:
        """For each lane of an access its element and its lane in that, or None if it is turned off."""
        is_vector = bool(indices) and type(indices[-1]) is tuple
        elements = [(*indices[:-1], last) for last in indices[-1]] if is_vector else [indices]
        lanes = [(element, lane) for element in elements for lane in range(self.lanes)]
        is_on = mask if type(mask) is tuple else (mask,)
        share = len(lanes) // len(is_on)
        return [each if is_on[position // share] else None for position, each in enumerate(lanes)]
