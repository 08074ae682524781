"""Finds the definitions in a file, and the constants, helpers and imports that they can see. The rest is skipped."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from tscript.core.diagnostics import ScriptError, Source
from tscript.core.trampoline import Task, run
from tscript.dialects import Dialect, detect
from tscript.nodes import Var
from tscript.reading.context import MISSING, Context, Names, TooMuchWork, christen
from tscript.reading.definitions import Definition, FunctionDefinition, ModuleDefinition
from tscript.reading.evaluation import evaluate
from tscript.reading.expressions import RUN_TIME, handed_on, operate
from tscript.reading.forms.definitions import GRAPH_FUNC, IR_MODULE, JIT, MACRO, PRIM_FUNC, Decorator
from tscript.reading.functions import Checks, Function
from tscript.reading.helpers import Helper, Run
from tscript.reading.imports import Importer
from tscript.reading.macros import Macro
from tscript.reading.metadata import Metadata, Table
from tscript.reading.namespaces import Namespace
from tscript.reading.outline import Piece, assigned_names, pieces, statements
from tscript.reading.scopes import Members, Moment, Scope
from tscript.reading.targets import unpack
from tscript.reading.unbound import Unbound
from tscript.reading.values import Meta, Unknown
from tscript.syntax import tree
from tscript.syntax.documents import code_blocks
from tscript.syntax.lexer import MAX_DEPTH, Line, Token
from tscript.syntax.parsing import parse_expression, parse_function, parse_line, parse_loop

_HARMLESS_DECORATORS = frozenset({"staticmethod", "cache", "lru_cache"})  # they leave a function's results alone
_CONSTANT_BASES = frozenset({"object", "IntEnum", "StrEnum"})  # under these, a class's attribute is what was assigned
_MOST_REFUNDS = 3


@dataclass
class File:
    source: Source
    tables: Mapping[int, Table]  # the metadata that was cut out of it

    @cached_property
    def code(self) -> tuple[str, list[list[Line]]]:
        """The text of its code, and the lines of each block of that."""
        return code_blocks(self.source)


def find_definitions(
    file: File,
    dialect: str | None,
    given: Mapping[str, Any],
    checks: Checks,
    load: Callable[[Path], File],
    undecorated: Container[int] = (),
) -> list[Definition]:
    """Every kernel and module of a file, in order, none of them read yet. `given` overrides the file's names.

    `load` gives a file that it imports. A Relax function outside any module counts only if the file has nothing else,
    and so does a function under @T.jit that needs a call.
    """

    def scan_imported(path: Path, scope: Scope) -> None:
        _Scanner(load(path), None, checks, importer).scan(scope)

    importer = Importer(scan_imported)
    return _Scanner(file, dialect, checks, importer, undecorated).scan(Scope(None, given))


def file_dialect(code: str, blocks: Iterable[Sequence[Line]], chosen: str | None) -> Dialect:
    return detect(code, _imported_paths(line for block in blocks for line in block), chosen)


def _imported_paths(lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        if line.tokens[0].text in ("import", "from"):
            with contextlib.suppress(ScriptError):
                for statement in parse_line(line):
                    if isinstance(statement, tree.Import):
                        yield from statement.paths.values()


class _Scanner:
    def __init__(
        self, file: File, dialect: str | None, checks: Checks, importer: Importer, undecorated: Container[int] = ()
    ) -> None:
        self.source, self.tables = file.source, file.tables
        self.checks, self.importer, self.undecorated = checks, importer, undecorated
        code, self.blocks = file.code
        self.dialect = file_dialect(code, self.blocks, dialect)
        self.found: list[Definition] = []
        self.last_resorts: list[Definition] = []
        self.factories: list[tuple[Piece, Moment, int]] = []  # Python's functions and classes that may hold kernels
        self.context = Context(self.dialect)  # all the constants of a file share one limit on work
        self.refunds = 0

    def scan(self, scope: Scope) -> list[Definition]:
        """The bodies of Python's functions come last, since they run when the names around them are all bound."""
        for block in self.blocks:
            run(self.suite(block, scope, 0))
        for piece, origin, depth in self.factories:  # the list grows as they hold others
            run(self.suite(piece.body, self.scope_of(piece, origin), depth + 1))
        return sorted(self.found or self.last_resorts, key=lambda definition: definition.span.start)

    def scope_of(self, factory: Piece, origin: Moment) -> Scope:
        outer, parameters = origin.scope, factory.parameters()
        scope = Scope(outer.end, outer.given, f"{outer.path}{factory.name}.", frozenset(parameters))
        for name, default in parameters.items():
            reason = f"it needs a call of `{factory.name}`, to give `{name}` a value"
            value = outer.given.get(name, Unknown(reason, frozenset({name}), name))
            if default and name not in outer.given:
                with contextlib.suppress(ScriptError):
                    value = self.value_of(default, origin)
            scope.bind(name, value)
        return scope

    @contextlib.contextmanager
    def at(self, moment: Moment) -> Iterator[Context]:
        """Evaluate at this moment. The first few statements that hit the limit on work get that work refunded."""
        context, work = self.context, self.context.work
        context.names = Names(moment)
        try:
            yield context
        except TooMuchWork:
            self.refunds += 1
            context.work = work if self.refunds <= _MOST_REFUNDS else context.work
            raise

    def value_of(self, tokens: list[Token], moment: Moment) -> Any:
        with self.at(moment) as context:
            return run(evaluate(context, parse_expression(tokens, tokens[-1].start + len(tokens[-1].text))))

    def suite(self, lines: Sequence[Line], scope: Scope, depth: int) -> Task[None]:
        if depth > MAX_DEPTH and lines:
            raise ScriptError(f"blocks are nested more than {MAX_DEPTH} levels deep", lines[0].tokens[0])
        for clauses in statements(pieces(lines)):
            first = clauses[0]
            if first.name:
                self.definition(first, scope, depth)
            elif first.span.text == "if":
                yield self.conditional(clauses, scope, depth)
            elif not first.body and not first.is_loop:
                for clause in clauses:
                    self.line(clause.header[0], scope)
            elif not (first.is_loop and self.has_run(clauses, scope)):
                yield self.uncertain(clauses, scope, depth)

    def definition(self, piece: Piece, scope: Scope, depth: int) -> None:
        here, name = scope.now, piece.name
        with self.at(here) as context:
            kind = piece.kind(context)
        if kind == PRIM_FUNC or piece.span.row in self.undecorated:
            scope.bind(name, function := Function(name, piece.lines, here, self.dialect, self.checks))
            self.found.append(FunctionDefinition(scope.path + name, piece.span, function))
        elif kind == JIT:
            scope.bind(name, generic := Function(name, piece.lines, here, self.dialect, self.checks, is_jit=True))
            try:
                complete = generic.alone()
            except ScriptError:  # reading it raises this again
                complete = generic
            found = self.found if complete else self.last_resorts
            found.append(FunctionDefinition(scope.path + name, piece.span, complete or generic))
        elif kind == MACRO:
            scope.bind(name, Macro(name, partial(parse_function, piece.lines), here, dialect=self.dialect))
        elif kind == IR_MODULE:
            self.found.append(ModuleDefinition(scope.path + name, piece, here, self.dialect, self.checks))
        else:
            if kind == GRAPH_FUNC:
                self.last_resorts.append(ModuleDefinition(scope.path + name, piece, here, self.dialect, self.checks))
            scope.bind(name, self.python_definition(piece, here))
            if self.undecorated or piece.has_decorated:
                self.factories.append((piece, here, depth))

    def python_definition(self, piece: Piece, here: Moment) -> Any:
        if not _HARMLESS_DECORATORS.issuperset(piece.decorator_names):
            return Unknown(f"it is made by `@{piece.decorator_names[0]}`, and reading never runs Python")
        if not piece.is_class:
            return Helper(cache(partial(parse_function, piece.lines)), piece.name, here, here, self.dialect)
        if not _CONSTANT_BASES.issuperset(base[-1].text for base in piece.bracketed()):
            return Unknown("it is a Python class, and reading never runs Python")
        return Members(f"the class `{piece.name}`", partial(self.class_member, piece, here))

    def class_member(self, piece: Piece, here: Moment, name: str) -> Any:
        """A constant or a static method. Its line is evaluated by a context of its own, since another is at work."""
        members = {member.name: member for member in pieces(piece.body)}
        if name in members and not members[name].is_class:
            return self.python_definition(members[name], here)
        scope, outer, self.context = Scope(here, {}), self.context, Context(self.dialect)
        self.context.work = outer.work
        for member in pieces(piece.body):
            if member.body:
                _forget(scope, [] if member.name else member.lines)
            else:
                self.line(member.header[0], scope)
        outer.work, self.context = self.context.work, outer
        return scope.end.find(name) if name in scope.history else MISSING

    def conditional(self, clauses: list[Piece], scope: Scope, depth: int) -> Task[None]:
        """Where constants decide an `if`, one clause binds its names. The kernels of the others are still found."""
        taken = None
        try:
            taken = next((clause for clause in clauses if self.holds(clause, scope)), None)
        except ScriptError as error:
            yield self.uncertain(clauses, scope, depth, error)
            return
        for clause in clauses:
            if clause is not taken and (clause.has_decorated or self.undecorated):
                yield self.suite(clause.body, Scope(scope.now, scope.given, scope.path, scope.parameters), depth + 1)
        if taken:
            yield self.suite(taken.suite, scope, depth + 1)
        for line in (line for clause in clauses if clause is not taken for line in clause.suite):
            for name, in_place in assigned_names(line).items():
                if not in_place and name not in scope.history:
                    reason = f"{line.tokens[0].where} would set it, but its condition does not hold"
                    scope.bind(name, Unknown(reason, frozenset({name})))

    def holds(self, clause: Piece, scope: Scope) -> bool:
        value = clause.span.text == "else" or self.value_of(clause.condition or [clause.span], scope.now)
        if isinstance(value, RUN_TIME):
            raise ScriptError("its condition is known only at run time")
        return bool(value)

    def has_run(self, clauses: list[Piece], scope: Scope) -> bool:
        """Runs a loop over constants, if that can be done."""
        lines = [line for clause in clauses for line in clause.lines]
        if any(line.tokens[0].text in ("@", "def", "return") for line in lines):
            return False
        try:
            with self.at(scope.now) as context:
                run(Run(context).suite([parse_loop(lines)]))
        except ScriptError as error:
            _forget(scope, lines, error)
        else:
            for name, value in context.names.values.items():
                scope.bind(name, value)
        return True

    def uncertain(self, clauses: list[Piece], scope: Scope, depth: int, why: ScriptError | None = None) -> Task[None]:
        """Clauses that may run or not. Inside each, what it has assigned is known."""
        for clause in clauses:
            _forget(scope, clause.lines if clause.is_loop else clause.header, why)
            yield self.suite(clause.body, scope, depth + 1)
            _forget(scope, clause.lines, why)

    def line(self, line: Line, scope: Scope) -> None:
        if line.tokens[0].text not in ("import", "from") and not assigned_names(line):
            return
        if table := next((self.tables[token.start] for token in line.tokens if token.start in self.tables), None):
            scope.bind(line.tokens[0].text, Metadata(table))
            return
        try:
            for statement in parse_line(line):
                if isinstance(statement, tree.Import):
                    self.imports(statement, scope)
                    continue
                with self.at(scope.now) as context:
                    bound = run(_assigned(context, statement))
                for name, value in bound:
                    scope.bind(name, christen(value, name) if isinstance(value, Var) else value)
        except ScriptError as error:
            _forget(scope, [line], error)

    def imports(self, statement: tree.Import, scope: Scope) -> None:
        for name, path in statement.paths.items():
            if name == "*":
                scope.starred.append(self.importer.starred(path, self.source, self.dialect))
            else:
                scope.bind(name, self.importer.value(path, self.source, self.dialect))


def _assigned(context: Context, statement: tree.Syntax) -> Task[list[tuple[str, Any]]]:
    if not isinstance(statement, tree.Assignment | tree.Declaration | tree.Update) or statement.value is None:
        raise ScriptError("only running it would tell what it does")
    is_alias = isinstance(statement, tree.Assignment) and all(type(each) is tree.Name for each in statement.targets)
    value = yield (handed_on if is_alias else evaluate)(context, statement.value)
    if isinstance(statement, tree.Update):
        value = operate(context, statement, (yield evaluate(context, statement.target)), value)
    bound = []
    for target in statement.targets if isinstance(statement, tree.Assignment) else [statement.target]:
        for name, part in unpack(context, target, value):
            if not isinstance(name, tree.Name):
                raise ScriptError("it changes the value in place")
            bound.append((name.name, part.value if isinstance(part, Meta) else part))
    return bound


def _forget(scope: Scope, lines: Sequence[Line], error: ScriptError | None = None) -> None:
    """Whatever these lines may have assigned, defined or changed has no known value from now on."""
    is_unbound = isinstance(error, Unbound) and any(not name.startswith("__") for name in error.lacks)
    for line in lines:
        first = line.tokens[0]
        defined = {line.tokens[1].text: False} if first.text == "def" and line.tokens[1:] else {}
        for name, in_place in (defined or assigned_names(line)).items():
            known = scope.peek(name)
            is_kept = isinstance(known, Namespace | Decorator | Function) or (defined and not isinstance(known, Helper))
            if is_kept or (in_place and not isinstance(known, list | dict | Members)):
                continue
            if is_unbound and isinstance(error, Unbound):
                scope.bind(name, Unknown(error.cause.reason, error.lacks))
            elif error and len(lines) == 1:
                scope.bind(name, Unknown(f"{first.where} sets it, where {error.message}", frozenset({name})))
            else:
                scope.bind(name, Unknown(f"{first.where} may set it", frozenset({name})))
