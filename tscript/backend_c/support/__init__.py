"""Chooses the support code that a C file needs from the headers in this folder.

A header is included when the text uses a name that it declares. Its second half needs system headers, and goes after
the generated functions so that no macro of theirs can meet a script's name.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

# Each uses only those before it.
_FILES = (
    "errors",
    "cpu",
    "numbers",
    "float8",
    "control",
    "recursion",
    "objects",
    "values",
    "memory",
    "strings",
    "format",
    "callbacks",
    "once",
    "pool",
)
_DIVIDER = "/* After the generated functions. */\n"
_DECLARED = re.compile(r"^TS_RUNTIME .*?\b(ts_\w+)\(", re.M)
_NAME = re.compile(r"\b(?:ts|TS)_\w+")


@cache
def support_text(file: str) -> str:
    return (Path(__file__).parent / f"{file}.h").read_text(encoding="utf-8")


@cache
def _names_in(file: str) -> frozenset[str]:
    return frozenset(_NAME.findall(support_text(file)))


@cache
def _owners() -> dict[str, str]:
    """The file that declares each name, which is the first to mention it."""
    return {name: file for file in reversed(_FILES) for name in _names_in(file)}


def support_for(text: str) -> tuple[list[str], list[str]]:
    """The support code that goes before `text`, and that which goes after."""
    owners = _owners()
    needed = {"errors"} | {owners[name] for name in _NAME.findall(text) if name in owners}
    for file in reversed(_FILES):
        if file in needed:
            needed |= {owners[name] for name in _names_in(file)}
    halves = [support_text(file).partition(_DIVIDER) for file in _FILES if file in needed]
    return [before.strip() for before, _, _ in halves], [after.strip() for _, _, after in halves if after]


def declared_in(first_halves: list[str]) -> list[str]:
    """The functions that the second halves define for the generated code."""
    return [name for half in first_halves for name in _DECLARED.findall(half)]
