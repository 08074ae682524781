"""What is shown beside the text, diagnostics and hints, and how it follows an edit until it is made again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tscript.core.diagnostics import ScriptWarning
from tscript.lsp.document import Document, Fault
from tscript.lsp.ranges import Place, Range, range_of, whole_range

_NEEDS_A_RUN = "is not known while reading"


class Remark(NamedTuple):
    kind: str  # error, warning, information or hint
    text: str
    range: Range

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Remark:
        kind, text, (start, end) = fields
        return cls(kind, text, Range(Place(*start), Place(*end)))

    def moved(self, rows: int) -> Remark:
        return self._replace(range=Range(*(Place(place.row + rows, place.column) for place in self.range)))


def remark_of(document: Document, fault: Fault, rows: range) -> Remark:
    """A fault in another file, or with no place, is shown at the start of `rows`."""
    text = f"{fault.message}\nhint: {fault.hint}" if fault.hint else fault.message
    # A value that only running the file gives is no fault of a program that does run.
    kind = "warning" if isinstance(fault, ScriptWarning) else "information" if _NEEDS_A_RUN in text else "error"
    span = fault.span
    if span and span.source.filename == document.filename:
        return Remark(kind, text, whole_range(document, span) if span.source is document.source else range_of(span))
    row = max(rows.start, 1)
    first_row = Range(Place(row, 0), Place(row, len(document.rows[row - 1])))
    return Remark(kind, f"{span!r}: {text}" if span else text, first_row)


class Edit(NamedTuple):
    """The rows that differ between two versions of a text."""

    first: int  # the first row that differs
    old_end: int  # in the old text, the first row of the part that both end in
    growth: int

    @classmethod
    def between(cls, old: Sequence[str], new: Sequence[str]) -> Edit:
        start = _alike(old, new)
        end = _alike(old[start:][::-1], new[start:][::-1])
        return cls(start + 1, len(old) - end + 1, len(new) - len(old))

    def carried(self, remarks: Iterable[Remark]) -> list[Remark]:
        """Those on rows that did not change, where these are now."""
        return [
            remark if remark.range.end.row < self.first else remark.moved(self.growth)
            for remark in remarks
            if remark.range.end.row < self.first or remark.range.start.row >= self.old_end
        ]


def _alike(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
