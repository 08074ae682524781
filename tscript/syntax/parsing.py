"""Runs the grammar over lines of tokens, and puts its complaints into words."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import lark

from tscript.core.cache import Cache, configured_folder, digest
from tscript.core.diagnostics import BuildError, ScriptError, Source, Span, listed
from tscript.syntax import tree
from tscript.syntax.automaton import END, Automaton, Unexpected
from tscript.syntax.builder import TreeBuilder
from tscript.syntax.lexer import MAX_DEPTH, Lexer, Line, Token, invalid

_LAYOUT = {"_NEWLINE": "the end of the line", "_INDENT": "an indented block", "_DEDENT": "the end of the block"}
_WORDS = _LAYOUT | {END: "the end of the text", "NAME": "a name"}
_AFTER_A_VALUE = ("COMMA", "RPAR", "RSQB", "RBRACE", "COLON", "_NEWLINE")
_START_RULES = ["function", "class_header", "line", "loop", "fragment"]


@cache
def _grammar() -> lark.Lark:
    """Lark's tables are slow to make, so its pickle of them is kept in the cache, if that can be used."""
    text = (Path(__file__).parent.parent / "grammar.lark").read_text(encoding="utf-8")
    load = partial(lark.Lark, text, start=_START_RULES, parser="lalr", transformer=TreeBuilder(parse_fragment))
    key = digest(repr((text, _START_RULES, lark.__version__, sys.version_info[:2])).encode())
    with contextlib.suppress(OSError, BuildError):
        kept = Cache(configured_folder())
        if found := kept.find(key):
            return load(cache=str(found))
        with kept.workspace() as folder:
            grammar = load(cache=str(folder / "tables"))
            kept.remember(key, kept.store((folder / "tables").read_bytes(), ".pickle"))
        return grammar
    return load()


@cache
def lexer() -> Lexer:
    return Lexer(_grammar())


@cache
def _automaton() -> Automaton:
    return Automaton(_grammar())


def logical_lines(source: Source, start: int = 0, stop: int | None = None) -> Iterator[Line]:
    return lexer().lines(source, start, stop)


def parse_function(lines: Sequence[Line]) -> tree.Function:
    return cast(tree.Function, _parse("function", lines))


def parse_class_header(lines: Sequence[Line]) -> tree.ClassHeader:
    return cast(tree.ClassHeader, _parse("class_header", lines))


def parse_line(line: Line) -> list[tree.Syntax]:
    return list(_parse("line", [line]))


def parse_loop(lines: Sequence[Line]) -> tree.Syntax:
    return cast(tree.Syntax, _parse("loop", lines))


def parse_fragment(span: Span) -> tree.Syntax:
    """The expression that a stretch of the source holds. It may run over several lines."""
    stop = span.start + len(span.text)
    tokens = [token for line in logical_lines(span.source, span.start, stop) for token in line.tokens]
    if not tokens:
        raise ScriptError("expected an expression", span)
    return parse_expression(tokens, stop)


def parse_expression(tokens: list[Token], end: int) -> tree.Syntax:
    return cast(tree.Syntax, _parse("fragment", [Line(0, 0, tokens, end)]))


def _parse(start: str, lines: Sequence[Line]) -> Any:
    try:
        return _automaton().run(start, _with_layout(lines))
    except Unexpected as error:
        raise _syntax_error(error.token, error.accepted) from None


def _with_layout(lines: Sequence[Line]) -> list[Token]:
    """The tokens of the lines, with those that stand for line ends and indentation."""
    source, end = lines[0].tokens[0].source, lines[-1].end
    tokens: list[Token] = []
    levels = [lines[0]]
    for line in lines:
        if not line.aligns_with(levels[-1]):
            tokens += _indentation(line, levels)
        tokens += line.tokens
        tokens.append(Token(source, line.end, "", "_NEWLINE"))
    return tokens + [Token(source, end, "", "_DEDENT")] * (len(levels) - 1) + [Token(source, end, "", END)]


def _indentation(line: Line, levels: list[Line]) -> Iterator[Token]:
    first = line.tokens[0]
    if line.indent > levels[-1].indent and line.indent_characters > levels[-1].indent_characters:
        levels.append(line)
        if len(levels) > MAX_DEPTH + 1:
            raise ScriptError(f"blocks are nested more than {MAX_DEPTH} levels deep", first)
        yield Token(first.source, first.start, first.text, "_INDENT")
    while len(levels) > 1 and line.indent < levels[-1].indent:
        levels.pop()
        yield Token(first.source, first.start, first.text, "_DEDENT")
    if not line.aligns_with(levels[-1]):
        if line.indent != line.indent_characters or levels[-1].indent != levels[-1].indent_characters:
            raise ScriptError("tabs and spaces are mixed, so the depth of this line is ambiguous", first)
        raise ScriptError("this line is indented like none of the blocks around it", first)


def _syntax_error(token: Token, expected: set[str]) -> ScriptError:
    if token.type == "INVALID":
        return invalid(token)
    if token.type == "RESERVED" or token.text == "class":
        return ScriptError(f"`{token.text}` is Python that a script cannot use", token)
    if token.type == "_INDENT":
        return ScriptError("this line is indented, but no block starts above it", token)
    found = _WORDS[token.type] if token.type in _LAYOUT or not token.text else f"`{token.text[:40]}`"
    hint = "compare with `==`" if token.text == "=" and "COLON" in expected else None
    return ScriptError(f"expected {_in_words(expected)}, found {found}", token, hint)


def _in_words(expected: set[str]) -> str:
    if "NUMBER" in expected:
        return "a statement" if "RETURN" in expected else "a value"
    spellings = {name: f"`{text}`" for text, name in lexer().types.items()} | _WORDS
    if "PLUS" in expected or {"DOT", "LSQB"} <= expected:
        closers = [spellings[name] for name in _AFTER_A_VALUE if name in expected]
        return listed(["an operator", *closers], "or")
    return listed(sorted(spellings.get(name, "a string") for name in expected), "or")
