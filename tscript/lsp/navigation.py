"""Where a name is defined."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.dialects import NATIVE
from tscript.lsp.document import Document, binders
from tscript.nodes import Var
from tscript.reading.functions import Function
from tscript.reading.helpers import Helper
from tscript.reading.macros import Macro
from tscript.reading.namespaces import Namespace
from tscript.reading.outline import Piece, pieces
from tscript.syntax.lexer import Line, Token

_STUBS = Path(__file__).parent.parent


def definition(document: Document, offset: int) -> Span | None:
    found = document.token_at(offset)
    if not found or found[0][found[1]].type != "NAME":
        return None
    tokens, at = found
    token, value = tokens[at], document.value_at(tokens, at)
    if own := _place_of(value):
        return own
    if at > 1 and tokens[at - 1].text == ".":
        owner = document.value_at(tokens, at - 2)
        if isinstance(owner, Namespace):
            return _in_stub(document, owner, token.text)
        return next((line.tokens[1] for line in document.lines if _defined(line) == token.text), None)
    visible = [each for each in _visible_binders(document, token) if each.text == token.text]
    if isinstance(value, Var) and value.mutable and value.span and value.span.source is document.source:
        return value.span  # the other assignments only change it
    anywhere = (line.tokens[1] for line in document.lines if _defined(line) == token.text)
    return visible[0] if visible else next(anywhere, getattr(value, "span", None))


def _place_of(value: Any) -> Span | None:
    """A function knows its own text, which may be in another file."""
    if isinstance(value, Function):
        return next(pieces(value.lines)).span
    try:
        return value.parse().span if isinstance(value, Macro | Helper) else None
    except ScriptError:
        return None


def _defined(line: Line) -> str:
    return Piece([line], []).name


def _visible_binders(document: Document, use: Token) -> Iterator[Token]:
    """From the nearest outwards: those of the headers around the use, and of the statements before it."""
    index = document.line_index(use.start)
    own = document.lines[index]
    is_header = own.tokens[0].text in ("def", "for", "with")
    yield from (token for token in _binders(own, is_around=True) if token is use or is_header)
    indent = own.indent
    for line in reversed(document.lines[:index]):
        if line.indent <= indent:
            yield from _binders(line, is_around=line.indent < indent)
            indent = line.indent


def _binders(line: Line, *, is_around: bool) -> list[Token]:
    """A header's parameters and targets count only for the lines under it."""
    piece, first = Piece([line], []), line.tokens[0].text
    if piece.name:
        params = piece.bracketed() if is_around and not piece.is_class else []
        return [*(token for param in params for token in param[:2] if token.type == "NAME"), piece.span]
    if first in ("import", "from"):
        return list(takewhile(lambda token: token.text != "import", reversed(line.tokens)))
    return binders(line) if is_around or first not in ("for", "with") else []


def _in_stub(document: Document, owner: Namespace, name: str) -> Span | None:
    stub = "ir" if owner.path == "I" else "tir" if document.dialect.name == NATIVE.name else "tirx"
    if owner.path not in ("T", "T.axis", "I"):
        return None
    path = _STUBS / f"{stub}.pyi"
    source = Source(path.read_text(encoding="utf-8"), str(path))
    margin = "    " if owner.path == "T.axis" else ""
    found = re.search(rf"(?m)^{margin}(?:def |class )?({re.escape(name)})[(:]", source.text)
    return found and Span(source, found.start(1), name)
