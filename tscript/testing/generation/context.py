"""What the generator may use at one place in a program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from tscript import nodes as n
from tscript.core.dtypes import VOID, DType
from tscript.dialects import Dialect
from tscript.testing.generation.choices import Choices


@dataclass(frozen=True)
class Memory:
    """A buffer in scope. In a loop of independent iterations, `pinned` holds the only index that a dimension takes."""

    buffer: n.Buffer
    writable: bool = True
    pinned: Mapping[int, n.Var] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    variables: tuple[n.Var, ...] = ()
    assignable: tuple[n.Var, ...] = ()
    memories: tuple[Memory, ...] = ()
    loops: tuple[n.For, ...] = ()  # those whose variables are in scope, without their bodies
    may_break: bool = False
    may_return: bool = True
    result: DType = VOID
    callees: tuple[n.PrimFunc, ...] = ()


@dataclass
class Context:
    choices: Choices
    dialect: Dialect
    buildable: bool  # only what lowers to C: no vendor intrinsics, no false promises, no index out of range
    place: Place = Place()

    def expresses(self, feature: str) -> bool:
        """Whether the dialect has a form, or a feature as `Dialect.require` names it."""
        return feature not in self.dialect.inexpressible and self.dialect.spellings.get(feature, feature) is not None

    def rarely(self, one_in: int = 5) -> bool:
        """Whether to use something that only reads and prints."""
        return not self.buildable and self.choices.one_in(one_in)

    def change(self, **changes: Any) -> None:
        self.place = replace(self.place, **changes)

    @contextmanager
    def scope(self, **changes: Any) -> Iterator[None]:
        outer = self.place
        self.change(**changes)
        yield
        self.place = outer

    def define(self, var: n.Var) -> n.Var:
        self.change(variables=(*self.place.variables, var))
        if var.mutable:
            self.change(assignable=(*self.place.assignable, var))
        return var

    def declare(self, buffer: n.Buffer) -> n.Buffer:
        self.change(memories=(*self.place.memories, Memory(buffer)))
        return buffer

    def variables_of(self, dtype: DType) -> list[n.Var]:
        """The innermost comes first."""
        return [var for var in reversed(self.place.variables) if var.dtype is dtype]
