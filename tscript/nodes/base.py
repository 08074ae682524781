"""How a node class is declared, and what follows from the roles of its fields.

A field is a child unless it says otherwise. A child is a node, a tuple of nodes, or None. Fields stand in the
order of their scopes, so a walk meets a loop's bounds, then its variable, then its body.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from tscript.core.diagnostics import Span

N = TypeVar("N", bound="Node")
Getter = Callable[[Any], tuple[Any, ...]]


def compared(*, default: Any = dataclasses.MISSING, init: bool = True) -> Any:
    """A plain value that equality compares. With `init=False`, `__post_init__` derives it."""
    return dataclasses.field(default=default, init=init, metadata={"role": "data"})


def binder() -> Any:
    """A child whose variables this node defines."""
    return dataclasses.field(metadata={"role": "binder"})


def ignored(*, default: Any = dataclasses.MISSING, kw_only: bool = False) -> Any:
    """A plain value that equality overlooks."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"role": "ignored"})


def _getter(names: list[str]) -> Getter:
    if len(names) == 1:
        only = attrgetter(names[0])
        return lambda node: (only(node),)
    return attrgetter(*names) if names else lambda _: ()


class Roles:
    """The fields of one node class, sorted once."""

    def __init__(self, cls: type) -> None:
        fields = dataclasses.fields(cls)

        def having(*roles: str) -> list[str]:
            return [field.name for field in fields if field.metadata.get("role", "child") in roles]

        self.child_names, self.data_names = having("child", "binder"), having("data")
        self.init_names = [field.name for field in fields if field.init]
        self.children, self.data = _getter(self.child_names), _getter(self.data_names)
        self.binders, self.arguments = _getter(having("binder")), _getter(self.init_names)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(compared, binder, ignored))
def node(cls: type[N]) -> type[N]:
    cls = dataclasses.dataclass(frozen=True, slots=True, eq=False, repr=False)(cls)
    cls.roles = Roles(cls)
    del cls.__getstate__, cls.__setstate__  # type: ignore[attr-defined]
    return cls


@node
class Node:
    """A piece of IR. It never changes, and `==` and `hash` mean identity."""

    roles: ClassVar[Roles]
    span: Span | None = ignored(default=None, kw_only=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        roles = self.roles
        return type(self)(**dict(zip(roles.init_names, roles.arguments(self), strict=True)) | changes)

    def script(self, dialect: str = "classic", *, width: int | None = None) -> str:
        """The text of this node, in the "classic" or the "tirx" spelling. Lines longer than `width` are wrapped."""
        from tscript.printer import script

        return script(self, dialect, width)

    def show(self, dialect: str = "classic", *, width: int | None = None) -> None:
        """Print the text of this node, in colour on a terminal or in a notebook."""
        from tscript.printer import show

        show(self, dialect, width)

    def _repr_html_(self) -> str:
        from tscript.printer import html

        return html(self)

    def __str__(self) -> str:
        return self.script()

    def __repr__(self) -> str:
        return _outline(self, depth=3)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Hypothesis and IPython show a node as its text."""
        for line in self.script().splitlines():
            printer.break_()
            printer.text(line)

    def __reduce__(self) -> tuple[Any, ...]:
        from tscript.nodes.traversal import from_rows, to_rows

        return from_rows, (to_rows(self),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _outline(value: object, depth: int) -> str:
    if isinstance(value, tuple):
        shown = [_outline(item, depth) for item in value[:4]] + ["..."] * (len(value) > 4)
        return f"({', '.join(shown)})"
    if not isinstance(value, Node):
        return repr(value)
    fields = [f"{name}={_outline(getattr(value, name), depth - 1)}" for name in value.roles.init_names[1:] if depth]
    return f"{type(value).__name__}({', '.join(fields) if depth else '...'})"
