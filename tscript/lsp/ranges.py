"""From the one token that a fault points at to the whole of what is faulty."""

from __future__ import annotations

import builtins
from contextlib import suppress
from typing import NamedTuple

from tscript.core.diagnostics import ScriptError, Span
from tscript.lsp.document import Document
from tscript.reading.context import MISSING
from tscript.reading.values import Unknown
from tscript.syntax import tree
from tscript.syntax.lexer import Line, Token
from tscript.syntax.parsing import parse_expression, parse_function, parse_line, parse_loop
from tscript.syntax.words import outermost, partners

_WHOLE_LINE = frozenset(("for", "while", "if", "elif", "with", "return", "assert", "raise"))
_OPERATIONS = (tree.Call, tree.Subscript, tree.Attribute, tree.Unary, tree.Binary, tree.Conditional, tree.Update)
_DISPLAYS = (tree.List, tree.Dict, tree.Set, tree.Lambda, tree.Slice)


class Place(NamedTuple):
    row: int  # from 1
    column: int  # from 0, in characters


class Range(NamedTuple):
    start: Place
    end: Place


def range_of(first: Span, last: Span | None = None) -> Range:
    last = last or first
    end = Span(last.source, last.start + len(last.text))
    return Range(Place(first.row, first.column - 1), Place(end.row, end.column - 1))


def whole_range(document: Document, span: Span) -> Range:
    """A call, an access or an operation has the span of one of its tokens, and a statement that of its keyword."""
    tokens = document.lines[document.line_index(span.start)].tokens if document.lines else []
    positions = {token.start: at for at, token in enumerate(tokens)}
    if span.start not in positions or not span.text:
        return range_of(span)
    at = positions[span.start]
    if at == 0 and span.text in _WHOLE_LINE:
        return range_of(span, tokens[-2] if tokens[-1].text == ":" else tokens[-1])
    first = at
    while first >= 2 and tokens[first - 1].text == "." and tokens[first - 2].type == "NAME":
        first -= 2
    is_name = tokens[at].type == "NAME" and not (first and tokens[first - 1].text == ".")
    if is_name and _has_no_value(document, tokens, at):
        return range_of(tokens[first], tokens[at])
    found = [positions[node.span.start] for node in _parts(document, span) if node.span.start in positions]
    return range_of(*_with_brackets(tokens, min(found), max(found))) if found else range_of(span)


def _has_no_value(document: Document, tokens: list[Token], position: int) -> bool:
    """Then the name is at fault, and not the call or the access that starts with it."""
    value = document.value_at(tokens, position)
    return (value is MISSING and not hasattr(builtins, tokens[position].text)) or isinstance(value, Unknown)


def _parts(document: Document, span: Span) -> list[tree.Syntax]:
    """The nodes of the largest expression that has this span."""
    line = document.lines[document.line_index(span.start)]._replace(indent=0, indent_characters=0)
    with suppress(ScriptError):
        for node in (node for root in _syntax_of(line) for node in tree.walk(root)):
            if node.span.start == span.start and isinstance(node, _OPERATIONS + _DISPLAYS):
                return list(tree.walk(node))
    return []


def _syntax_of(line: Line) -> list[tree.Syntax]:
    """One logical line alone. A header is given an empty body, or else only its expression is parsed."""
    first, *rest = line.tokens
    if first.text in ("def", "for"):
        empty = [Token(first.source, line.end, "pass", "PASS")] if line.tokens[-1].text == ":" else []
        return [(parse_function if first.text == "def" else parse_loop)([line._replace(tokens=line.tokens + empty)])]
    if first.text in ("if", "elif", "while", "with", "@"):
        texts = [token.text for token in rest]
        ends = (at for at in outermost(partners(texts), 0, len(rest)) if texts[at] in (":", "as"))
        end = next(ends, len(rest))
        suite = parse_line(line._replace(tokens=rest[end + 1 :])) if texts[end:-1][:1] == [":"] else []
        return [parse_expression(rest[:end], line.end), *suite]
    return parse_line(line)


def _with_brackets(tokens: list[Token], first: int, last: int) -> tuple[Token, Token]:
    """The tree keeps few brackets, so those that pair with one inside the stretch are added, and a last `()`."""
    closers = partners([token.text for token in tokens])
    while True:
        wider = [(a, b) for a, b in closers.items() if a < first <= b <= last or first <= a <= last + 1 <= b]
        if not wider:
            return tokens[first], tokens[last]
        first, last = min(first, *(a for a, _ in wider)), max(last, *(b for _, b in wider))
