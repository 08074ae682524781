"""The refusal of a step, and the words for a dependence that stands in its way."""

from __future__ import annotations

from typing import Any

from tscript.analysis.accesses import Access
from tscript.analysis.dependences import Dependence
from tscript.core.diagnostics import ScriptError
from tscript.nodes import Load, Node, Var
from tscript.writing.excerpts import clipped


class ScheduleError(ScriptError):
    """A step that cannot be taken, or that could change a result. The schedule stays as it was."""

    dependence: Dependence | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.span, self.hint)


def refusal(message: str, node: Node | None = None, hint: str | None = None) -> ScheduleError:
    return ScheduleError(message, None if node is None else node.span, hint)


def conflict(found: Dependence, consequence: str, hint: str | None = None) -> ScheduleError:
    """The accesses are described later, since finding their iterations takes time that a planner need not spend."""
    error = ScheduleError(consequence, found.second.node.span or found.second.stmt.span, hint)
    error.dependence = found
    return error


def described(found: Dependence) -> str:
    """Lines for the two accesses, in the order in which the program runs them."""
    witness = found.witness
    iterations = (witness.first, witness.second) if witness else ({}, {})
    lines = [_access(access, at) for access, at in zip((found.first, found.second), iterations, strict=True)]
    if witness is None:
        lines.append(f"it is not known whether they meet, since {found.doubt}")
    elif witness.element:
        lines.append(f"both are {found.first.buffer.name}[{', '.join(map(str, witness.element))}]")
    return "".join(f"\n  {line}" for line in lines)


def _access(access: Access, iteration: dict[Var, int]) -> str:
    node = access.node
    text = clipped(Load(node.buffer, node.indices).script().strip(), 80) if node.indices else node.buffer.name
    span = node.span or access.stmt.span
    counters = ", ".join(f"{var.name} = {value}" for var, value in iteration.items())
    verb = "writes" if access.writes else "reads"
    return f"{f'line {span.line}' if span else 'a new statement'} {verb} `{text}`" + f" when {counters}" * bool(
        counters
    )
