"""Finds the end of an f-string or a t-string, whose fields may hold any quotes, lines and comments."""

from __future__ import annotations

import re
from typing import NamedTuple

from tscript.core.diagnostics import ScriptError, Source, Span

START = r"""(?:[fFtT][rR]?|[rR][fFtT])(?="|')"""
_QUOTE = "\"{3}|'{3}|[\"']"
_IN_TEXT = re.compile(rf"\\[^{{}}]|\{{\{{?|\}}|\n|{_QUOTE}")
_IN_FIELD = re.compile(rf"#[^\n]*+|(?P<prefix>{START})?(?P<quote>{_QUOTE})|\w++|[][(){{}}:]")


class _Level(NamedTuple):
    kind: str  # "plain" or "template" for a string's text, or "field", "bracket" or "spec"
    start: int
    quote: str  # of the string that it is in


def end_of(source: Source, start: int, stop: int) -> int:
    """The position after the string that starts, with its prefix, at `start`."""
    text, position = source.text, start
    levels: list[_Level] = []
    while True:
        is_code = not levels or levels[-1].kind in ("field", "bracket")
        match = (_IN_FIELD if is_code else _IN_TEXT).search(text, position, stop)
        if match is None:
            raise _never_closed(source, levels)
        position = _step_in_code(match, levels) if is_code else _step_in_text(source, match, levels)
        if not levels:
            return position


def _step_in_code(match: re.Match[str], levels: list[_Level]) -> int:
    piece = match[0]
    if match["quote"]:
        levels.append(_Level("template" if match["prefix"] else "plain", match.start("quote"), match["quote"]))
    elif piece in ("(", "[", "{"):
        levels.append(levels[-1]._replace(kind="bracket"))
    elif piece == "}" or (piece in (")", "]") and levels[-1].kind == "bracket"):
        levels.pop()
    elif piece == ":" and levels[-1].kind == "field":
        levels[-1] = levels[-1]._replace(kind="spec")
    return match.end()


def _step_in_text(source: Source, match: re.Match[str], levels: list[_Level]) -> int:
    """The name in `\\N{...}` passes for a field, since it holds only words."""
    piece, level = match[0], levels[-1]
    is_end = piece.startswith(level.quote)
    if (is_end and level.kind == "spec") or (piece == "\n" and level.kind != "spec" and len(level.quote) == 1):
        raise _never_closed(source, levels)
    if is_end:
        levels.pop()
        return match.start() + len(level.quote)
    if (piece == "{" and level.kind == "template") or (piece[0] == "{" and level.kind == "spec"):
        levels.append(_Level("field", match.start(), level.quote))
        return match.start() + 1
    if piece == "}" and level.kind == "spec":
        levels.pop()
    return match.end()


def _never_closed(source: Source, levels: list[_Level]) -> ScriptError:
    if len(levels) > 1:
        return ScriptError("this `{` of an f-string is never closed", Span(source, levels[1].start, "{"))
    return ScriptError("this string is never closed", Span(source, levels[0].start, levels[0].quote))
