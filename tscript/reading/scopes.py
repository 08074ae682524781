"""The names that a file, a Python function or a class binds, as each of its statements sees them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.reading.context import MISSING, Context, Surroundings
from tscript.reading.functions import Function
from tscript.reading.helpers import Helper
from tscript.reading.macros import Macro
from tscript.reading.specials import Special
from tscript.reading.values import Unknown

_END = float("inf")


class Deferred:
    """The value of an import, which is looked for only if the name is used."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self._find = find

    @cached_property
    def value(self) -> Any:
        return self._find()


@dataclass(eq=False)
class Scope:
    """Each name has every value that it has had. `given` overrides them, or stands for an argument."""

    outer: Surroundings | None
    given: Mapping[str, Any]
    path: str = ""
    parameters: frozenset[str] = frozenset()
    history: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    starred: list[Callable[[str], Any]] = field(default_factory=list)  # for each `import *`, what it gives a name
    clock: int = 0

    def bind(self, name: str, value: Any) -> None:
        self.clock += 1
        self.history.setdefault(name, []).append((self.clock, value))

    def peek(self, name: str) -> Any:
        """The name's latest value, without reading a file for it."""
        scope = self
        while name not in scope.history and isinstance(scope.outer, Moment):
            scope = scope.outer.scope
        return scope.history[name][-1][1] if name in scope.history else MISSING

    @property
    def now(self) -> Moment:
        return Moment(self, self.clock)

    @property
    def end(self) -> Moment:
        return Moment(self, _END)


@dataclass
class Moment:
    scope: Scope
    time: float

    def find(self, name: str) -> Any:
        scope = self.scope
        is_given = name in scope.given
        if is_given and name not in scope.parameters and (scope.outer is None or name in scope.history):
            return scope.given[name]
        history = scope.history.get(name, [])
        past = bisect_right(history, self.time, key=lambda entry: entry[0])
        if not past and not (history and isinstance(history[0][1], Function | Macro | Helper)):  # it may come later
            starred = (value for find in reversed(scope.starred) if (value := find(name)) is not MISSING)
            return scope.outer.find(name) if scope.outer else next(starred, MISSING)
        value = history[max(past - 1, 0)][1]
        if isinstance(value, Deferred):
            return value.value
        if isinstance(value, Helper) and isinstance(value.home, Moment) and value.home.scope is scope:
            return replace(value, home=self)  # as in Python, it sees the names as they are at the call
        return scope.given[name] if is_given and isinstance(value, Unknown) else value

    def names(self) -> list[str]:
        return [*self.scope.given, *self.scope.history, *(self.scope.outer.names() if self.scope.outer else ())]


class Members(Special):
    """A module, or a class of constants. `find` gives MISSING for a name that it lacks."""

    def __init__(self, description: str, find: Callable[[str], Any]) -> None:
        self.description, self.find = description, find

    def attribute(self, context: Context, name: str) -> Any:
        value = self.find(name)
        if value is MISSING:
            raise ScriptError(f"{self.description} has no `{name}`")
        if isinstance(value, Unknown):
            raise ScriptError(f"`{name}` of {self.description} is not known while reading: {value.reason}")
        return value

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        raise ScriptError(f"{self.description} cannot be called: reading never runs Python")
