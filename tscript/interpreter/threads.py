"""A GPU's threads at run time: their blocks and warps, and the races between them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from tscript.core.diagnostics import Span
from tscript.interpreter.memory import Memory, Pointer

_LANE_AXES = ("threadIdx.z", "threadIdx.y", "threadIdx.x")  # the last varies fastest along a warp


@dataclass(eq=False)
class Warp:
    synced: int = 0  # the time of its last barrier
    lanes: set[int] = field(default_factory=set)


@dataclass(eq=False)
class ThreadBlock:
    size: int = 0
    synced: int = 0
    shared: dict[Hashable, Pointer] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Thread:
    block: ThreadBlock
    warp: Warp
    lane: int
    indices: Mapping[str, int]  # along each axis, those of its block included
    frame: list[Any]

    def title(self, beside: Thread) -> str:
        """Its indices, where they differ from those of another thread."""
        differing = [f"{axis}={index}" for axis, index in self.indices.items() if index != beside.indices[axis]]
        return f"the thread with {', '.join(differing)}"


def threads_of_block(place: Mapping[str, int], extents: Mapping[str, int], warp_size: int) -> list[Thread]:
    """Each virtual thread, and any other axis that no hardware has, gets warps of its own."""
    axes = [*(axis for axis in extents if axis not in _LANE_AXES), *(axis for axis in _LANE_AXES if axis in extents)]
    block, threads, warps = ThreadBlock(), [], dict[Hashable, Warp]()
    for values in product(*[range(extents[axis]) for axis in axes]):
        indices, flat = dict(zip(axes, values, strict=True)), 0
        for axis in _LANE_AXES:
            flat = flat * extents.get(axis, 1) + indices.get(axis, 0)
        virtual = [index for axis, index in indices.items() if axis not in _LANE_AXES]
        warp = warps.setdefault((flat // warp_size, *virtual), Warp())
        warp.lanes.add(flat % warp_size)
        threads.append(Thread(block, warp, flat % warp_size, {**place, **indices}, []))
    block.size = len(threads)
    return threads


class _Access(NamedTuple):
    time: int
    span: Span | None


class Grid:
    """One launch of a kernel. Two accesses to an element race unless a barrier of both threads lies between them.

    Threads may write the same value at once, as TVM's kernels often do.
    """

    thread: Thread  # the one that is running

    def __init__(self) -> None:
        self.span: Span | None = None  # of the step that is running
        self.time = 0  # counts barriers
        self._readers: dict[Hashable, dict[Thread, _Access]] = {}  # since the last write
        self._writers: dict[Hashable, tuple[Any, dict[Thread, _Access]]] = {}  # with the value that they all wrote

    def synchronize(self, group: ThreadBlock | Warp) -> None:
        self.time += 1
        group.synced = self.time

    def shared(self, site: Hashable, scope: str, allocate: Callable[..., Pointer], *sizes: int) -> Pointer:
        """The memory that one statement gives a block or a warp. As on a GPU, a loop gets the same each time round."""
        made, key = self.thread.block.shared, (site, scope == "warp" and self.thread.warp, sizes)
        if key not in made:
            made[key] = allocate(*sizes)
        return made[key]

    def read(self, cell: Hashable) -> str | None:
        """Notes a read, and describes the race that it is part of, if any."""
        self._readers.setdefault(cell, {})[self.thread] = _Access(self.time, self.span)
        _, writers = self._writers.get(cell, (None, {}))
        if not writers or self.thread in writers or any(map(self._comes_before, writers, writers.values())):
            return None
        return self._race("reads", writers, "writes")

    def write(self, cell: Hashable, memory: Memory, value: Any) -> str | None:
        access, (old, writers) = _Access(self.time, self.span), self._writers.get(cell, (None, {}))
        race = self._race("writes", writers, "writes")
        if race and (old == value or (old != old and value != value)):
            writers[self.thread] = access
            return None
        self._writers[cell] = value, {self.thread: access}
        return self._race("writes", self._readers.pop(cell, {}), "reads") or race

    def _comes_before(self, other: Thread, access: _Access) -> bool:
        own = self.thread
        if other.block is not own.block:
            return False
        return (
            other is own or access.time < own.block.synced or (other.warp is own.warp and access.time < own.warp.synced)
        )

    def _race(self, does: str, others: Mapping[Thread, _Access], other_does: str) -> str | None:
        own = self.thread
        for other, access in others.items():
            if not self._comes_before(other, access):
                reason = "with no barrier between them" if other.block is own.block else "in another block"
                second = f"{other.title(own)} {other_does} it{_at(access.span)}"
                return f"{own.title(other)} {does} it{_at(self.span)}, and {second}, {reason}"
        return None


def _at(span: Span | None) -> str:
    return f" at {span.where}" if span else ""
