"""Text to logical lines of tokens, with one regular expression made from the grammar's terminals."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from lark import Lark

from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.syntax import fstrings

MAX_DEPTH = 200
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BRACKETS = frozenset("()[]{}")
_QUOTES = frozenset("\"'")
_PUNCTUATION = r"[][(){},:]|\.(?![.0-9])"  # half of all tokens, so the pattern tries them first
# What each group of the pattern matches, by its number.
GROUPS = ("", "symbol", "f-string", "string", "name", "number", "symbol", "line end", "comment", "invalid")
_TYPES = {"string": "STRING", "number": "NUMBER", "invalid": "INVALID"}


class Token(Span):
    """`type` is a terminal of the grammar, or RESERVED or INVALID for what it has no place for."""

    __slots__ = ("type",)

    def __init__(self, source: Source, start: int, text: str, type: str) -> None:
        self.source = source
        self.start = start
        self.text = text
        self.type = type


class Line(NamedTuple):
    indent: int  # with tabs to every eighth column
    indent_characters: int  # to tell where the width of a tab would matter
    tokens: list[Token]
    end: int

    def aligns_with(self, other: Line) -> bool:
        return self.indent == other.indent and self.indent_characters == other.indent_characters


class Lexer:
    def __init__(self, grammar: Lark) -> None:
        patterns = {terminal.name: terminal.pattern for terminal in grammar.terminals}
        self.types = dict.fromkeys(keyword.kwlist, "RESERVED")
        self.types |= {pattern.value: name for name, pattern in patterns.items() if pattern.type == "str"}
        symbols = sorted((text for text in self.types if not text.isidentifier()), key=len, reverse=True)
        groups = [_PUNCTUATION, fstrings.START, *(patterns[name].to_regexp() for name in ("STRING", "NAME", "NUMBER"))]
        groups += ["|".join(map(re.escape, symbols)), r"\n|\Z", r"#[^\n]*+|\\\n", "."]
        self.pattern = re.compile(r"[ \t\f]*+(?:" + "|".join(f"({group})" for group in groups) + ")")

    def lines(self, source: Source, start: int = 0, stop: int | None = None) -> Iterator[Line]:
        text, types = source.text, self.types
        tokens: list[Token] = []
        open_brackets: list[Token] = []
        line_start, stop = start, len(text) if stop is None else stop
        matches = self.pattern.finditer(text, start, stop)
        while match := next(matches, None):
            number = match.lastindex or 0
            group, word, position = GROUPS[number], match[number], match.start(number)
            if group == "symbol":
                token = Token(source, position, word, types[word])
                tokens.append(token)
                if word in _BRACKETS:
                    _pair_bracket(token, open_brackets)
            elif group == "name":
                kind = types.get(word, "NAME")
                tokens.append(Token(source, position, word, kind) if word.isascii() else _name(source, position, word))
            elif group == "line end":
                if open_brackets:
                    continue
                if tokens:
                    margin = text[line_start : tokens[0].start].partition("\\")[0].rpartition("\f")[2]
                    yield Line(len(margin.expandtabs()), len(margin), tokens, position)
                    tokens = []
                line_start = position + 1
            elif group == "f-string":
                end = fstrings.end_of(source, position, stop)
                tokens.append(Token(source, position, text[position:end], "STRING"))
                matches = self.pattern.finditer(text, end, stop)
            elif group != "comment":
                token = Token(source, position, word, _TYPES[group])
                tokens.append(token)
                if word in _QUOTES:
                    raise ScriptError("this string is never closed", token)
        if open_brackets:
            raise ScriptError(f"this `{open_brackets[-1].text}` is never closed", open_brackets[-1])


def _name(source: Source, position: int, word: str) -> Token:
    for offset, character in enumerate(word):
        if not (f"a{character}" if offset else character).isidentifier():
            return Token(source, position + offset, character, "INVALID")
    return Token(source, position, unicodedata.normalize("NFKC", word), "NAME")


def _pair_bracket(token: Token, open_brackets: list[Token]) -> None:
    if token.text in _CLOSERS:
        open_brackets.append(token)
        if len(open_brackets) > MAX_DEPTH:
            raise ScriptError(f"brackets are nested more than {MAX_DEPTH} levels deep", token)
    elif not open_brackets:
        raise ScriptError(f"this `{token.text}` closes nothing", token)
    else:
        opener = open_brackets.pop()
        if _CLOSERS[opener.text] != token.text:
            raise ScriptError(f"this `{token.text}` does not match the `{opener.text}` on line {opener.line}", token)


def invalid(token: Token) -> ScriptError:
    if token.text == "\\":
        return ScriptError("a `\\` must be the last character of its line", token)
    name = unicodedata.name(token.text, f"U+{ord(token.text):04X}").lower()
    shown = f"`{token.text}` ({name})" if token.text.isprintable() else name
    return ScriptError(f"the character {shown} cannot stand here", token)
