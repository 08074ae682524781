"""What every command takes: files, folders, `-`, FILE:NAME, and objects that a module makes."""

from __future__ import annotations

import functools
import pkgutil
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from tscript import parser
from tscript.diagnostics import ScriptError
from tscript.nodes import IRModule, PrimFunc, as_module
from tscript.picking import Program, with_callees
from tscript.reading.definitions import Definition, read_together
from tscript.tools import kernels

DIALECTS = click.Choice(["classic", "tirx"])
_PACKAGE = Path(parser.__file__).parent


@dataclass(frozen=True)
class Kernel:
    """One definition, not yet read."""

    title: str
    dialect: str
    read: Callable[[], Program]


@dataclass(frozen=True)
class Script:
    """Files that are read as one program. With a `name`, only that definition of them."""

    title: str
    files: tuple[Path, ...]
    inputs: Inputs
    name: str | None = None

    @cached_property
    def definitions(self) -> list[Definition]:
        options: dict[str, Any] = {"dialect": self.inputs.dialect, "extra_vars": self.inputs.defined}
        options["all_faults"] = self.inputs.all_faults
        return [
            definition
            for file in self.files
            for definition in parser.definitions(_text_of(file), filename=_title_of(file), **options)
        ]

    def has(self, name: str) -> bool:
        return bool(kernels.matching(self.definitions, name))

    def picking(self, name: str) -> Script:
        picked = replace(self, name=name)
        vars(picked)["definitions"] = self.definitions  # standard input can be read only once
        return picked

    def kernels(self) -> list[Kernel]:
        """Its definitions one by one, so that they need not make one module."""
        if self.name is not None:
            return [Kernel(self.title, kernels.dialect_of(self._found()[0]).name, self.program)]
        return [
            Kernel(f"{self.title}:{each.path}", kernels.dialect_of(each).name, each.read) for each in self.definitions
        ]

    def program(self) -> Program:
        if self.name is None:
            return read_together(self._required())
        definition, function = self._found()
        whole = definition.read()
        return whole if function is None else with_callees(whole, function)

    @property
    def function(self) -> str | None:
        """The function that its name picks."""
        return None if self.name is None else self._found()[1]

    def _required(self) -> list[Definition]:
        if not self.definitions:
            raise no_script(self.title)
        return self.definitions

    def _found(self) -> tuple[Definition, str | None]:
        assert self.name is not None
        definitions = self._required()
        try:
            return kernels.find(definitions, self.name)
        except LookupError as error:
            raise click.UsageError(f"in {self.title}, {error}") from None


@dataclass(frozen=True)
class Imported:
    """IR that a Python module made."""

    title: str
    whole: Program
    function: str | None = None

    def has(self, name: str) -> bool:
        return name in as_module(self.whole).names

    def picking(self, name: str) -> Imported:
        return replace(self, function=name)

    def kernels(self) -> list[Kernel]:
        return [Kernel(self.title, "classic", self.program)]

    def program(self) -> Program:
        return self.whole if self.function is None else with_callees(self.whole, self.function)


@dataclass(frozen=True)
class Inputs:
    """The options that say how inputs are read."""

    defined: Mapping[str, Any]
    dialect: str | None
    imports: Sequence[str]
    all_faults: bool = False  # whether reading goes on after a faulty statement

    def script(self, argument: str) -> Script:
        path, name = Path(argument), None
        if not path.exists() and ":" in argument:
            file, _, name = argument.rpartition(":")
            path = Path(file)
        if str(path) != "-" and not path.exists():
            raise click.UsageError(f"there is no file or folder {str(path)!r}")
        title = _title_of(path) + f":{name}" * (name is not None)
        return Script(title, tuple(_files_under(path)) if path.is_dir() else (path,), self, name)

    def sources(self, arguments: Sequence[str]) -> list[Script | Imported]:
        return [*map(self.script, arguments), *map(self._imported, self.imports)]

    def only(self, argument: str | None) -> Script | Imported:
        if (argument is not None) + len(self.imports) != 1:
            raise click.UsageError("give one input: a FILE, or --import MODULE:NAME")
        return self.sources([] if argument is None else [argument])[0]

    def _imported(self, reference: str) -> Imported:
        value = python_object(reference)
        if callable(value) and not isinstance(value, PrimFunc | IRModule):
            value = run_users_code(reference, lambda: value(**self.defined))
        if not isinstance(value, PrimFunc | IRModule) and callable(getattr(value, "script", None)):
            value = parser.parse(value.script(), filename=f"<{reference}>", dialect=self.dialect)
        if not isinstance(value, PrimFunc | IRModule):
            raise click.UsageError(f"{reference} gives a {type(value).__name__}, not a PrimFunc or an IRModule")
        return Imported(reference, value)


def each_file(source: Script) -> Iterator[Script]:
    """The files of a folder, apart. With FOLDER:NAME, those that have the name."""
    for file in source.files:
        script = Script(_title_of(file), (file,), source.inputs)
        if source.name is None:
            yield script
        elif script.has(source.name):
            yield script.picking(source.name)


def is_folder(source: Script) -> bool:
    return Path(source.title.removesuffix(f":{source.name}")).is_dir()


def no_script(title: str) -> ScriptError:
    return ScriptError(f"there is no @T.prim_func or @I.ir_module in {title}")


def python_object(reference: str) -> Any:
    """What MODULE:NAME names. The module may be in the current folder."""
    if not re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", reference):
        raise click.UsageError(f"{reference!r} is not of the form MODULE:NAME, as in my_passes:split")
    module, _, name = reference.partition(":")
    sys.path.insert(0, str(Path.cwd()))
    imported = run_users_code(module, lambda: pkgutil.resolve_name(f"{module}:"))
    try:
        return functools.reduce(getattr, name.split("."), imported)
    except AttributeError as error:
        raise click.UsageError(str(error)) from None


def run_users_code(title: str, action: Callable[[], Any]) -> Any:
    """`action()`. What it raises is the user's fault and not tscript's, so it gets a place and no traceback."""
    try:
        return action()
    except ModuleNotFoundError as error:
        raise click.UsageError(f"{title} cannot be imported: {error}") from None
    except Exception as error:
        if isinstance(error, ScriptError) and error.span:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)]
        place = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
        raise click.ClickException(f"{title} raised {type(error).__name__}{place}: {error}") from None


def _files_under(folder: Path) -> list[Path]:
    """Its Python files, hidden ones aside, with numbers in their order: 9 before 10."""

    def order(file: Path) -> list[str | int]:
        return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(file)))]

    files = (file for file in folder.rglob("*.py") if file.is_file())
    return sorted((f for f in files if not any(part[0] == "." for part in f.relative_to(folder).parts)), key=order)


def _title_of(file: Path) -> str:
    return "<stdin>" if str(file) == "-" else str(file)


def _text_of(file: Path) -> str:
    if str(file) != "-":
        return parser.read_text(file)
    with tempfile.NamedTemporaryFile(prefix="stdin-") as copy:  # so that it is decoded just as a file is
        copy.write(sys.stdin.buffer.read(4 * parser.MAX_TEXT + 1))
        copy.flush()
        return parser.read_text(copy.name)


def _definition(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE", param_hint="-D")
    return name, kernels.constant(value)


def takes_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `Inputs`, and passes them as `inputs`."""

    @click.option("-D", "defined", multiple=True, metavar="NAME=VALUE", help="Bind a free name of the kernels.")
    @click.option("--from", "spelling", type=DIALECTS, help="The spelling of the input. By default its text tells.")
    @click.option(
        "--import",
        "imports",
        multiple=True,
        metavar="MODULE:NAME",
        help="Take the IR from a Python object, in place of a file. This runs the module. "
        "A function is called, with the names of -D as keywords.",
    )
    @functools.wraps(command)
    def with_inputs(defined: Sequence[str], spelling: str | None, imports: Sequence[str], **others: Any) -> None:
        command(inputs=Inputs(dict(map(_definition, defined)), spelling, imports), **others)

    return with_inputs


def picked(words: Sequence[str], inputs: Inputs) -> tuple[Script | Imported, list[str]]:
    """The input with its FUNCTION, and the ARGS."""
    args = list(words)
    source = inputs.only(args.pop(0) if args and not inputs.imports else None)
    if source.function is None and args and source.has(args[0]):
        source = source.picking(args.pop(0))
    return source, args
