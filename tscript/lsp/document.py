"""One version of a file: its tokens, its kernels, and what the reader made of each name in them."""

from __future__ import annotations

import re
import warnings
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from tscript import parser
from tscript.core.diagnostics import ScriptError, ScriptWarning, Source
from tscript.dialects import Dialect
from tscript.reading import members
from tscript.reading.context import MISSING, WATCHER, Context
from tscript.reading.definitions import Definition, FunctionDefinition
from tscript.reading.files import file_dialect, find_definitions
from tscript.reading.functions import Checks, Function
from tscript.reading.namespaces import USUAL_NAMES, resolve
from tscript.reading.outline import assigned_names
from tscript.syntax import tree
from tscript.syntax.lexer import Line, Token
from tscript.syntax.parsing import logical_lines, parse_line
from tscript.tools.relax import unknown_relax

Fault = ScriptError | ScriptWarning
_DECORATOR = re.compile(r"(?m)^[ \t]*@(?:(?:\w+\.)*(?:prim_func|ir_module)|T\.jit)\b")
_IMPORT = re.compile(r"(?m)^[ \t]*((?:from|import) +(?:tscript|tvm)\b(?:[^\n(]*\([^)]*\)|.*))")


class Unit(NamedTuple):
    """A function, or what a module has beside its functions. It is read at one go."""

    rows: range
    read: Callable[[], Any]


class Document:
    """A function is read when it is first asked about, so an answer after an edit does not wait for the others."""

    def __init__(self, text: str, filename: str) -> None:
        self.text, self.filename = text, filename
        self.rows = rows_in(text)
        self._faults: dict[Unit, list[Fault]] = {}
        self._values: dict[int, Any] = {}  # by where the name starts
        self.source = Source("\n".join(self.rows), filename)
        self.lines: list[Line] = []
        self.definitions: list[Definition] = []
        self._scan_faults = self._faults_of(self._scan) if "@" in text else []

    def _scan(self) -> None:
        file = parser.file_of(self.text, self.filename)
        self.source = file.source
        self.lines = [line for block in file.code[1] for line in block]
        self.definitions = find_definitions(file, None, {}, Checks(all_faults=True), parser.imported_file)

    @property
    def has_kernels(self) -> bool:
        """Text that cannot be cut into tokens is judged by its look."""
        return bool(self.definitions or (self._scan_faults and _DECORATOR.search(self.text)))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [line.tokens[0].start for line in self.lines]

    @cached_property
    def units(self) -> list[Unit]:
        """Those that lie inside another come before it."""
        units = [Unit(range(0), lambda: None)]
        self._faults[units[0]] = self._scan_faults if self.has_kernels else []
        for definition in self.definitions:
            if isinstance(definition, FunctionDefinition):
                units.append(Unit(rows_of(definition.function.lines), partial(_read_alone, definition.function)))
                continue
            with suppress(ScriptError):  # reading the module raises it again
                units += [Unit(rows_of(function.lines), function.read) for function in definition.functions]
            units.append(Unit(rows_of(definition.piece.lines), definition.read))
        return units

    def unit_at(self, row: int) -> Unit | None:
        return next((unit for unit in self.units if row in unit.rows), None)

    def faults(self, unit: Unit) -> list[Fault]:
        if unit not in self._faults:
            self._faults[unit] = self._faults_of(unit.read)
        return self._faults[unit]

    def _faults_of(self, read: Callable[[], Any]) -> list[Fault]:
        watching = WATCHER.set(self._watch)
        faults: list[Fault] = []
        with warnings.catch_warnings(record=True, action="always", category=ScriptWarning) as warned:
            try:
                faults += unknown_relax(read())
            except ScriptError as error:
                faults += error.errors
            finally:
                WATCHER.reset(watching)
        return faults + [each.message for each in warned if isinstance(each.message, ScriptWarning)]

    def offset(self, row: int, column: int) -> int:
        """Rows count from 1, and columns from 0."""
        return self.source.line_starts[min(row, len(self.source.line_starts)) - 1] + column

    def line_index(self, offset: int) -> int:
        """Of the logical line that holds the offset, or else of the one before."""
        return max(bisect_right(self._line_starts, offset) - 1, 0)

    def token_at(self, offset: int) -> tuple[list[Token], int] | None:
        """The tokens of a logical line, and which of them has the offset. A cursor may also stand just after a name."""
        tokens = self.lines[self.line_index(offset)].tokens if self.lines else []
        near = [at for at, token in enumerate(tokens) if token.start <= offset <= token.start + len(token.text)]
        names = [at for at in near if tokens[at].type == "NAME"]
        under = [at for at in near if offset < tokens[at].start + len(tokens[at].text)]
        is_operator = under and tokens[under[0]].text not in "()[]{},:."
        found = under if is_operator else names
        return (tokens, found[0]) if found else None

    def value_at(self, tokens: list[Token], position: int) -> Any:
        """What the name or the attribute at a position stood for when it was read, or MISSING."""
        first = position
        while first >= 2 and tokens[first - 1].text == "." and tokens[first - 2].type == "NAME":
            first -= 2
        root = tokens[first]
        if root.type != "NAME" or (first and tokens[first - 1].text == "."):
            return MISSING
        if root.start not in self._values and root.text not in self.imported:
            own = self.unit_at(root.row)
            for unit in [own] if own else self.units:  # a macro is read as a part of its callers
                self.faults(unit)
        value = self._values[root.start] if root.start in self._values else self.imported.get(root.text, MISSING)
        return self.member(value, [token.text for token in tokens[first + 2 : position + 1 : 2]])

    def member(self, value: Any, path: list[str]) -> Any:
        try:
            for name in path:
                value = value if value is MISSING else members.attribute(Context(self.dialect), value, name)
        except ScriptError:
            return MISSING
        return value

    def _watch(self, context: Context, statement: tree.Syntax, is_read: bool) -> None:
        """Notes the values of a statement's names before it is read, and of those that it binds after."""
        if statement.span.source is not self.source:
            return
        index = self.line_index(statement.span.start)
        line, above = self.lines[index], self.lines[index - 1]
        if is_read:
            if isinstance(statement, tree.Assignment | tree.Declaration):
                self._note(context, binders(line))
            return
        clauses = statement.clauses[1:] if isinstance(statement, tree.If) else []
        for each in (line, *(self.lines[self.line_index(clause.span.start)] for clause in clauses)):
            self._note(context, each.tokens)
        if above.indent < line.indent:  # what a header binds shows first in its body
            self._note(context, above.tokens if above.tokens[0].text == "def" else binders(above))

    def _note(self, context: Context, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type == "NAME":
                value = context.names.find(token.text)
                if value is MISSING:
                    value = context.sizes.get(token.text, USUAL_NAMES.get(token.text, MISSING))
                self._values[token.start] = value

    @cached_property
    def _imports(self) -> list[Line]:
        """Found without the rest of the text, which may be half typed."""
        lines: list[Line] = []
        for match in _IMPORT.finditer(self.text):
            with suppress(ScriptError):
                lines += logical_lines(Source(match[1]))
        return lines

    @cached_property
    def dialect(self) -> Dialect:
        return file_dialect(self.text, [self._imports], None)

    @cached_property
    def imported(self) -> dict[str, Any]:
        """The names that stand for the language's namespaces and their members."""
        names: dict[str, Any] = dict(USUAL_NAMES)
        for line in self._imports:
            with suppress(ScriptError):
                for statement in parse_line(line):
                    if isinstance(statement, tree.Import):
                        names |= {name: resolve(path, self.dialect) for name, path in statement.paths.items()}
        return names


def _read_alone(function: Function) -> object:
    """Of a function that takes its types or its constants from a call, only the syntax can be checked without one."""
    needs_a_call = function.is_jit and not function.variant and function.alone() is None
    return function.syntax if needs_a_call else function.read()


def rows_in(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def rows_of(lines: Sequence[Line]) -> range:
    return range(lines[0].tokens[0].row, lines[-1].tokens[-1].row + 1)


def binders(line: Line) -> list[Token]:
    """The tokens at which a line binds names."""
    names = {name for name, in_place in assigned_names(line).items() if not in_place}
    return list({token.text: token for token in reversed(line.tokens) if token.text in names}.values())
