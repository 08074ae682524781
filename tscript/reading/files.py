"""Finds the definitions in a file, and the constants and imports that they can see. The rest is skipped."""

from __future__ import annotations

import contextlib
from bisect import bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tscript.core.diagnostics import ScriptError, Source
from tscript.core.trampoline import Task, run
from tscript.dialects import Dialect, detect
from tscript.nodes import Var
from tscript.reading.context import MISSING, Context, Names, Surroundings, christen
from tscript.reading.definitions import Definition, FunctionDefinition, ModuleDefinition
from tscript.reading.evaluation import evaluate
from tscript.reading.expressions import operate
from tscript.reading.forms.definitions import GRAPH_FUNC, IR_MODULE, MACRO, PRIM_FUNC
from tscript.reading.functions import Checks, Function
from tscript.reading.macros import Macro
from tscript.reading.metadata import Metadata, Table
from tscript.reading.namespaces import resolve
from tscript.reading.outline import Piece, assigned_names, pieces
from tscript.reading.specials import Special
from tscript.reading.targets import unpack
from tscript.reading.unbound import Unbound
from tscript.reading.values import Meta, Unknown
from tscript.syntax import tree
from tscript.syntax.lexer import MAX_DEPTH, Line
from tscript.syntax.parsing import logical_lines, parse_function, parse_line

_LAST = float("inf")


class _Scope:
    """The names of the file or of a Python function, each with every value that it has had."""

    def __init__(self, outer: Surroundings | None, given: Mapping[str, Any], path: str = "") -> None:
        self.outer, self.given, self.path = outer, given, path
        self.history: dict[str, list[tuple[int, Any]]] = {}

    def bind(self, name: str, position: int, value: Any) -> None:
        self.history.setdefault(name, []).append((position, value))


@dataclass
class _Moment:
    """A scope as a statement at `position` sees it."""

    scope: _Scope
    position: float

    def find(self, name: str) -> Any:
        if name in self.scope.given:
            return self.scope.given[name]
        history = self.scope.history.get(name, [])
        past = bisect_right(history, self.position, key=lambda entry: entry[0])
        if past or (history and isinstance(history[0][1], Special)):  # a function may call one that comes later
            return history[max(past - 1, 0)][1]
        return self.scope.outer.find(name) if self.scope.outer else MISSING

    def names(self) -> list[str]:
        return [*self.scope.given, *self.scope.history, *(self.scope.outer.names() if self.scope.outer else ())]


def find_definitions(
    source: Source,
    tables: Mapping[int, Table],
    dialect: str | None,
    given: Mapping[str, Any],
    checks: Checks,
    undecorated: Container[int] = (),
) -> list[Definition]:
    """Every kernel and module of a file, in order, none of them read yet. `given` overrides the file's names.

    `tables` were cut out of the source. Relax functions outside any module count only if the file has nothing else.
    """
    lines = list(logical_lines(source))
    scanner = _Scanner(detect(source.text, _imported_paths(lines), dialect), checks, undecorated, tables)
    run(scanner.function_body(lines, _Scope(None, given), depth=0))
    return sorted(scanner.found or scanner.lone_graphs, key=lambda definition: definition.span.start)


def _imported_paths(lines: Sequence[Line]) -> Iterator[str]:
    for line in lines:
        if line.tokens[0].text in ("import", "from"):
            with contextlib.suppress(ScriptError):
                for statement in parse_line(line):
                    if isinstance(statement, tree.Import):
                        yield from statement.paths.values()


class _Scanner:
    def __init__(
        self, dialect: Dialect, checks: Checks, undecorated: Container[int], tables: Mapping[int, Table]
    ) -> None:
        self.dialect, self.checks, self.undecorated, self.tables = dialect, checks, undecorated, tables
        self.lone_graphs: list[Definition] = []
        self.found: list[Definition] = []
        self.context = Context(dialect)  # all the constants of a file share one limit on work

    def at(self, moment: _Moment) -> Context:
        self.context.names = Names(moment)
        return self.context

    def function_body(self, lines: Sequence[Line], scope: _Scope, depth: int) -> Task[None]:
        """The bodies of Python's functions come last, since they run when the names around them are all bound."""
        deferred: list[Piece] = []
        yield self.suite(lines, scope, deferred, depth)
        for piece in deferred:
            inner = _Scope(_Moment(scope, _LAST), scope.given, f"{scope.path}{piece.name}.")
            for name in piece.parameters():
                reason = f"it needs a call of `{piece.name}`, to give `{name}` a value"
                inner.bind(name, 0, Unknown(reason, frozenset({name})))
            yield self.function_body(piece.body, inner, depth + 1)

    def suite(self, lines: Sequence[Line], scope: _Scope, deferred: list[Piece], depth: int) -> Task[None]:
        if depth > MAX_DEPTH and lines:
            raise ScriptError(f"blocks are nested more than {MAX_DEPTH} levels deep", lines[0].tokens[0])
        for piece in pieces(lines):
            here = _Moment(scope, piece.span.start)
            kind = piece.kind(self.at(here))
            if kind == PRIM_FUNC or piece.span.line in self.undecorated:
                function = Function(piece.name, piece.lines, here, self.dialect, self.checks)
                scope.bind(piece.name, piece.span.start, function)
                self.found.append(FunctionDefinition(scope.path + piece.name, piece.span, function))
            elif kind == MACRO:
                macro = Macro(piece.name, partial(parse_function, piece.lines), here)
                scope.bind(piece.name, piece.span.start, macro)
            elif kind == IR_MODULE:
                self.found.append(ModuleDefinition(scope.path + piece.name, piece, here, self.dialect, self.checks))
            elif piece.name:
                if kind == GRAPH_FUNC:
                    lone = ModuleDefinition(scope.path + piece.name, piece, here, self.dialect, self.checks)
                    self.lone_graphs.append(lone)
                reason = "it is a Python function or class, and reading never runs Python"
                scope.bind(piece.name, piece.end, Unknown(reason))
                if self.undecorated or any(line.tokens[0].text == "@" for line in piece.body):
                    deferred.append(piece)
            elif piece.body:
                _forget(scope, piece.lines if piece.is_loop else piece.header, piece.span.start)
                yield self.suite(piece.body, scope, deferred, depth + 1)
                _forget(scope, piece.lines, piece.end)
            else:
                self.line(piece.header[0], scope)

    def line(self, line: Line, scope: _Scope) -> None:
        if line.tokens[0].text not in ("import", "from") and not assigned_names(line):
            return
        if table := next((self.tables[token.start] for token in line.tokens if token.start in self.tables), None):
            scope.bind(line.tokens[0].text, line.end, Metadata(table))
            return
        try:
            for statement in parse_line(line):
                for name, value in run(self.values(statement, self.at(_Moment(scope, line.end)))):
                    scope.bind(name, line.end, christen(value, name) if isinstance(value, Var) else value)
        except ScriptError as error:
            _forget(scope, [line], line.end, error)

    def values(self, statement: tree.Syntax, context: Context) -> Task[list[tuple[str, Any]]]:
        if isinstance(statement, tree.Import):
            return [(name, resolve(path, self.dialect)) for name, path in statement.paths.items()]
        if not isinstance(statement, tree.Assignment | tree.Declaration | tree.Update) or statement.value is None:
            raise ScriptError("only running it would tell what it does")
        value = yield evaluate(context, statement.value)
        if isinstance(statement, tree.Update):
            value = operate(context, statement, (yield evaluate(context, statement.target)), value)
        bound = []
        for target in statement.targets if isinstance(statement, tree.Assignment) else [statement.target]:
            for name, part in unpack(context, target, value):
                if not isinstance(name, tree.Name):
                    raise ScriptError("it changes the value in place")
                bound.append((name.name, part.value if isinstance(part, Meta) else part))
        return bound


def _forget(scope: _Scope, lines: Sequence[Line], position: int, error: ScriptError | None = None) -> None:
    """Whatever these lines may have assigned or changed has no known value from `position` on."""
    for line in lines:
        for name, in_place in assigned_names(line).items():
            known = _Moment(scope, _LAST).find(name)
            if isinstance(known, Special) or (in_place and not isinstance(known, list | dict)):
                continue
            if isinstance(error, Unbound) and error.lacks:
                scope.bind(name, position, error.cause)
                continue
            where = line.tokens[0].line
            reason = f"line {where} sets it, where {error.message}" if error else f"line {where} may set it"
            scope.bind(name, position, Unknown(reason, frozenset({name})))
