"""Finds two iterations of a parallel loop that touch one element, where at least one writes it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tscript.interpreter.memory import Memory
from tscript.interpreter.threads import Grid


class Race(NamedTuple):
    message: str
    is_shared: bool = False  # in a GPU's shared memory, where a barrier would end it


class ParallelLoop:
    """One run of a parallel loop."""

    def __init__(self, counter: str) -> None:
        self.title = f"the parallel loop over `{counter}`"
        self.iteration = 0
        self._writers: dict[Hashable, int] = {}
        self._readers: dict[Hashable, int] = {}

    def read(self, cell: Hashable) -> str | None:
        """Notes a read, and describes the race that it is part of, if any."""
        writer = self._writers.get(cell)
        if writer is None:
            self._readers.setdefault(cell, self.iteration)
        return None if writer is None or writer == self.iteration else self._race("reads", writer, "writes")

    def write(self, cell: Hashable, memory: Memory | None = None, value: Any = None) -> str | None:
        """Each iteration may write movable memory afresh."""
        is_scratch = memory is not None and memory.is_movable
        reader = self._readers.get(cell, self.iteration)
        if reader != self.iteration:
            return self._race("writes", reader, "reads")
        writer, self._writers[cell] = self._writers.get(cell, self.iteration), self.iteration
        return None if is_scratch or writer == self.iteration else self._race("writes", writer, "writes")

    def _race(self, does: str, other: int, other_does: str) -> str:
        return f"iteration {self.iteration} of {self.title} {does} it, and iteration {other} {other_does} it"


class Races:
    """The parallel loops and the kernel that are running, outermost first, and the races yet to be reported."""

    def __init__(self) -> None:
        self.loops: list[ParallelLoop | Grid] = []
        self.grid: Grid | None = None
        self.found: list[Race] = []

    def enter_loop(self, counter: str) -> None:
        self.loops.append(ParallelLoop(counter))

    def start_iteration(self, iteration: int) -> None:
        assert isinstance(self.loops[-1], ParallelLoop)
        self.loops[-1].iteration = iteration

    def leave_loop(self) -> None:
        self.loops.pop()

    @contextmanager
    def watching(self, grid: Grid) -> Iterator[Grid]:
        outer, self.grid = self.grid, grid
        self.loops.append(grid)
        yield grid
        self.loops.pop()
        self.grid = outer
