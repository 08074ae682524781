"""Which spelling a file is in."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tscript.dialects.records import CLASSIC, NATIVE, TIRX, Dialect, named

_BY_IMPORT = {"tscript.tir": NATIVE, "tscript.tirx": TIRX, "tvm.script.tir": CLASSIC, "tvm.script.tirx": TIRX}
_COMMENTED_IMPORT = re.compile(r"^[ \t]*#\s*from (tscript|tvm\.script) import (tirx?)\b", re.MULTILINE)
_TIRX_EVIDENCE = re.compile(
    r"""^[^#\n]*?(\bs_tir\s*=|\bT\.(sblock|let\b|bind\(|alloc_local\()|["']tirx\.)""", re.MULTILINE
)


def detect(text: str, imported: Iterable[str], chosen: str | None = None) -> Dialect:
    """The dialect from the first of: the choice, the imports, the commented imports, and what the text uses."""
    paths = [*imported, *(".".join(match) for match in _COMMENTED_IMPORT.findall(text))]
    stated = next((_BY_IMPORT[path] for path in paths if path in _BY_IMPORT), None)
    if chosen is not None:
        return stated if stated and stated.name == chosen else named(chosen)
    return stated or (TIRX if _TIRX_EVIDENCE.search(text) else NATIVE)
