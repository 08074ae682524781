"""Breaks a printed line that is too long, by its tokens and in Black's manner.

A statement opens at a bracket, or gains a pair. What is inside splits at its loosest delimiters, and then opens at
its own brackets. Where neither helps, lines are filled word by word, and strings become adjacent literals.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tscript.ops.records import BINARY_PRECEDENCE, Precedence
from tscript.syntax.words import outermost, partners, words

_STEP = 4
_LEAST_ROOM = 24  # continuation lines stop moving right when this many columns are left
_COMMA, _COLON = -2, -1  # looser than any operator
_PRECEDENCE = BINARY_PRECEDENCE | dict.fromkeys(("if", "else"), Precedence.CONDITIONAL)
_CLOSERS = (")", "]", "}")
_CLINGING = (*_CLOSERS, "(", "[", ",", ":", "=")
_CHARACTER = re.compile(r"\\x..|\\u.{4}|\\U.{8}|\\.|.")


class _Part(NamedTuple):
    """Tokens that want a line of their own, with the punctuation that wrapping adds around them."""

    indent: int
    start: int
    stop: int
    is_enclosed: bool  # whether it is inside brackets, where a line may end anywhere
    before: str = ""
    after: str = ""


class _Inside(NamedTuple):
    """The tokens between a pair of brackets."""

    start: int
    stop: int
    is_added: bool


def wrapped(text: str, indent: int, width: int) -> list[str]:
    """The lines for a statement that starts at column `indent`."""
    if indent + len(text) <= width or text.startswith("#"):
        return [" " * indent + text]
    return list(_Statement(text, width).lines(indent))


class _Statement:
    def __init__(self, text: str, width: int) -> None:
        self.text, self.width = text, width
        self.words = list(words(text))
        self.texts = [word.text for word in self.words]
        self.closers = partners(self.texts)
        self.deepest = max(_STEP, (width - _LEAST_ROOM) // _STEP * _STEP)
        self.slots = self._slots()

    def lines(self, indent: int) -> Iterator[str]:
        pending = [_Part(indent, 0, len(self.words), is_enclosed=False)]
        while pending:
            part = pending.pop()
            if self._fits(part):
                yield " " * part.indent + part.before + self.text[self._columns(part)] + part.after
            elif smaller := self._at_delimiters(part) or self._at_brackets(part):
                pending += reversed(smaller)
            else:
                yield from self._filled(part)

    def _columns(self, part: _Part) -> slice[int, int, None]:
        if part.start == part.stop:
            return slice(0, 0)
        return slice(self.words[part.start].start, self.words[part.stop - 1].end)

    def _fits(self, part: _Part) -> bool:
        columns = self._columns(part)
        return part.indent + len(part.before) + columns.stop - columns.start + len(part.after) <= self.width

    def _slots(self) -> list[_Inside]:
        """The stretches of the statement that may gain brackets."""
        first, end = self.texts[0], len(self.texts) - (self.texts[-1] == ":")
        if first in ("def", "class", "with", "@"):
            return []
        start = int(first in ("if", "elif", "while", "for", "return", "assert"))
        separator = {"for": "in", "assert": ","}.get(first, "=")
        cuts = [at for at in outermost(self.closers, start, end) if self.texts[at] == separator]
        slots = [_Inside(cut + 1, stop, True) for cut, stop in pairwise([start - 1, *cuts, end]) if cut + 1 < stop]
        # A lone target, or a call that is the whole statement, gains nothing from them.
        is_lone = separator == "in" or not start
        is_declaration = self.texts[1:2] == [":"]
        if slots and is_lone and (is_declaration or not self._delimiters(slots[0].start, slots[0].stop)):
            return slots[1:]
        return slots

    def _delimiters(self, start: int, stop: int) -> dict[int, list[int]]:
        """For each precedence, the positions at which a new line would start."""
        found: dict[int, list[int]] = {}
        follows_operand = in_lambda = False
        for at in outermost(self.closers, start, stop):
            text = self.texts[at]
            if text in (",", ":") and at + 1 < stop and not (in_lambda and text == ","):
                found.setdefault(_COMMA if text == "," else _COLON, []).append(at + 1)
            elif follows_operand and text in _PRECEDENCE:
                found.setdefault(_PRECEDENCE[text], []).append(at)
            in_lambda = text == "lambda" or (in_lambda and text != ":")
            is_constant = text in ("True", "False", "None")
            follows_operand = at in self.closers or is_constant or self.words[at].kind not in ("symbol", "keyword")
        return {} if list(found) == [_COLON] else found

    def _at_delimiters(self, part: _Part) -> list[_Part]:
        found = self._delimiters(part.start, part.stop) if part.is_enclosed else {}
        if not found:
            return []
        cuts = [part.start, *found[min(found)], part.stop]
        *first, last = (_Part(part.indent, start, stop, is_enclosed=True) for start, stop in pairwise(cuts))
        lacks_comma = _COMMA in found and self.texts[part.stop - 1] != ","
        return [*first, last._replace(after="," if lacks_comma else part.after)]

    def _brackets(self, part: _Part) -> list[_Inside]:
        """The places at which it could open, best first."""
        written = [
            _Inside(at + 1, self.closers[at], is_added=False)
            for at in outermost(self.closers, part.start, part.stop)
            if at + 1 < self.closers.get(at, at) < part.stop
        ]
        if self.texts[0] == "def" and not part.is_enclosed:
            return written
        slots = [] if part.is_enclosed else self.slots
        slots = [slot for slot in slots if part.start <= slot.start and slot.stop <= part.stop]
        for slot in slots:
            if self._delimiters(slot.start, slot.stop):
                written = [each for each in written if not slot.start < each.start < slot.stop]
        return sorted([*written, *slots], key=lambda each: (each.start, not each.is_added), reverse=True)

    def _at_brackets(self, part: _Part) -> list[_Part]:
        options = [self._opened(part, inside) for inside in self._brackets(part)]
        leftmost = min(options, key=lambda parts: parts[0].stop, default=[])
        return next((parts for parts in options if self._fits(parts[0])), leftmost)

    def _opened(self, part: _Part, inside: _Inside) -> list[_Part]:
        opener = closer = ""
        if inside.is_added:
            opener, closer = " (" if inside.start else "(", ")"
            if inside.stop < part.stop and self.words[inside.stop - 1].end < self.words[inside.stop].start:
                closer += " "
        return [
            part._replace(stop=inside.start, after=opener),
            _Part(min(part.indent + _STEP, self.deepest), inside.start, inside.stop, is_enclosed=True),
            part._replace(indent=min(part.indent, self.deepest), start=inside.stop, before=closer),
        ]

    def _filled(self, part: _Part) -> Iterator[str]:
        further = min(part.indent if part.is_enclosed else part.indent + _STEP, self.deepest)
        joint = "" if part.is_enclosed else " \\"
        first, *others = self._pieces(part, self.width - further)
        is_pinned = part.start == 0 and not part.is_enclosed  # only the first line's indentation means something
        line = " " * (part.indent if is_pinned else self._margin(first, part.indent)) + first
        for number, piece in enumerate(others, 1):
            end = joint if number < len(others) else ""
            if len(line + piece + end) <= self.width:
                line += piece
            else:
                yield line + joint
                line = " " * self._margin(piece.lstrip() + end, further) + piece.lstrip()
        yield line

    def _margin(self, text: str, indent: int) -> int:
        """`indent`, or less if that makes the text fit."""
        return min(indent, self.width - len(text)) if len(text) <= self.width else indent

    def _pieces(self, part: _Part, room: int) -> list[str]:
        """Its text, cut wherever a line may end. Punctuation stays with the word before it."""
        pieces = [part.before] if part.before else []
        for at in range(part.start, part.stop):
            word = self.words[at]
            gap = " " if at > part.start and self.words[at - 1].end < word.start else ""
            can_split = word.kind == "string" and part.is_enclosed
            first, *others = _literals(word.text, room - len(",")) if can_split else [word.text]
            if at > part.start and not gap and (first in _CLINGING or self.texts[at - 1] in (".", "-", "~", "@")):
                pieces[-1] += first
            else:
                pieces.append(gap + first)
            pieces += [f" {literal}" for literal in others]
        return [*pieces[:-1], "".join(pieces[-1:]) + part.after]


def _literals(string: str, room: int) -> list[str]:
    """A quoted string as literals that fit in `room`, cut after a space where there is one, and never in an escape."""
    if len(string) <= room:
        return [string]
    quote, lines = string[0], [""]
    for character in _CHARACTER.findall(string[1:-1]):
        while lines[-1] and len(lines[-1] + character) + 2 > room:
            cut = lines[-1].rfind(" ") + 1 or len(lines[-1])
            lines[-1:] = lines[-1][:cut], lines[-1][cut:]
        lines[-1] += character
    return [quote + line + quote for line in lines]
