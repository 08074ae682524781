"""Edits at the tokens of a user's file. Whatever lies between tokens, comments and line ends too, stays."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tscript.diagnostics import Span
from tscript.syntax.lexer import Line
from tscript.syntax.words import outermost, partners


class Stretch(NamedTuple):
    """Tokens, by their positions in the file's list."""

    first: int
    last: int


class Editor:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.tokens = [token for line in lines for token in line.tokens]
        self.texts = [token.text for token in self.tokens]
        self.closers = partners(self.texts)
        self._positions = {token.start: position for position, token in enumerate(self.tokens)}
        self._line_ends = [self._positions[line.tokens[-1].start] + 1 for line in lines]
        self._edits: list[tuple[int, int, str]] = []

    def has(self, span: Span) -> bool:
        """Whether a token starts there. An expression inside a string has none of its own."""
        return span.start in self._positions

    def at(self, span: Span) -> int:
        return self._positions[span.start]

    def text(self, stretch: Stretch) -> str:
        return self.tokens[0].source.text[self.tokens[stretch.first].start : self._end(stretch.last)]

    def _end(self, position: int) -> int:
        return self.tokens[position].start + len(self.texts[position])

    def split(self, stretch: Stretch, separator: str) -> list[Stretch]:
        """The parts between the separators that no bracket encloses. An empty one ends before it starts."""
        cuts = [at for at in outermost(self.closers, stretch.first, stretch.last + 1) if self.texts[at] == separator]
        return [Stretch(a + 1, b - 1) for a, b in pairwise([stretch.first - 1, *cuts, stretch.last + 1])]

    def items(self, opener: int) -> list[Stretch]:
        """What commas separate inside a pair of brackets."""
        return [
            item for item in self.split(Stretch(opener + 1, self.closers[opener] - 1), ",") if item.first <= item.last
        ]

    def until(self, first: int, *ends: str) -> Stretch:
        """From a token to the first of `ends` outside brackets, or else to the end of its statement."""
        stop = self._line_ends[bisect_left(self._line_ends, first + 1)]
        found = (at for at in outermost(self.closers, first, stop) if self.texts[at] in (*ends, ";"))
        return Stretch(first, next(found, stop) - 1)

    def replace(self, first: int, last: int, text: str) -> None:
        """`text` takes the place of the tokens. Comments and line ends among them stay, after it."""
        for position in range(first, last + 1):
            joins = position < last and self.tokens[position].line == self.tokens[position + 1].line
            end = self.tokens[position + 1].start if joins else self._end(position)
            self._edits.append((self.tokens[position].start, end, text * (position == first)))

    def remove_item(self, opener: int, index: int) -> None:
        """Take an item out of a pair of brackets, with its comma."""
        first, last = self.items(opener)[index]
        if self.texts[last + 1] == ",":
            self.replace(first, last + 1, "")
            if self.tokens[last + 1].line == self.tokens[last + 2].line:
                self._edits.append((self._end(last + 1), self.tokens[last + 2].start, ""))
        else:
            self.replace(first - bool(index), last, "")

    def before(self, position: int, text: str) -> None:
        self._edits.append((self.tokens[position].start, self.tokens[position].start, text))

    def after(self, position: int, text: str) -> None:
        self._edits.append((self._end(position), self._end(position), text))

    def replace_text(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def applied(self, original: str) -> str:
        """The file with the edits. Tokens count a CRLF as one character, and `original` has its own line ends."""
        shortened = [match.start() - number for number, match in enumerate(re.finditer("\r\n", original))]
        parts, position = list[str](), 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            parts += original[position : start + bisect_left(shortened, start)], text
            position = max(position, end + bisect_left(shortened, end))
        return "".join([*parts, original[position:]])
