"""The lines of one function, the names in use on them, and where its declarations go."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from tscript.core.diagnostics import ScriptError
from tscript.dialects import Dialect
from tscript.nodes import Body, Buffer, For, LaunchThread, Node, Var
from tscript.nodes.traversal import statements
from tscript.syntax.lexer import MAX_DEPTH

RESERVED = frozenset({*keyword.kwlist, "T", "I", "R", "Module", "range", "float", "metadata"})
_SUFFIX = re.compile(r"_\d+$")


def identifier(hint: str) -> str:
    """The nearest thing to `hint` that reads back as itself."""
    if not (hint.isascii() and hint.isidentifier()):
        hint = "".join(c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", hint))
        hint = hint if hint.isidentifier() else f"v{hint}"
    return hint


@dataclass
class Line:
    depth: int
    text: str
    node: Node | None = None
    is_verbatim: bool = False  # text that is kept as it was written, and so is never wrapped


@dataclass
class _Suite:
    depth: int
    statement_start: int = 0  # the first line of the statement that is being written
    bound: list[tuple[Node, str | None]] = field(default_factory=list)  # each with the name that it had before


@dataclass
class _View:
    """A buffer that no statement declares. Its line goes before its first use, in the innermost suite around all."""

    places: list[tuple[_Suite, int]]
    text: str = ""
    needs: list[_View] = field(default_factory=list)


class Page:
    def __init__(self, dialect: Dialect, *, callee_prefix: str = "Module.", declares: bool = True) -> None:
        self.dialect, self.callee_prefix = dialect, callee_prefix
        self.declares = declares  # a fragment only names what it does not define
        self.lines: list[Line] = []
        self.names: dict[Node, str] = {}
        self.free: list[Var] = []  # declared near the top
        self.declarations_at = 0
        self.threads: dict[Var, str] = {}  # those of them that launches share
        self.metadata: set[str] = set()  # the JSON that its placeholders index
        self.body: Body = ()  # of the function
        self.loops: dict[Node, For] = {}
        self._live = set(RESERVED)
        self._ever = set(RESERVED)
        self._suffixes: dict[str, int] = {}
        self._suites = [_Suite(0)]
        self._views: dict[Node, _View] = {}
        self._declaring: list[_View] = []

    @cached_property
    def launches(self) -> Counter[Var]:
        return Counter(stmt.var for stmt in statements(self.body) if isinstance(stmt, LaunchThread))

    def start_statement(self) -> None:
        self._suites[-1].statement_start = len(self.lines)

    def write(self, text: str, node: Node | None = None) -> None:
        self.lines.append(Line(self._suites[-1].depth, text, node))

    @contextmanager
    def suite(self) -> Iterator[None]:
        if len(self._suites) > MAX_DEPTH:
            raise ScriptError(f"this program nests more than {MAX_DEPTH} levels deep, so it has no text")
        suite = _Suite(len(self._suites), len(self.lines))
        self._suites.append(suite)
        yield
        self._suites.pop()
        for node, earlier in reversed(suite.bound):
            name = self.names.pop(node)
            self._live.discard(name)
            self._suffixes.pop(_SUFFIX.sub("", name), None)
            if earlier is not None:
                self.names[node] = earlier

    def unused(self, hint: str, *, anywhere: bool = False) -> str:
        """A name that is free here, or with `anywhere` one that is free in the whole function."""
        name = base = identifier(hint)
        taken = self._ever if anywhere else self._live
        while name in taken:
            self._suffixes[base] = self._suffixes.get(base, 0) + 1
            name = f"{base}_{self._suffixes[base]}"
        self._live.add(name)
        self._ever.add(name)
        return name

    def bind(self, node: Var | Buffer, spelling: str | None = None) -> str:
        """Name a variable or buffer until the end of the current suite."""
        self._suites[-1].bound.append((node, self.names.get(node)))
        name = self.names[node] = spelling or self.unused(node.name)
        return name

    def bind_with_members(self, node: Var | Buffer, members: Mapping[str, Var]) -> str:
        """`bind`, after which each of the variables is spelled as a member, such as `A.data`."""
        name = self.bind(node)
        for member, var in members.items():
            self.bind(var, f"{name}.{member}")
        return name

    def variable(self, var: Var) -> str:
        name = self.names.get(var)
        if name is None:
            name = self.names[var] = self.unused(var.name, anywhere=True)
            self.free.append(var)
        return name

    @contextmanager
    def declaring(self, buffer: Buffer) -> Iterator[_View]:
        self.names[buffer] = self.unused(buffer.name, anywhere=True)
        view = _View([(suite, suite.statement_start) for suite in self._suites])
        self._declaring.append(view)
        yield view
        self._views[buffer] = self._declaring.pop()

    def note_use(self, buffer: Buffer) -> None:
        """Move the line of a view, and of those that it needs, out to a suite that holds this place too."""
        if buffer not in self._views:
            return
        pending = [self._views[buffer]]
        if self._declaring:
            self._declaring[-1].needs += pending
        while pending:
            view = pending.pop()
            while len(view.places) > len(self._suites) or view.places[-1][0] is not self._suites[len(view.places) - 1]:
                view.places.pop()
            pending += view.needs

    def finished(self) -> list[Line]:
        """The lines, with those of the views in their places."""
        if not self._views:
            return list(self.lines)
        before: dict[int, list[Line]] = {}
        for buffer, view in self._views.items():
            suite, position = view.places[-1]
            before.setdefault(position, []).append(Line(suite.depth, view.text, buffer))
        for lines in before.values():
            lines.sort(key=lambda line: line.depth)
        return [each for position, line in enumerate(self.lines) for each in (*before.get(position, ()), line)]
