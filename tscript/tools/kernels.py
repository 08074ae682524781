"""Finds the kernels of a file by name, and reads the values that bind them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tscript.diagnostics import ScriptError, Source, Span, did_you_mean, listed
from tscript.dialects import NATIVE, Dialect
from tscript.picking import Program as Program
from tscript.reading.captured import Captured
from tscript.reading.context import Context
from tscript.reading.definitions import Definition, FunctionDefinition
from tscript.reading.evaluation import evaluate
from tscript.reading.outline import pieces
from tscript.syntax.parsing import parse_fragment
from tscript.trampoline import run


def dialect_of(definition: Definition) -> Dialect:
    return definition.function.dialect if isinstance(definition, FunctionDefinition) else definition.dialect


def names_in(definitions: Sequence[Definition]) -> dict[str, tuple[Definition, str | None]]:
    """Each definition, and each function of a module, by its dotted path."""
    found: dict[str, tuple[Definition, str | None]] = {}
    for definition in definitions:
        found[definition.path] = definition, None
        if isinstance(definition, FunctionDefinition):
            found[definition.path] = definition, definition.function.name
        else:
            members = [member.name for member in pieces(definition.piece.body) if member.name]
            found |= {f"{definition.path}.{name}": (definition, name) for name in members}
    return found


def matching(definitions: Sequence[Definition], name: str) -> list[str]:
    """The paths that `name` may mean: itself, those that end in it, or the kernels inside a Python function."""
    paths = names_in(definitions)
    inside = [each.path for each in definitions if each.path.startswith(f"{name}.")]
    return [name] if name in paths else [path for path in paths if path.endswith(f".{name}")] or inside


def find(definitions: Sequence[Definition], name: str) -> tuple[Definition, str | None]:
    """The definition that `name` picks, and the function of it, unless it picks a whole module."""
    paths, meant = names_in(definitions), matching(definitions, name)
    if len(meant) > 1:
        raise LookupError(f"`{name}` may mean {listed(meant, 'or')}")
    if not meant:
        known = dict.fromkeys(path.rpartition(".")[2] for path in paths)
        raise LookupError(f"nothing is named `{name}`; {did_you_mean(name, known) or f'there is {listed(known)}'}")
    return paths[meant[0]]


def constant(text: str) -> Any:
    """The number, string or tuple that `text` spells, as in a script. Any other text stands for itself."""
    with suppress(ScriptError):
        value = run(evaluate(Context(NATIVE, Captured(ChainMap())), parse_fragment(Span(Source(text), 0, text))))
        if value is None or isinstance(value, int | float | str | tuple | list | dict):
            return value
    return text
