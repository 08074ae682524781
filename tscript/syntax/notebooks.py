"""Jupyter notebooks: their code cells as one text, and back."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import Any

from tscript.core.diagnostics import Cell, ScriptError, Source, Span

NOTEBOOK_SUFFIX = ".ipynb"
_START = re.compile(r'\s*\{\s*"(cells|metadata|nbformat\w*)"\s*:')
_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_MAGICS_OF_PYTHON = ("time", "timeit", "capture", "prun", "debug", "writefile", "file", "python", "python3")


def is_notebook(text: str, filename: str) -> bool:
    return filename.lower().endswith(NOTEBOOK_SUFFIX) or bool(_START.match(text))


class Notebook:
    def __init__(self, text: str, filename: str) -> None:
        self._text, place = text, Span(Source(text, filename), 0)
        try:
            self._json = json.loads(text)
            cells = enumerate(self._json["cells"], 1)
            self._cells: dict[int, Any] = {number: cell for number, cell in cells if _is_python(cell)}
            texts = [re.sub(r"\r\n?", "\n", "".join(cell["source"])) + "\n" for cell in self._cells.values()]
        except json.JSONDecodeError as error:
            raise ScriptError(f"this notebook is not valid JSON: {error.msg}", Span(place.source, error.pos)) from None
        except (KeyError, TypeError, ValueError, RecursionError):
            raise ScriptError("this is not a notebook of format 4, with a list of `cells`", place) from None
        rows = accumulate((each.count("\n") for each in texts), initial=1)
        self.source = Source("".join(texts), filename, tuple(map(Cell, rows, self._cells)))

    def with_code(self, code: str) -> str:
        """The notebook's text with other code, which has the same lines."""
        old, new = (re.findall(r".*\n", text) for text in (self.source.text, code))
        stops = [*(cell.row for cell in self.source.cells[1:]), len(old) + 1]
        for (row, number), stop in zip(self.source.cells, stops, strict=True):
            if (lines := new[row - 1 : stop - 1]) != old[row - 1 : stop - 1]:
                lines[-1] = lines[-1].removesuffix("\n")
                is_split = isinstance(self._cells[number]["source"], list)
                self._cells[number]["source"] = list(filter(None, lines)) if is_split else "".join(lines)
        margin = re.match(r"\s*\{\s*?\n([ \t]*)", self._text)
        written = json.dumps(self._json, indent=margin[1] if margin else None, ensure_ascii=self._text.isascii())
        line_end = "\r\n" if "\r\n" in self._text else "\n"
        return written.replace("\n", line_end) + self._text[len(self._text.rstrip()) :]


def _is_python(cell: Any) -> bool:
    if cell["cell_type"] != "code":
        return False
    magic = _CELL_MAGIC.match("".join(cell["source"]))
    return not magic or magic[1] in _MAGICS_OF_PYTHON
