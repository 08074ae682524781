"""Which spelling a file is in."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain

from tscript.dialects.records import CLASSIC, EARLY_TIRX, NATIVE, TIRX, Dialect, named

_BY_IMPORT = (
    (re.compile(r"tscript\.tir\b"), NATIVE),
    (re.compile(r"tvm\.script(\.parser|\.ir_builder)?\.tir\b"), CLASSIC),
    (re.compile(r"(tscript|tvm\.script(\.parser|\.ir_builder)?)\.tirx\b|tvm\.tirx\.script\b"), TIRX),
)
_COMMENTED_IMPORT = re.compile(r"#[ \t]*from (tscript|tvm\.script) import (tirx?)\b")


def _in_code(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[^#\n]*?(?:{pattern})", re.MULTILINE)


_S_TIR = _in_code(r"\bs_tir[ \t]*=")
_SBLOCK = _in_code(r"\.sblock")
_CLASSIC_FORMS = _in_code(r"\bT\.(block|block_attr|allocate|allocate_const|LetStmt|realize|ret)\(")
_TIRX_FORMS = _in_code(r"""\bT\.(let\b|bind\(|alloc_local\()|\bTypeVar\(|["']tirx\.|Error", \[""")


def detect(text: str, imported: Iterable[str], chosen: str | None = None) -> Dialect:
    """The dialect from the first of: the choice, the imports, the commented imports, and what the text uses."""
    paths = chain(imported, (f"{match[1]}.{match[2]}" for match in _COMMENTED_IMPORT.finditer(text)))
    stated = next(((path, each) for path in paths for pattern, each in _BY_IMPORT if pattern.match(path)), None)
    path, dialect = stated or ("", _by_evidence(text))
    if chosen is not None and dialect.name != chosen:
        dialect = named(chosen)
    # From TVM 0.25 on, a function with blocks must say `s_tir=True`.
    if dialect is TIRX and not path.startswith("tscript") and not _S_TIR.search(text) and _SBLOCK.search(text):
        return EARLY_TIRX
    return dialect


def _by_evidence(text: str) -> Dialect:
    if _S_TIR.search(text) or _SBLOCK.search(text):
        return TIRX
    return TIRX if _TIRX_FORMS.search(text) and not _CLASSIC_FORMS.search(text) else NATIVE
