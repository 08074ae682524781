"""Colours a script's text, for a terminal or as HTML."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from tscript.syntax.words import words


class _Style(NamedTuple):
    ansi: str
    css: str  # readable on a light page and on a dark one


_STYLES = {
    "keyword": _Style("35", "color:#a855c7"),
    "form": _Style("34", "color:#2f7fd8"),
    "definition": _Style("1", "font-weight:bold"),
    "string": _Style("32", "color:#2e9147"),
    "number": _Style("36", "color:#c26a12"),
    "comment": _Style("2", "color:#808080"),
}
_NAMESPACES = ("T", "I", "R")


def _runs(text: str) -> Iterator[tuple[str, _Style | None]]:
    """All of the text, in pieces that each have one style or none."""
    position, previous, previous_kind = 0, "", ""
    for word in words(text):
        kind = word.kind
        is_namespace = word.text in _NAMESPACES and previous != "." and text.startswith(".", word.end)
        if kind == "name" and previous in ("def", "class"):
            kind = "definition"
        elif is_namespace or (previous_kind == "form" and "." in (previous, word.text)):
            kind = "form"
        if kind in _STYLES:
            yield text[position : word.start], None
            yield word.text, _STYLES[kind]
            position = word.end
        previous, previous_kind = word.text, kind
    yield text[position:], None


def for_stream(text: str, stream: TextIO) -> str:
    """Coloured for a terminal or a notebook's output, unless NO_COLOR is set. For any other stream, as it is."""
    is_notebook = type(stream).__module__.startswith("ipykernel.")
    if os.environ.get("NO_COLOR") or not (is_notebook or stream.isatty()):
        return text
    return "".join(f"\x1b[{style.ansi}m{run}\x1b[0m" if style else run for run, style in _runs(text))


def as_html(text: str) -> str:
    runs = ((html.escape(run), style) for run, style in _runs(text))
    # A notebook would typeset what stands between two dollar signs, except inside these elements.
    inner = "".join(f'<span style="{style.css}">{run}</span>' if style else run for run, style in runs)
    return f"<pre><code>{inner}</code></pre>"
