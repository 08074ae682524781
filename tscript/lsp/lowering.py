"""Lowers a file's kernels in a process of its own, which the server ends when the text changes.

It is given the file's name and the row that was last edited as arguments, and the text on its standard input. For each
definition, the nearest to that row first, it prints a line of JSON: its first row, the row after its last, and
its remarks.
"""

from __future__ import annotations

import json
import os
import sys
import warnings
from contextlib import suppress

from tscript.core.diagnostics import ScriptError, ScriptWarning
from tscript.driver import explain
from tscript.lsp.document import Document, Fault, rows_of
from tscript.lsp.ranges import Place, Range
from tscript.lsp.remarks import Remark, remark_of
from tscript.nodes import Program
from tscript.reading.definitions import FunctionDefinition
from tscript.tools.check import build_faults


def lowered(document: Document, program: Program, rows: range) -> list[Remark]:
    """The faults that only lowering finds, or else a hint for each loop. Those of a callee are left to its own turn."""
    with warnings.catch_warnings(record=True, action="always", category=ScriptWarning) as warned:
        errors = build_faults(program, {})
    faults: list[Fault] = [*errors, *(each.message for each in warned if isinstance(each.message, ScriptWarning))]
    remarks = [remark_of(document, fault, rows) for fault in faults]
    for row, text in [] if errors else _notes(program):
        if row in rows:
            end = Place(row, len(document.rows[row - 1]))
            remarks.append(Remark("hint", text, Range(end, end)))
    return [remark for remark in remarks if remark.range.start.row in rows]


def _notes(program: Program) -> list[tuple[int, str]]:
    try:
        return [(note.line, note.text) for note in explain(program)]
    except ScriptError:  # a Relax function that is not built
        return []


def main(filename: str, edited_row: int) -> None:
    os.nice(10)
    warnings.simplefilter("ignore", ScriptWarning)  # the server has those of reading
    document = Document(sys.stdin.buffer.read().decode(), filename)
    for unit in document.units:
        document.faults(unit)  # the ranges depend on what the names stand for
    found = [
        (rows_of(each.function.lines if isinstance(each, FunctionDefinition) else each.piece.lines), each)
        for each in document.definitions
    ]
    for rows, definition in sorted(found, key=lambda each: max(each[0].start - edited_row, edited_row - each[0].stop)):
        remarks = []
        with suppress(ScriptError):
            remarks = lowered(document, definition.read(), rows)
        print(json.dumps([rows.start, rows.stop, remarks]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
