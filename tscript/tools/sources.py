"""Where a program comes from: a file, a folder, a log, standard input, or an object that Python made."""

from __future__ import annotations

import io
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
from tscript.tools.logs import Dump, dumps_in, stage_named

STANDARD_INPUT = Path("-")
# Hands on the files of a folder or the dumps of a log, and may show how far that has come.
Watch = Callable[[Sequence["Script"]], Iterable["Script"]]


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
    check: bool = True  # whether ill-formed IR is refused
    dump: Dump | None = None  # the one part of a log that it stands for

    @property
    def filename(self) -> str:
        return "<stdin>" if self.path == STANDARD_INPUT else str(self.path)

    @property
    def title(self) -> str:
        whole = f"{self.filename}@{self.stage}" if self.dump else self.filename
        return whole if self.name is None else f"{whole}:{self.name}"

    @property
    def stage(self) -> str:
        """As a dump, its number and its pass."""
        return self.dump.stage if self.dump else self.path.stem

    @property
    def is_folder(self) -> bool:
        return self.path != STANDARD_INPUT and self.path.is_dir()

    @cached_property
    def logged(self) -> list[Dump]:
        """Its dumps, if it is a log of TVM's passes."""
        if self.dump or self.is_folder:
            return []
        try:
            return dumps_in(self._content, self.filename)
        except OSError:  # reading it as a script raises that again
            return []

    @property
    def has_dumps(self) -> bool:
        return self.is_folder or bool(self.logged)

    def each_file(self, watch: Watch = iter) -> Iterator[Script]:
        """The files of a folder or the dumps of a log, or else itself. With a name, those that may have it."""
        if not self.has_dumps:
            yield self
            return
        if self.is_folder:
            parts = [replace(self, path=file) for file in _files_under(self.path)]
        else:
            parts = [replace(self, dump=dump) for dump in self.logged]
        for part in watch(parts):
            script = replace(part)  # a copy, so that what it has read is freed with it
            if self.name is None or not script.is_blank:
                yield script

    def at_stage(self, wanted: str) -> Script:
        """The dump with this number or this pass, whose namespace may be left out."""
        if not self.has_dumps:
            raise Misuse(f"{self.filename} is neither a folder of dumps nor a log, so it has no stage `{wanted}`")
        dumps = list(self._with(name=None).each_file())
        return replace(dumps[stage_named(wanted, [each.stage for each in dumps], self.filename)], name=self.name)

    def unchecked(self) -> Script:
        """For TVM's dumps, where some passes leave IR that is ill-formed."""
        return self._with(check=False)

    def _with(self, **changes: Any) -> Script:
        changed = replace(self, **changes)
        if not (self.is_folder or self.dump):
            vars(changed)["_content"] = self._content  # standard input can be read only once
        return changed

    @property
    def is_blank(self) -> bool:
        """Whether it surely has no script, or none of its name. A fault is left for reading it to raise."""
        try:
            return not (self.definitions if self.name is None else self.has(self.name))
        except (ScriptError, OSError):
            return False

    def decoded(self) -> tuple[str, str]:
        """The text of a file, with its own line ends, and its encoding."""
        if self.dump:
            return "\n" * self.dump.line + self.dump.text, "utf-8"
        return parser.decoded(io.BytesIO(self._content), self.filename)

    @cached_property
    def _content(self) -> bytes:
        if self.path == STANDARD_INPUT:
            return parser.content_of(sys.stdin.buffer)
        with self.path.open("rb") as file:
            return parser.content_of(file)

    @cached_property
    def definitions(self) -> list[Definition]:
        if self.is_folder:
            return [definition for script in replace(self, name=None).each_file() for definition in script.definitions]
        if self.logged:
            example = f"{self.filename}@{self.logged[-1].stage}"
            raise Misuse(f"{self.filename} is a log of {len(self.logged)} dumps: pick one, as in {example}")
        return parser.definitions(
            self.decoded()[0],
            filename=self.filename,
            dialect=self.dialect,
            extra_vars=self.defined,
            check=self.check,
            all_faults=self.all_faults,
        )

    def has(self, name: str) -> bool:
        if self.logged:
            return any(True for _ in self._with(name=name).each_file())
        return bool(matching(self.definitions, name))

    def picking(self, name: str) -> Script:
        picked = self._with(name=name)
        if not self.logged:
            vars(picked)["definitions"] = self.definitions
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
        return self.name if self.name is None or self.logged else self._pick.function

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
