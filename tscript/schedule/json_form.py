"""A trace as TVM's JSON: `[[kind, inputs, attrs, outputs], ...]`, and `[[position, decision], ...]`."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from tscript.schedule.errors import ScheduleError
from tscript.schedule.index_maps import IndexMap
from tscript.schedule.instructions import Instruction, Name, primitive_named, require_storable
from tscript.schedule.steps import Primitive


def _attrs(entry: Primitive) -> list[str]:
    """The attributes of a step in JSON: TVM's, and then those that only tscript has."""
    placed = {"decision", *entry.attrs, *(name.removeprefix("*") for name in entry.inputs)}
    return [*entry.attrs, *(name for name in entry.signature.parameters if name not in placed)]


def write_json(instructions: Sequence[Instruction]) -> list[Any]:
    rows, decisions = [], []
    for position, each in enumerate(instructions):
        entry, values = each.primitive, each.arguments
        inputs = [item for name in entry.inputs for item in (values[name[1:]] if name[0] == "*" else [values[name]])]
        names = [n for n in _attrs(entry) if n in entry.attrs or values[n] != entry.signature.parameters[n].default]
        rows.append(
            [
                entry.kind,
                _written(inputs, quotes=True),
                [_written(values[n], quotes=False) for n in names],
                list(each.outputs),
            ]
        )
        decisions += [[position, values["decision"]]] if values.get("decision") is not None else []
    return [rows, decisions]


def _written(value: Any, *, quotes: bool) -> Any:
    """Among the inputs a string is a name, so TVM puts a text in quotes."""
    require_storable(value)
    if isinstance(value, list | tuple):
        return [_written(each, quotes=quotes) for each in value]
    if isinstance(value, IndexMap):
        return str(value)
    if isinstance(value, str):
        return str(value) if isinstance(value, Name) or not quotes else f'"{value}"'
    return "None" if value is None and quotes else value


def read_json(data: Any) -> Iterator[Instruction]:
    match data:
        case [int(), [[list(), list()] as trace, *_]] | [[list(), list()] as trace, list() | None, _, _]:
            data = trace  # a line of MetaSchedule's database, or the record in it
    if not (isinstance(data, list | tuple) and len(data) == 2 and all(isinstance(part, list | tuple) for part in data)):
        raise ScheduleError("a trace in JSON is a list of steps and a list of decisions, or a record that holds those")
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], int) for pair in data[1]):
        raise ScheduleError("each decision of a trace is a position and a value")
    decisions = dict(map(tuple, data[1]))
    for position, row in enumerate(data[0]):
        match row:
            case [str(kind), [*inputs], [*attrs], [*outputs]] if all(isinstance(name, str) for name in outputs):
                entry = primitive_named(kind)
            case _:
                raise ScheduleError(f"step {position} of the trace is not [kind, inputs, attrs, outputs]")
        try:
            arguments = _arguments(entry, [_read(each) for each in inputs], attrs)
        except (TypeError, ValueError, SyntaxError) as error:
            raise ScheduleError(f"step {position} of the trace, {kind}, cannot be read: {error}") from None
        yield Instruction(
            entry, arguments | ({"decision": decisions[position]} if position in decisions else {}), tuple(outputs)
        )


def _arguments(entry: Primitive, inputs: list[Any], attrs: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in entry.inputs:
        if name[0] == "*":
            found[name[1:]], inputs = inputs, []
        elif inputs:
            found[name] = inputs.pop(0)
    if (
        entry.name == "transform_layout" and attrs and isinstance(attrs[0], int)
    ):  # TVM's: a position, and whether written
        attrs = [["write" if attrs[1] else "read", attrs[0]], *attrs[2:]]
    found |= dict(zip(_attrs(entry), (_function(each) for each in attrs), strict=False))
    missing = [
        name for name, each in entry.signature.parameters.items() if name not in found and each.default is each.empty
    ]
    if inputs or missing:
        raise ValueError(f"it lacks `{missing[0]}`" if missing else "it has too many inputs")
    return {name: found.get(name, each.default) for name, each in entry.signature.parameters.items()}


def _read(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_read(each) for each in value]
    if not isinstance(value, str) or value.startswith(("lambda ", "{")):
        return _function(value)
    return None if value == "None" else value[1:-1] if value.startswith('"') else Name(value)


def _function(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("lambda "):
        function = ast.parse(value, mode="eval").body
        return IndexMap.read(function) if isinstance(function, ast.Lambda) else value
    if isinstance(value, str) and value.startswith("{") and '"nodes"' in value:
        raise ValueError("its function is one of TVM's own objects; give the trace as Python")
    return value
