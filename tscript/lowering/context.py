"""What a pass is given beside its function."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from typing import NamedTuple

from tscript.analysis.effects import Effects
from tscript.analysis.nests import has_loops
from tscript.core.diagnostics import ScriptWarning
from tscript.core.options import Options
from tscript.machine import Machine, machine_for
from tscript.nodes import OPTIMIZE, For, IRModule, Node, PrimFunc
from tscript.nodes.traversal import statements

IN_ORDER = "tscript.in_order"  # the attribute of the copy of a function that takes calls whose arguments overlap


class Note(NamedTuple):
    line: int
    text: str
    planner: str = ""  # with `primitive`, those of the step that it tells of, if it tells of one
    primitive: str = ""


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

    def explain(self, node: Node, text: str, planner: str = "", primitive: str = "") -> None:
        """Say what was done with a loop, or what stood in the way."""
        if (
            self._notes is not None
            and node.span
            and (note := Note(node.span.line, text, planner, primitive)) not in self._notes
        ):
            self._notes.append(note)

    def break_promise(self, loop: For, text: str) -> None:
        """Say that a loop loses its kind. A build warns of it if the kind is the author's, and not the optimiser's."""
        self.explain(loop, text)
        if self._promises and loop.span and (loop.span, loop.kind) in self._promises.open:
            self._promises.open.remove((loop.span, loop.kind))
            self._promises.broken.append(ScriptWarning(text, loop.span))

    @property
    def is_explaining(self) -> bool:
        return self._notes is not None

    def optimizes(self, func: PrimFunc) -> bool:
        """Whether a pass may reorder its statements, and take different parameters to be different memory."""
        is_wanted = self.options.optimize and func.attrs.get(OPTIMIZE, True) and not func.attrs.get(IN_ORDER)
        return bool(is_wanted) and has_loops(func.body)

    def fresh_name(self, hint: str) -> str:
        """A name for a new function of the module."""
        name, number = hint, 0
        while name in self._taken:
            number += 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name


def optimization(run: Callable[[PrimFunc, Context], PrimFunc]) -> Callable[[PrimFunc, Context], PrimFunc]:
    """Makes a pass one that only optimised functions get."""

    @wraps(run)
    def as_pass(func: PrimFunc, context: Context) -> PrimFunc:
        return run(func, context) if context.optimizes(func) else func

    return as_pass
