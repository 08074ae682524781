"""The values of attributes and annotations. Beside these, they may hold expressions and buffers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.nodes.base import Node, binder, compared, node
from tscript.nodes.expressions import Expr, Var

MAX_NESTING = 100


@node
class Const(Node):
    """A plain Python value: `1` is not `T.int32(1)`, `1.0` or `True`."""

    value: bool | int | float | str | None = compared()


@node
class Array(Node):
    """A list in an attribute."""

    items: tuple[Node, ...]


@node
class Map(Node):
    """A dict with string keys, which are kept sorted."""

    keys: tuple[str, ...] = compared(default=())
    values: tuple[Node, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.keys)

    def get(self, key: str, default: Any = None) -> Any:
        """The value as Python's own, where it is made of constants, arrays and maps."""
        return to_python(self.values[self.keys.index(key)]) if key in self.keys else default

    def updated(self, changes: Mapping[str, Any]) -> Map:
        """A copy with these keys set."""
        return to_map(dict(zip(self.keys, self.values, strict=True)) | dict(changes))

    def without(self, *keys: str) -> Map:
        """A copy that lacks these keys."""
        return to_map({key: value for key, value in zip(self.keys, self.values, strict=True) if key not in keys})


NO_ATTRIBUTES = Map()


@node
class Target(Node):
    """`T.target(spec, host)`, as it was written."""

    spec: Node
    host: Node | None = None


@node
class Reducer(Node):
    """`T.comm_reducer`: how two tuples of values combine."""

    variables: tuple[Var, ...] = binder()
    results: tuple[Expr, ...]
    identity: tuple[Expr, ...]


@node
class IterVar(Node):
    """`T.iter_var`: a variable with a range, as the subject of an attribute."""

    var: Var
    bounds: tuple[Expr, ...]  # none, or the start and the stop
    kind: str = compared()
    thread: str = compared()


def to_node(value: Any, depth: int = 0) -> Node:
    if isinstance(value, Node):
        return value
    if depth > MAX_NESTING:
        raise ScriptError(f"an attribute is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, list | tuple):
        return Array(tuple([to_node(item, depth + 1) for item in value]))
    if isinstance(value, dict):
        return to_map(value, depth + 1)
    if value is None or isinstance(value, int | float | str):
        return Const(value)
    raise ScriptError("an attribute holds numbers, strings, expressions, lists and dicts, and this is none of them")


def to_map(items: Mapping[Any, Any], depth: int = 0) -> Map:
    if not all(isinstance(key, str) for key in items):
        raise ScriptError("the keys of attributes must be strings")
    keys = sorted(items)
    return Map(tuple(keys), tuple([to_node(items[key], depth) for key in keys]))


def to_python(value: Node) -> Any:
    if isinstance(value, Array):
        return [to_python(item) for item in value.items]
    if isinstance(value, Map):
        return dict(zip(value.keys, map(to_python, value.values), strict=True))
    return value.value if isinstance(value, Const) else value
