"""Where a program comes from: a file, a folder, standard input, or an object that Python made."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tscript import parser
from tscript.core.diagnostics import ScriptError
from tscript.nodes import Program, as_module
from tscript.reading.definitions import Definition, read_together
from tscript.syntax.documents import MARKDOWN_SUFFIXES
from tscript.syntax.notebooks import NOTEBOOK_SUFFIX
from tscript.tools.errors import Misuse
from tscript.tools.kernels import Pick, dialect_of, find, matching

STANDARD_INPUT = Path("-")
# Hands on the files of a folder, and may show how far that has come.
Watch = Callable[[Sequence[Path]], Iterable[Path]]


@dataclass(frozen=True)
class Kernel:
    """One definition, not yet read."""

    title: str
    dialect: str
    read: Callable[[], Program]


@dataclass(frozen=True)
class Script:
    """A file, or a folder whose files are read as one program. With a `name`, only that definition of it."""

    path: Path
    name: str | None = None
    dialect: str | None = None
    defined: Mapping[str, Any] = field(default_factory=dict)
    all_faults: bool = False  # whether reading goes on after a faulty statement

    @property
    def filename(self) -> str:
        return "<stdin>" if self.path == STANDARD_INPUT else str(self.path)

    @property
    def title(self) -> str:
        return self.filename if self.name is None else f"{self.filename}:{self.name}"

    @property
    def is_folder(self) -> bool:
        return self.path != STANDARD_INPUT and self.path.is_dir()

    def each_file(self, watch: Watch = iter) -> Iterator[Script]:
        """The files of a folder, apart, or else itself. With FOLDER:NAME, those that may have the name."""
        if not self.is_folder:
            yield self
            return
        for file in watch(_files_under(self.path)):
            script = replace(self, path=file)
            if self.name is None or not script.is_blank:
                yield script

    @property
    def is_blank(self) -> bool:
        """Whether it surely has no script, or none of its name. A fault is left for reading it to raise."""
        try:
            return not (self.definitions if self.name is None else self.has(self.name))
        except (ScriptError, OSError):
            return False

    def decoded(self) -> tuple[str, str]:
        """The text of a file, with its own line ends, and its encoding."""
        if self.path == STANDARD_INPUT:
            return parser.decoded(sys.stdin.buffer, self.filename)
        with self.path.open("rb") as file:
            return parser.decoded(file, self.filename)

    @cached_property
    def definitions(self) -> list[Definition]:
        if self.is_folder:
            return [definition for script in replace(self, name=None).each_file() for definition in script.definitions]
        text, _ = self.decoded()
        return parser.definitions(
            text, filename=self.filename, dialect=self.dialect, extra_vars=self.defined, all_faults=self.all_faults
        )

    def has(self, name: str) -> bool:
        return bool(matching(self.definitions, name))

    def picking(self, name: str) -> Script:
        picked = replace(self, name=name)
        vars(picked)["definitions"] = self.definitions  # standard input can be read only once
        return picked

    def kernels(self) -> list[Kernel]:
        """Its definitions one by one, so that they need not make one module."""
        if self.name is not None:
            return [Kernel(self.title, dialect_of(self._pick.definition).name, self.program)]
        return [Kernel(f"{self.title}:{each.path}", dialect_of(each).name, each.read) for each in self.definitions]

    def program(self) -> Program:
        if self.name is None:
            return read_together(self._required())
        definition, function, _ = self._pick
        whole = definition.read()
        return whole if function is None else _picked(whole, function)

    @property
    def function(self) -> str | None:
        """The function that its name picks."""
        return None if self.name is None else self._pick.function

    def _required(self) -> list[Definition]:
        if not self.definitions:
            raise no_script(self.title)
        return self.definitions

    @cached_property
    def _pick(self) -> Pick:
        assert self.name is not None
        definitions = self._required()
        try:
            return find(definitions, self.name)
        except Misuse as error:
            raise Misuse(f"in {self.title}, {error}") from None


@dataclass(frozen=True)
class Imported:
    """IR that a Python module made. It answers as a Script of one file does."""

    title: str
    whole: Program
    function: str | None = None
    is_folder = False

    def each_file(self, watch: Watch = iter) -> Iterator[Imported]:
        yield self

    def has(self, name: str) -> bool:
        return name in as_module(self.whole).names

    def picking(self, name: str) -> Imported:
        return replace(self, function=name)

    def kernels(self) -> list[Kernel]:
        return [Kernel(self.title, "classic", self.program)]

    def program(self) -> Program:
        return self.whole if self.function is None else _picked(self.whole, self.function)


Input = Script | Imported


def scripts_in(folder: Script, watch: Watch = iter) -> Iterator[Script]:
    """The files that hold a script. There must be one."""
    is_empty = True
    for script in folder.each_file(watch):
        if not script.is_blank:
            is_empty = False
            yield script
    if is_empty:
        raise no_script(folder.title)


def no_script(title: str) -> ScriptError:
    return ScriptError(f"there is no @T.prim_func or @I.ir_module in {title}")


def _files_under(folder: Path) -> list[Path]:
    """Its Python files, notebooks and Markdown, hidden ones aside."""

    def is_hidden(file: Path) -> bool:
        return any(part.startswith(".") for part in file.relative_to(folder).parts)

    files = (file for file in folder.rglob("*") if file.suffix.lower() in (".py", NOTEBOOK_SUFFIX, *MARKDOWN_SUFFIXES))
    return sorted((file for file in files if file.is_file() and not is_hidden(file)), key=_by_number)


def _by_number(file: Path) -> list[str | int]:
    """The key that puts 9 before 10."""
    parts = re.split(r"(\d+)", str(file))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _picked(program: Program, name: str) -> Program:
    from tscript.driver import with_callees  # a command that only reads does not pay for importing the compiler

    return with_callees(program, name)
