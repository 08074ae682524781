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
from tscript.syntax.words import outermost, partners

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

    @property
    def _colon(self) -> int:
        tokens = self.header[-1].tokens
        colons = (at for at, (token, depth) in enumerate(_with_depth(tokens)) if depth == 0 and token.text == ":")
        return next(colons, len(tokens))

    @property
    def condition(self) -> list[Token]:
        """The tokens between the keyword and the colon of a clause."""
        return self.header[-1].tokens[1 : self._colon]

    @property
    def suite(self) -> list[Line]:
        """The lines under a clause, or what follows its colon."""
        rest = self.header[-1].tokens[self._colon + 1 :]
        return [self.header[-1]._replace(tokens=rest)] if rest else self.body

    @property
    def has_decorated(self) -> bool:
        return any(line.tokens[0].text == "@" for line in self.body)

    @property
    def decorator_names(self) -> list[str]:
        """The last name of each decorator, such as `cache` for `@functools.cache`."""
        return [token.text for line in self.header[:-1] for token in _dotted(line)[-1:]]

    def bracketed(self) -> list[list[Token]]:
        """What commas separate in the brackets after its name: parameters, or bases."""
        tokens = self.header[-1].tokens
        closers = partners([token.text for token in tokens])
        opener = next((at for at in outermost(closers, 0, len(tokens)) if tokens[at].text in ("(", ":")), 0)
        stop = closers.get(opener, opener)
        cuts = [at for at in outermost(closers, opener + 1, stop) if tokens[at].text == ","]
        return [item for a, b in pairwise([opener, *cuts, stop]) if (item := tokens[a + 1 : b])]

    def parameters(self) -> dict[str, list[Token]]:
        """The parameters of a `def`, each with the tokens of its default, if it has one."""
        found = {}
        for item in [] if self.is_class else self.bracketed():
            equals = (at for at, (token, depth) in enumerate(_with_depth(item)) if depth == 0 and token.text == "=")
            if name := next((token.text for token in item[:2] if token.type == "NAME"), None):
                found[name] = item[next(equals, len(item)) + 1 :]
        return found

    def kind(self, context: Context) -> str | None:
        """What its decorators mark it as, under whatever name they were imported."""
        for line in self.header:
            if line.tokens[0].text != "@":
                break
            dotted = _dotted(line)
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


def _dotted(decorator: Line) -> list[Token]:
    return list(takewhile(lambda token: token.type in ("NAME", "DOT"), decorator.tokens[1:]))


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


def statements(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Each piece with the `elif` and `else` clauses that belong to it."""
    clauses: list[Piece] = []
    for piece in pieces:
        continues = piece.span.text in ("elif", "else") and bool(clauses) and not clauses[0].name
        if clauses and not continues:
            yield clauses
            clauses = []
        clauses.append(piece)
    if clauses:
        yield clauses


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
