"""The Relax members of a module that the reader does not know, which are kept as text."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from tscript.nodes import ForeignFunc, Var
from tscript.reading import host
from tscript.reading.context import Context
from tscript.reading.functions import Siblings
from tscript.reading.metadata import Metadata
from tscript.reading.namespaces import Namespace
from tscript.reading.outline import Piece

_GLOBAL_INFOS = "module_global_infos"


def foreign_name(context: Context, member: Piece) -> str | None:
    """The name of a member that is neither a function nor Python: an `R.ExternFunc`, or the module's devices."""
    for line in member.header:
        words = [token.text for token in line.tokens[:4]]
        if words[1::2] == ["=", "."] and _usual_name(context, words[2]) == "R":
            return words[0]
        if words[1:3] == [".", _GLOBAL_INFOS]:
            return _GLOBAL_INFOS
    return None


def looks_like_a_kernel(context: Context, member: Piece) -> bool:
    """Whether a function has only lost its decorator. Other Python, such as an `@I.pyfunc`, is carried as text."""
    names = (token.text for line in member.lines for token in line.tokens if token.type == "NAME")
    return not (member.is_class or member.decorator_names) and any(_usual_name(context, each) == "T" for each in names)


def _usual_name(context: Context, name: str) -> str:
    """What printed text calls a namespace or the module, whatever the file calls it."""
    value = context.names.find(name)
    if isinstance(value, Siblings):
        return "Module"
    if isinstance(value, Metadata):
        return "metadata"
    return value.path if isinstance(value, Namespace) and value.path in ("T", "I", "R") else name


def read_foreign(context: Context, name: str, member: Piece, reason: str = "") -> tuple[ForeignFunc, set[str]]:
    """The member's text without its indentation, and the lines that define the outer constants that it uses."""
    tokens = [token for line in member.lines for token in line.tokens]
    source, position = tokens[0].source, tokens[0].start
    margin = source.text[position - tokens[0].column + 1 : position]
    parts, preamble, metadata = [], set(), ""
    for before, token in pairwise([tokens[0], *tokens]):
        if token.type != "NAME" or before.text == ".":
            continue
        value, usual = context.names.find(token.text), _usual_name(context, token.text)
        if isinstance(value, Metadata):
            metadata = value.json
        if isinstance(value, Var):
            preamble.add(f'{token.text} = TypeVar("{token.text}")')
        elif _is_plain(value):
            preamble.add(f"{token.text} = {host.attempt(repr, value)}")
        elif usual != token.text:
            parts += [source.text[position : token.start], usual]
            position = token.start + len(token.text)
    lines = "".join([*parts, source.text[position : member.end]]).split("\n")
    dedented = (line.removeprefix(margin) if line.startswith(margin) else line.lstrip() for line in lines)
    text = "\n".join(line.rstrip() for line in dedented)
    return ForeignFunc(name, text, metadata, reason, span=member.span), preamble


def _is_plain(value: Any) -> bool:
    """Whether it is a constant that reads back from its `repr`."""
    parts = [value]
    for part in parts:  # the list grows as containers open
        if isinstance(part, tuple | list | dict):
            parts += part.items() if isinstance(part, dict) else part
        elif not (part is None or isinstance(part, int | float | str)):
            return False
    return True
