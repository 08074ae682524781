"""Finds the kernels of a file by name, and reads the values that bind them."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tscript.core.diagnostics import ScriptError, Source, Span, did_you_mean, listed, warn
from tscript.core.trampoline import run
from tscript.dialects import NATIVE, Dialect
from tscript.reading.captured import Captured
from tscript.reading.context import Context
from tscript.reading.definitions import Definition, FunctionDefinition
from tscript.reading.evaluation import evaluate
from tscript.syntax.parsing import parse_fragment
from tscript.tools.errors import Misuse


class Pick(NamedTuple):
    definition: Definition
    function: str | None  # None for a whole module
    span: Span  # of its name


def dialect_of(definition: Definition) -> Dialect:
    return definition.function.dialect if isinstance(definition, FunctionDefinition) else definition.dialect


def _by_path(definitions: Sequence[Definition]) -> dict[str, list[Pick]]:
    """Each definition, and each function of a module, by its dotted path. A file may use a path several times."""
    picks: dict[str, list[Pick]] = defaultdict(list)
    for definition in definitions:
        if isinstance(definition, FunctionDefinition):
            picks[definition.path].append(Pick(definition, definition.function.name, definition.span))
        else:
            picks[definition.path].append(Pick(definition, None, definition.span))
            for member in definition.members if definition.piece.is_class else ():
                if member.name:
                    picks[f"{definition.path}.{member.name}"].append(Pick(definition, member.name, member.span))
    return picks


def matching(definitions: Sequence[Definition], name: str) -> list[str]:
    """The paths that `name` may mean: itself, those that end in it, or the kernels inside a Python function."""
    paths = _by_path(definitions)
    if name in paths:
        return [name]
    ending_in_it = [path for path in paths if path.endswith(f".{name}")]
    return ending_in_it or list(dict.fromkeys(each.path for each in definitions if each.path.startswith(f"{name}.")))


def find(definitions: Sequence[Definition], name: str) -> Pick:
    picks, meant = _by_path(definitions), matching(definitions, name)
    if len(meant) > 1:
        raise Misuse(f"`{name}` may mean {listed(meant, 'or')}")
    if not meant:
        scopes = (each.function.surroundings for each in definitions if isinstance(each, FunctionDefinition))
        if any(getattr(scope.find(name), "is_jit", False) is True for scope in scopes):
            advice = "pick a kernel that calls it, or give its constexprs with -D"
            raise Misuse(f"`{name}` is under @T.jit and takes types or constants from a call; {advice}")
        known = dict.fromkeys(path.rpartition(".")[2] for path in picks)
        advice = did_you_mean(name, known) or f"there is {listed(known)}"
        raise Misuse(f"nothing is named `{name}`; {advice}")
    *earlier, last = picks[meant[0]]
    if earlier:
        places = listed(_place(pick.span, last.span) for pick in (*earlier, last))
        message = f"`{meant[0]}` is defined {len(earlier) + 1} times, at {places}; this takes the last"
        warn(message, last.span, "to pick another, give it a name of its own, or name its file")
    return last


def _place(span: Span, beside: Span) -> str:
    return span.where if span.source is beside.source else repr(span).rpartition(":")[0]


def constant(text: str) -> Any:
    """The number, string or tuple that `text` spells, as in a script. Any other text stands for itself."""
    with suppress(ScriptError):
        value = run(evaluate(Context(NATIVE, Captured(ChainMap())), parse_fragment(Span(Source(text), 0, text))))
        if value is None or isinstance(value, int | float | str | tuple | list | dict):
            return value
    return text
