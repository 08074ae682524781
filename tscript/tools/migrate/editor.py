"""Edits at the tokens of a user's file. Whatever lies between tokens, comments and line ends too, stays."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from tscript.core.diagnostics import Span
from tscript.syntax.lexer import Line
from tscript.syntax.words import outermost, partners


class Stretch(NamedTuple):
    """Tokens, by their positions in the file's list."""

    first: int
    last: int

    @property
    def is_empty(self) -> bool:
        return self.last < self.first


class Editor:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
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
        if stretch.is_empty:
            return ""
        return self.tokens[0].source.text[self.tokens[stretch.first].start : self.end(stretch.last)]

    def end(self, position: int) -> int:
        return self.tokens[position].start + len(self.texts[position])

    def split(self, stretch: Stretch, separator: str) -> list[Stretch]:
        """The parts between the separators that no bracket encloses. An empty one ends before it starts."""
        cuts = [at for at in outermost(self.closers, stretch.first, stretch.last + 1) if self.texts[at] == separator]
        return [Stretch(a + 1, b - 1) for a, b in pairwise([stretch.first - 1, *cuts, stretch.last + 1])]

    def items(self, opener: int) -> list[Stretch]:
        """What commas separate inside a pair of brackets."""
        inside = Stretch(opener + 1, self.closers[opener] - 1)
        return [item for item in self.split(inside, ",") if not item.is_empty]

    def until(self, first: int, *ends: str) -> Stretch:
        """From a token to the first of `ends` outside brackets, or else to the end of its statement."""
        stop = self._line_ends[bisect_left(self._line_ends, first + 1)]
        found = (at for at in outermost(self.closers, first, stop) if self.texts[at] in (*ends, ";"))
        return Stretch(first, next(found, stop) - 1)

    def replace(self, first: int, last: int, text: str) -> None:
        """`text` takes the place of the tokens. Comments and line ends among them stay, after it."""
        for position in range(first, last + 1):
            joins = position < last and self.tokens[position].row == self.tokens[position + 1].row
            end = self.tokens[position + 1].start if joins else self.end(position)
            self._edits.append((self.tokens[position].start, end, text if position == first else ""))

    def remove_item(self, opener: int, index: int) -> None:
        """Take an item out of a pair of brackets, with its comma."""
        first, last = self.items(opener)[index]
        if self.texts[last + 1] == ",":
            self.replace(first, last + 1, "")
            if self.tokens[last + 1].row == self.tokens[last + 2].row:
                self._edits.append((self.end(last + 1), self.tokens[last + 2].start, ""))
        else:
            self.replace(first - 1 if index else first, last, "")

    def before(self, position: int, text: str) -> None:
        self._edits.append((self.tokens[position].start, self.tokens[position].start, text))

    def after(self, position: int, text: str) -> None:
        self._edits.append((self.end(position), self.end(position), text))

    def replace_text(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def unindent_body(self, position: int) -> None:
        """Move the lines under a token's line, with their comments, to that line's own margin."""
        number = bisect_right(self._line_ends, position)
        header, text = self.lines[number], self.tokens[0].source.text
        following = (self.lines[each] for each in range(number + 1, len(self.lines)))
        body = list(takewhile(lambda line: line.indent > header.indent, following))
        after = number + 1 + len(body)
        stop = self.lines[after].tokens[0].start if after < len(self.lines) else len(text)
        first = body[0].tokens[0].start
        margin = text[first - body[0].indent_characters : first]
        for match in re.compile(f"^{margin}", re.MULTILINE).finditer(text, header.end, stop):
            if not self._is_in_a_token(match.start()):
                self.replace_text(match.start() + header.indent_characters, match.end(), "")

    def _is_in_a_token(self, offset: int) -> bool:
        return offset < self.end(bisect_right(self.tokens, offset, key=lambda token: token.start) - 1)

    def applied(self, original: str) -> str:
        """The file with the edits. Tokens count a CRLF as one character, and `original` has its own line ends."""
        shortened = [match.start() - number for number, match in enumerate(re.finditer("\r\n", original))]
        parts, position = list[str](), 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            parts += original[position : start + bisect_left(shortened, start)], text
            position = max(position, end + bisect_left(shortened, end))
        return "".join([*parts, original[position:]])
