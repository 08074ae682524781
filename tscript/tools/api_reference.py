"""The pages on the Python API and on the nodes' fields, from the signatures, docstrings and comments of the source."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from typing import Any

from tscript.analysis.signatures import Parameter, Signature, ValueType
from tscript.core.dtypes import DType
from tscript.nodes import NO_ATTRIBUTES, Expr, Node, Stmt, graphs
from tscript.reading.jit import Jit
from tscript.runtime.library import Module
from tscript.schedule.steps import PRIMITIVES
from tscript.tools.reference import codes, heading, row, summary

_NOTICE = "<!-- Generated from the source's docstrings. Do not edit: run `make generated`. -->"
_API_START = """\
The `**options` of a build are listed with [the command line's](cli.md#options-of-lowering). Other pages have
[the nodes](nodes.md), [the primitives of a `Schedule`](primitives.md) and [the names in `T`](operators.md)."""
_NODES_START = """\
`tscript.passes` exports the nodes of tensor functions, for [a pass of your own](passes.md). A constructor takes the
fields in this order, but for the derived ones. `Body` is a tuple of statements. Every node also has `span`, its place
in the script.

| Role | The field is |
|---|---|
| child | A node, a tuple of nodes, or None. `walk` and `rewrite` visit it. |
| defines | A child whose variables this node defines. |
| value | A plain value that equality compares. |
| not compared | A plain value that equality overlooks. |"""
_MODULES = ("tscript", "tscript.passes", "tscript.testing")
_RESULTS = (Module, Jit, Signature, Parameter, ValueType)  # users get these, and never make one
_CONSTANTS = {
    "__version__": "The release number.",
    "OPS": "Each [operator](operators.md) by its name. The `op` of a `Call` is one of these.",
    "PASS_NAMES": "The names of [the passes](lowering.md), in order.",
}
# These have docstrings for tscript's own readers.
_INTERNAL = frozenset(("at", "applying", "regroups", "parted", "from_dict", "standard_name", "largest_size"))
_ROLES = {"child": "child", "binder": "defines", "data": "value", "ignored": "not compared"}


def api_files() -> dict[str, str]:
    """The text of each, by its path in the repository."""
    return {"docs/api.md": _joined(_api_page()), "docs/nodes.md": _joined(_nodes_page())}


def _joined(paragraphs: Iterator[str]) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _api_page() -> Iterator[str]:
    yield f"{_NOTICE}\n\n# The Python API"
    yield _API_START
    for module in map(import_module, _MODULES):
        yield f"## `{module.__name__}`"
        yield _own_doc(module)
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            if name in _CONSTANTS:
                yield f"### `{name}`\n\n{_CONSTANTS[name]}"
            elif not inspect.isclass(value):
                yield f"### `{name}`\n\n`{_call(name, value)}`\n\n{_own_doc(value)}"
            elif not issubclass(value, Node | Enum):
                yield from _class(value)
    yield "## What functions return"
    for cls in _RESULTS:
        yield from _class(cls, is_made=False)


def _class(cls: type, *, is_made: bool = True) -> Iterator[str]:
    yield f"### `{cls.__name__}`"
    if is_made and "__init__" in vars(cls) and not dataclasses.is_dataclass(cls):
        yield f"`{_call(cls.__name__, vars(cls)['__init__']).removesuffix(' -> None')}`"
    yield _own_doc(cls)
    if dataclasses.is_dataclass(cls):
        rows = [row(f"`{each.name}`", f"`{each.type}`", _comment(cls, each.name)) for each in dataclasses.fields(cls)]
        yield "\n".join([*heading("Field", "Type", "Meaning"), *rows])
    yield _members(cls)


def _members(cls: type) -> str:
    """Those that have a docstring."""
    rows = []
    for name, member in vars(cls).items():
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        is_public = not name.startswith("_") and name not in _INTERNAL
        if is_public and inspect.isfunction(function) and function.__doc__ and function.__name__ not in PRIMITIVES:
            call = name if isinstance(member, property) else _call(name, function)
            owner = f"{cls.__name__}." if isinstance(member, classmethod | staticmethod) else ""
            rows.append(row(f"`{owner}{call}`", summary(function)))
    return "\n".join([*heading("Member", "Meaning"), *rows]) if rows else ""


def _own_doc(value: object) -> str:
    """Not an inherited one, nor the signature that `dataclass` makes up."""
    doc = inspect.cleandoc(value.__doc__ or "")
    return "" if inspect.isclass(value) and doc.startswith(f"{value.__name__}(") else doc


class _Shown(str):
    """Text that `inspect` puts into a signature without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _call(name: str, function: Any) -> str:
    def bare(annotation: Any) -> Any:
        return _Shown(annotation) if isinstance(annotation, str) else annotation

    signature = inspect.signature(function)
    params = [
        each.replace(
            annotation=bare(each.annotation),
            default=each.default if each.default is each.empty else _Shown(_value(each.default)),
        )
        for each in signature.parameters.values()
        if each.name not in ("self", "cls")
    ]
    return f"{name}{signature.replace(parameters=params, return_annotation=bare(signature.return_annotation))}"


def _value(value: object) -> str:
    if value is NO_ATTRIBUTES:
        return "Map()"
    if isinstance(value, Enum | DType):
        return str(value)
    return value.__name__ if inspect.isfunction(value) else repr(value)


def _comment(cls: type, name: str) -> str:
    """What the source says at the end of a field's line."""
    found = re.search(rf"(?m)^    {name}: .*?  # (.*)", inspect.getsource(cls))
    return found[1] if found else ""


def _nodes_page() -> Iterator[str]:
    yield f"{_NOTICE}\n\n# The nodes"
    yield _NODES_START
    exported = import_module("tscript.passes")
    classes = [value for name in sorted(exported.__all__) if inspect.isclass(value := getattr(exported, name))]
    nodes = [cls for cls in classes if issubclass(cls, Node) and cls not in (Node, Expr, Stmt)]
    relax: list[type[Any]] = [
        cls for cls in vars(graphs).values() if inspect.isclass(cls) and cls.__module__ == graphs.__name__
    ]
    groups: dict[str, list[type[Any]]] = {
        "Every node": [Node],
        "Functions, and the parts of other nodes": [cls for cls in nodes if not issubclass(cls, Expr | Stmt)],
        "Expressions": [Expr, *(cls for cls in nodes if issubclass(cls, Expr))],
        "Statements": [cls for cls in nodes if issubclass(cls, Stmt)],
        "Relax": relax,
    }
    for title, members in groups.items():
        yield f"## {title}"
        if members is relax:
            yield _own_doc(graphs)
            yield f"These are in `{graphs.__name__}`, and may change from one release to the next."
        for cls in members:
            yield from _node(cls)


def _node(cls: type[Node]) -> Iterator[str]:
    yield f"### `{cls.__name__}`"
    yield _own_doc(cls)
    rows = []
    for each in dataclasses.fields(cls)[1:]:
        default = "" if each.default is dataclasses.MISSING else f"`{_value(each.default)}`"
        kinds = getattr(import_module(cls.__module__), str(each.type), None)
        is_choice = inspect.isclass(kinds) and issubclass(kinds, Enum)
        meaning = codes(kinds.__members__) if kinds and is_choice else _comment(cls, each.name)
        role = _ROLES[each.metadata.get("role", "child")]
        rows.append(row(f"`{each.name}`", f"`{each.type}`", role, default if each.init else "derived", meaning))
    yield "\n".join([*heading("Field", "Type", "Role", "Default", "Meaning"), *rows]) if rows else ""
    yield _members(cls)
