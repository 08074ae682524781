"""What the tokens of any Python tell without a grammar: where statements start and end, and what they assign."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import run
from tscript.reading.context import Context
from tscript.reading.evaluation import evaluate
from tscript.reading.forms.definitions import IR_MODULE, PRIM_FUNC, Decorator
from tscript.syntax.lexer import Line, Token
from tscript.syntax.parsing import parse_expression

_MUTATORS = frozenset(
    ["append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort", "update", "setdefault", "popitem"]
)
_STORES = frozenset(f"{symbol}=" for symbol in ("", "+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"))
_BY_LAST_NAME = {"prim_func": PRIM_FUNC, "ir_module": IR_MODULE}


@dataclass
class Piece:
    """One statement: its decorators and first line, and the lines indented under that."""

    header: list[Line]
    body: list[Line]

    @property
    def lines(self) -> list[Line]:
        return self.header + self.body

    @property
    def _name_token(self) -> Token | None:
        tokens = [token for token in self.header[-1].tokens[:3] if token.text != "async"]
        return tokens[1] if tokens[1:] and tokens[0].text in ("def", "class") and tokens[1].type == "NAME" else None

    @property
    def name(self) -> str:
        """The name that it defines, if it is a `def` or a `class`."""
        token = self._name_token
        return token.text if token else ""

    @property
    def span(self) -> Token:
        return self._name_token or self.header[0].tokens[0]

    @property
    def end(self) -> int:
        return (self.body or self.header)[-1].end

    @property
    def is_class(self) -> bool:
        return self.header[-1].tokens[0].text == "class"

    @property
    def is_loop(self) -> bool:
        return self.span.text in ("for", "while")

    def parameters(self) -> list[str]:
        """The names of its parameters, if it is a `def`."""
        if self.is_class:  # its brackets hold bases
            return []
        return [
            token.text
            for (before, _), (token, depth) in pairwise(_with_depth(self.header[-1].tokens))
            if depth == 1 and token.type == "NAME" and before.text in ("(", ",", "*", "**")
        ]

    def kind(self, context: Context) -> str | None:
        """What its decorators mark it as, under whatever name they were imported."""
        for line in self.header:
            if line.tokens[0].text != "@":
                break
            dotted = list(takewhile(lambda token: token.type in ("NAME", "DOT"), line.tokens[1:]))
            try:
                marker = run(evaluate(context, parse_expression(dotted, line.end))) if dotted else None
            except ScriptError as error:
                # A misspelt or badly imported decorator is an error when the function is read, not a reason to skip it.
                if dotted[-1].text in _BY_LAST_NAME or (error.hint or "").endswith("prim_func`?"):
                    return _BY_LAST_NAME.get(dotted[-1].text, PRIM_FUNC)
                continue
            if isinstance(marker, Decorator):
                return marker.kind
        return None


def pieces(lines: Iterable[Line]) -> Iterator[Piece]:
    piece: Piece | None = None
    for line in lines:
        if piece and piece.header[-1].tokens[0].text == "@":
            piece.header.append(line)
        elif piece and line.indent > piece.header[-1].indent and (piece.body or _opens_block(piece)):
            piece.body.append(line)
        else:
            if piece:
                yield piece
            piece = Piece([line], [])
    if piece:
        yield piece


def _opens_block(piece: Piece) -> bool:
    return piece.header[-1].tokens[-1].text == ":" or len(piece.header) > 1 or bool(piece.name)


def _with_depth(tokens: Iterable[Token]) -> Iterator[tuple[Token, int]]:
    depth = 0
    for token in tokens:
        if token.text in (")", "]", "}"):
            depth -= 1
        yield token, depth
        if token.text in ("(", "[", "{"):
            depth += 1


def _targets_end(tokens: list[Token]) -> int:
    """How many tokens at the start of a line belong to its targets."""
    if tokens[0].text in ("for", "del"):
        return next((at for at, token in enumerate(tokens) if token.text == "in"), len(tokens))
    stores = (at for at, (token, depth) in enumerate(_with_depth(tokens)) if depth == 0 and token.text in _STORES)
    return max(stores, default=0)


def assigned_names(line: Line) -> dict[str, bool]:
    """The names that a line may assign, each with whether it would rather change the value in place."""
    targets_end = _targets_end(line.tokens)
    texts = ["", *(token.text for token in line.tokens), "", ""]
    names: dict[str, bool] = {}
    subscripts = 0
    for position, token in enumerate(line.tokens):
        before, _, after, method = texts[position : position + 4]
        if token.text == "[" and before not in ("", ",", "=", "for"):
            subscripts += 1
        elif token.text == "]" and subscripts:
            subscripts -= 1
        if token.type != "NAME" or before == ".":
            continue
        is_target = position < targets_end and not subscripts and before != ":"
        if is_target or before == "as" or (after, method) == (":", "="):
            names[token.text] = after in (".", "[", "(")
        elif after == "." and method in _MUTATORS:
            names[token.text] = True
    return names
