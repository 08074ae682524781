"""Places in a script, and the one error type that points at them."""

from __future__ import annotations

import re
import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

_SHOWN_COLUMNS = 140


class Cell(NamedTuple):
    row: int  # of its first line
    number: int  # among all the cells of its notebook, from 1


class Source:
    """The text of one file, or the code cells of a notebook one after another."""

    cells: Sequence[Cell] = ()

    def __init__(self, text: str, filename: str = "<script>", cells: Sequence[Cell] = ()) -> None:
        self.text = text
        self.filename = filename
        self.cells = cells

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_text(self, line: int) -> str:
        start = self.line_starts[line - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None]


class Span:
    """A stretch of a source. Its line and column count from 1."""

    __slots__ = ("source", "start", "text")

    def __init__(self, source: Source, start: int, text: str = "") -> None:
        self.source = source
        self.start = start
        self.text = text

    @property
    def row(self) -> int:
        """Its line in the whole text. That is its `line`, but in a notebook, where each cell counts its own."""
        return bisect_right(self.source.line_starts, self.start)

    @property
    def cell(self) -> Cell | None:
        cells = self.source.cells
        return cells[bisect_right(cells, self.row, key=lambda cell: cell.row) - 1] if cells else None

    @property
    def line(self) -> int:
        cell = self.cell
        return self.row - cell.row + 1 if cell else self.row

    @property
    def where(self) -> str:
        """Such as "line 3", or in a notebook "cell 5, line 3"."""
        return f"cell {self.cell.number}, line {self.line}" if self.cell else f"line {self.line}"

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.row - 1] + 1

    def __repr__(self) -> str:
        cell = f":cell {self.cell.number}" if self.cell else ""
        return f"{self.source.filename}{cell}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line, with a caret under this span."""
        line = self.source.line_text(self.row)
        before, rest = line[: self.column - 1], line[self.column - 1 :]
        if len(before) > _SHOWN_COLUMNS * 3 // 4:
            before = "..." + before[-_SHOWN_COLUMNS // 2 :]
        room = _SHOWN_COLUMNS - len(before)
        rest = rest if len(rest) <= room else rest[:room] + "..."
        before, rest = _printable(before), _printable(rest)
        carets = "^" * max(1, _width(rest[: len(self.text)]))
        margin = " " * len(str(self.line))
        return f" {self.line} | {before}{rest}\n {margin} | {' ' * _width(before)}{carets}"


class Mark(Enum):
    """How a node was written, where its IR does not tell. Only warnings depend on it."""

    CAST = auto()  # a type that the script names
    INT = auto()  # Python's `int(x)`
    FLOAT = auto()  # Python's `float(x)`
    LIST = auto()  # a list of bare numbers
    SLICE = auto()  # a name for a slice


class MarkedSpan(Span):
    __slots__ = ("mark",)

    def __init__(self, span: Span, mark: Mark) -> None:
        super().__init__(span.source, span.start, span.text)
        self.mark = mark


def mark_of(span: Span | None) -> Mark | None:
    return span.mark if isinstance(span, MarkedSpan) else None


def _printable(text: str) -> str:
    text = text.replace("\t", "    ").replace("\f", "")
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def _width(text: str) -> int:
    """How many columns of a terminal it takes."""
    spacing = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in spacing)


def _report(severity: str, message: str, span: Span | None, hint: str | None) -> str:
    lines = [f"{span!r}: {severity}: {message}", span.excerpt()] if span else [f"{severity}: {message}"]
    if hint:
        lines.append(f"hint: {hint}")
    return "\n".join(lines)


class ScriptError(Exception):
    """A fault in a script. It describes the first one found; `errors` holds them all."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.others: list[ScriptError] = []

    @property
    def filename(self) -> str | None:
        """The file of the fault, if it has a place."""
        return self.span.source.filename if self.span else None

    @property
    def line(self) -> int | None:
        """Its line, from 1."""
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        """Its column, from 1."""
        return self.span.column if self.span else None

    @property
    def errors(self) -> list[ScriptError]:
        """This fault, and the others that were found with it."""
        return [self, *self.others]

    def at(self, span: Span | None) -> ScriptError:
        """Place an error that was raised by code which does not know the script's text."""
        self.span = self.span or span
        return self

    def __str__(self) -> str:
        return "\n\n".join(_report("error", error.message, error.span, error.hint) for error in self.errors)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message,), self.__dict__


class BuildError(RuntimeError):
    """The C compiler or a file that it needs is missing, it failed, or its output cannot be written or loaded."""


def raise_all(errors: Sequence[ScriptError]) -> None:
    """Raise the errors as one, in the order of their lines, if there are any."""
    flat = (each for error in errors for each in error.errors)
    distinct = {(error.span.row if error.span else 0, error.column or 0, error.message): error for error in flat}
    if distinct:
        first, *others = (distinct[key] for key in sorted(distinct))
        for error in others:
            error.others = []
        first.others = others
        raise first


class ScriptWarning(UserWarning):
    """A script that is read, but may not mean what its author expects."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(_report("warning", message, span, hint))
        self.message = message
        self.span = span
        self.hint = hint

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.span, self.hint)


def show(found: Iterable[ScriptWarning]) -> None:
    """Issue warnings that were kept for later."""
    for each in found:
        assert each.span is not None
        warn(each.message, each.span, each.hint)


def warn(message: str, span: Span, hint: str | None = None) -> None:
    warnings.warn_explicit(ScriptWarning(message, span, hint), ScriptWarning, span.source.filename, span.line)


def did_you_mean(name: str, known: Iterable[str], prefix: str = "") -> str | None:
    from difflib import get_close_matches

    nearest = get_close_matches(name[:100], list(known), n=1, cutoff=0.7)
    return f"did you mean `{prefix}{nearest[0]}`?" if nearest else None


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 file" or "2 files"."""
    return f"1 {noun}" if count == 1 else f"{count} {plural or noun + 's'}"
