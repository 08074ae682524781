"""Finds two iterations of a parallel loop that touch one element, where at least one writes it."""

from __future__ import annotations

from collections.abc import Hashable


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

    def write(self, cell: Hashable, is_scratch: bool = False) -> str | None:
        """Each iteration may write scratch memory afresh."""
        reader = self._readers.get(cell, self.iteration)
        if reader != self.iteration:
            return self._race("writes", reader, "reads")
        writer, self._writers[cell] = self._writers.get(cell, self.iteration), self.iteration
        return None if is_scratch or writer == self.iteration else self._race("writes", writer, "writes")

    def _race(self, does: str, other: int, other_does: str) -> str:
        return f"iteration {self.iteration} of {self.title} {does} it, and iteration {other} {other_does} it"


class Races:
    """The parallel loops that are running, outermost first, and the races that the machine has yet to report."""

    def __init__(self) -> None:
        self.loops: list[ParallelLoop] = []
        self.found: list[str] = []

    def enter_loop(self, counter: str) -> None:
        self.loops.append(ParallelLoop(counter))

    def start_iteration(self, iteration: int) -> None:
        self.loops[-1].iteration = iteration

    def leave_loop(self) -> None:
        self.loops.pop()
