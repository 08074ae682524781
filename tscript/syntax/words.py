"""The tokens of any text, comments included, for those who lay it out or colour it. No text is refused."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from typing import NamedTuple

from tscript.syntax.parsing import lexer

_KINDS = (None, "string", "name", "number", "symbol", None, "comment", "symbol")  # by the lexer's groups


class Word(NamedTuple):
    kind: str  # string, name, keyword, number, symbol or comment
    text: str
    start: int
    end: int


def words(text: str) -> Iterator[Word]:
    for match in lexer().pattern.finditer(text):
        group = match.lastindex or 0
        kind, word = _KINDS[group], match[group]
        if kind and word != "\\\n":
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
