"""What a pass is given beside its function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from tscript.analysis.effects import Effects
from tscript.core.diagnostics import ScriptWarning
from tscript.core.options import Options
from tscript.machine import Machine, machine_for
from tscript.nodes import For, IRModule, Node, PrimFunc
from tscript.nodes.traversal import statements


class Note(NamedTuple):
    line: int
    text: str


class Promises:
    """The kinds that some functions give their loops, and a warning for each that lowering has not kept."""

    def __init__(self, functions: Iterable[PrimFunc]) -> None:
        self.open = {(stmt.span, stmt.kind) for stmt in statements(functions) if isinstance(stmt, For) and stmt.span}
        self.broken: list[ScriptWarning] = []


class Context:
    def __init__(
        self, module: IRModule, options: Options, notes: list[Note] | None = None, promises: Promises | None = None
    ) -> None:
        self.options = options
        self.functions = module.prim_funcs  # as they were before this pass
        self._taken = set(module.names)
        self._notes, self._promises = notes, promises

    @property
    def machine(self) -> Machine:
        return machine_for(self.options)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.functions)

    def explain(self, node: Node, text: str) -> None:
        """Say what was done with a loop, or what stood in the way."""
        if self._notes is not None and node.span and (note := Note(node.span.line, text)) not in self._notes:
            self._notes.append(note)

    def break_promise(self, loop: For, text: str) -> None:
        """Say that a loop loses its kind. A build warns of it if the kind is the author's, and not the optimiser's."""
        self.explain(loop, text)
        if self._promises and loop.span and (loop.span, loop.kind) in self._promises.open:
            self._promises.open.remove((loop.span, loop.kind))
            self._promises.broken.append(ScriptWarning(text, loop.span))

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For work on loops that a pass has made itself."""
        notes, self._notes = self._notes, None
        try:
            yield
        finally:
            self._notes = notes

    def fresh_name(self, hint: str) -> str:
        """A name for a new function of the module."""
        name, number = hint, 0
        while name in self._taken:
            number += 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name
