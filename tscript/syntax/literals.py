"""The values of number and string tokens, in every spelling that Python has."""

from __future__ import annotations

import codecs
import re
import sys
from collections.abc import Callable

from tscript.core.diagnostics import ScriptError, Span
from tscript.syntax import tree

_ESCAPE = re.compile(
    r"""\\(?:[\n\\'"abfnrtv]|[0-3]?[0-7]{1,2}(?![0-7])|[0-7]{3}|x.{0,2}|u.{0,4}|U.{0,8}|N(?:\{[^}]*\})?)"""
)
_PLAIN = re.compile(r'"[^"\\]*"')
_TEXT = re.compile(r"(?:\\N\{[^}]*\}|\\\\|\{\{|\}\}|[^{}])*+")
_RAW_TEXT = re.compile(r"(?:\{\{|\}\}|[^{}])*+")
_SPEC_TEXT = re.compile(r"[^{}]*+")
_FIELD_PIECE = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|#.*+|[=!<>]=|[\s\S]""")

ParseFragment = Callable[[Span], tree.Syntax]


def no_complex_numbers(span: Span | None = None) -> ScriptError:
    hint = "keep the real and the imaginary part in two floats, or in two arrays"
    return ScriptError("there are no complex numbers in a script", span, hint)


def number(token: Span) -> int | float:
    text = token.text
    try:
        if text.isdigit() or text[:2].lower() in ("0x", "0o", "0b") or text.replace("_", "").isdigit():
            return int(text, 0)
        return float(text)
    except ValueError:
        if text[-1] in "jJ":
            raise no_complex_numbers(token) from None
        if len(text) > sys.get_int_max_str_digits():
            raise ScriptError("this integer has too many digits", token) from None
        raise ScriptError(f"`{text}` is not a number", token) from None


def unescape(text: str, token: Span) -> str:
    def character(match: re.Match[str]) -> str:
        escape = match[0]
        try:
            return chr(int(escape[1:], 8)) if escape[1].isdigit() else codecs.decode(escape, "unicode_escape")
        except UnicodeError:
            raise ScriptError(f"`{escape}` is not a valid escape", token) from None

    return _ESCAPE.sub(character, text) if "\\" in text else text


def string(tokens: list[Span], parse_fragment: ParseFragment) -> tree.Syntax:
    """Neighbouring string tokens, as one literal or one f-string."""
    if len(tokens) == 1 and _PLAIN.fullmatch(tokens[0].text):  # nearly all are
        return tree.Literal(tokens[0], tokens[0].text[1:-1])
    parts: list[str | tree.Field] = []
    for token in tokens:
        text = token.text
        prefix = text[: text.index(text[-1])].lower()
        quotes = 3 if text.startswith(text[-1] * 3, len(prefix)) else 1
        start, stop = len(prefix) + quotes, len(text) - quotes
        if prefix not in ("", "r", "u", "f", "rf", "fr"):
            raise ScriptError("a script has text, but no bytes" if "b" in prefix else "bad string prefix", token)
        if "f" in prefix:
            parts += _FString(token, stop, "r" in prefix, parse_fragment).parts(start, depth=0)[0]
        else:
            parts.append(text[start:stop] if "r" in prefix else unescape(text[start:stop], token))
    texts = [part for part in parts if isinstance(part, str)]
    return tree.Literal(tokens[0], "".join(texts)) if len(texts) == len(parts) else tree.FString(tokens[0], parts)


class _FString:
    def __init__(self, token: Span, stop: int, raw: bool, parse_fragment: ParseFragment) -> None:
        self.token, self.text, self.raw, self.parse_fragment = token, token.text[:stop], raw, parse_fragment

    def span(self, start: int, stop: int) -> Span:
        return Span(self.token.source, self.token.start + start, self.text[start:stop])

    def parts(self, position: int, depth: int) -> tuple[list[str | tree.Field], int]:
        """The text and fields from `position` to the end, or, inside a format spec, to its `}`."""
        parts: list[str | tree.Field] = []
        outside_fields = _RAW_TEXT if self.raw else _TEXT
        pattern = _SPEC_TEXT if depth else outside_fields
        while True:
            match = pattern.match(self.text, position)
            assert match
            plain, position = match[0].replace("{{", "{").replace("}}", "}"), match.end()
            parts.append(plain if self.raw else unescape(plain, self.token))
            following = self.text[position : position + 1]
            if following == ("}" if depth else ""):
                return parts, position
            if following != "{" or depth > 1:
                raise ScriptError("the braces of this f-string do not pair up", self.span(position, position + 1))
            position = self.field(position + 1, depth, parts)

    def field(self, start: int, depth: int, parts: list[str | tree.Field]) -> int:
        brackets = 0
        for piece in _FIELD_PIECE.finditer(self.text, start):
            if not brackets and piece[0] in ("}", ":", "!"):
                break
            brackets += (piece[0] in ("(", "[", "{")) - (piece[0] in (")", "]", "}"))
        else:
            raise ScriptError("this `{` of an f-string is never closed", self.span(start - 1, start))
        position, written = piece.start(), self.text[start : piece.start()]
        expression = written.rstrip().removesuffix("=")
        span = self.span(start, start + len(expression))
        conversion = self.text[position + 1 : position + 2] if piece[0] == "!" else ""
        if conversion:
            position += len("!r")
        spec: list[str | tree.Field] = []
        if self.text.startswith(":", position):
            spec, position = self.parts(position + 1, depth + 1)
        if conversion not in ("", "r", "s", "a") or not self.text.startswith("}", position):
            place = self.span(position, position + 1)
            raise ScriptError("expected `}`, a format after `:`, or `!r`, `!s` or `!a`", place)
        if expression != written.rstrip():  # `{x=}` shows its own text too
            parts.append(written)
            if not conversion and not spec:
                conversion = "r"
        parts.append(tree.Field(span, self.parse_fragment(span), conversion, tree.FString(span, spec)))
        return position + 1
