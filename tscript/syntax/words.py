"""The tokens of any text, comments included, for those who lay it out or colour it. No text is refused."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tscript.core.diagnostics import ScriptError, Source
from tscript.syntax import fstrings
from tscript.syntax.lexer import GROUPS
from tscript.syntax.parsing import lexer


class Word(NamedTuple):
    kind: str  # string, name, keyword, number, symbol or comment
    text: str
    start: int
    end: int


def words(text: str) -> Iterator[Word]:
    matches = lexer().pattern.finditer(text)
    while match := next(matches, None):
        group = match.lastindex or 0
        kind, word = GROUPS[group], match[group]
        if kind == "f-string":
            start, end = match.span(group)
            with suppress(ScriptError):  # of one that is never closed, only the prefix is a word
                end = fstrings.end_of(Source(text), start, len(text))
            yield Word("string", text[start:end], start, end)
            matches = lexer().pattern.finditer(text, end)
        elif kind == "invalid":
            yield Word("symbol", word, *match.span(group))
        elif kind != "line end" and word != "\\\n":
            yield Word("keyword" if keyword.iskeyword(word) else kind, word, *match.span(group))


def partners(texts: list[str]) -> dict[int, int]:
    """For the position of each opening bracket, that of the one which closes it."""
    found, opened = {}, []
    for position, text in enumerate(texts):
        if text in ("(", "[", "{"):
            opened.append(position)
        elif text in (")", "]", "}") and opened:
            found[opened.pop()] = position
    return found


def outermost(closers: dict[int, int], start: int, stop: int) -> Iterator[int]:
    """The positions from `start` to `stop` that no bracket encloses. A pair of brackets gives its first."""
    while start < stop:
        yield start
        start = closers.get(start, start) + 1
