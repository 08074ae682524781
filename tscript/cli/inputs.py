"""The inputs that every command takes: files, folders, `-`, FILE:NAME, DUMPS@PASS, and objects that a module makes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from tscript.cli.users_code import python_object, run_users_code
from tscript.nodes import IRModule, PrimFunc
from tscript.parser import parse
from tscript.tools.kernels import constant
from tscript.tools.sources import STANDARD_INPUT, Imported, Input, Script

DIALECTS = click.Choice(["classic", "tirx"])


@dataclass(frozen=True)
class Inputs:
    """The options that say how inputs are read."""

    defined: Mapping[str, Any]
    dialect: str | None
    imports: Sequence[str]
    all_faults: bool = False

    def script(self, argument: str) -> Script:
        path, name = Path(argument), None
        if not path.exists() and ":" in argument:
            file, _, name = argument.rpartition(":")
            path = Path(file)
        if not path.exists() and "@" in str(path):
            file, _, stage = str(path).rpartition("@")
            if Path(file) == STANDARD_INPUT or (file and Path(file).exists()):
                return replace(self.script(file), name=name).at_stage(stage)
        if path != STANDARD_INPUT and not path.exists():
            raise click.UsageError(f"there is no file or folder {str(path)!r}")
        return Script(path, name, self.dialect, self.defined, self.all_faults)

    def several(self, arguments: Sequence[str]) -> list[Input]:
        if not arguments and not self.imports:
            raise click.UsageError("give at least one file or folder")
        return [*map(self.script, arguments), *map(self._imported, self.imports)]

    def only(self, argument: str | None) -> Input:
        arguments = [] if argument is None else [argument]
        if len(arguments) + len(self.imports) != 1:
            raise click.UsageError("give one input: a FILE, or --import MODULE:NAME")
        return self.several(arguments)[0]

    def with_function(self, words: Sequence[str]) -> tuple[Input, list[str]]:
        """From FILE [FUNCTION] [ARGS], the input with its function picked, and the ARGS."""
        args = list(words)
        source = self.only(args.pop(0) if args and not self.imports else None)
        if source.function is None and args and source.has(args[0]):
            source = source.picking(args.pop(0))
        return source, args

    def _imported(self, reference: str) -> Imported:
        value = python_object(reference)
        if callable(value) and not isinstance(value, PrimFunc | IRModule):
            value = run_users_code(reference, functools.partial(value, **self.defined))
        if isinstance(value, PrimFunc | IRModule):
            return Imported(reference, value)
        if not callable(getattr(value, "script", None)):
            raise click.UsageError(f"{reference} gives a {type(value).__name__}, not a PrimFunc or an IRModule")
        with_constants = {"show_meta": True} if "show_meta" in inspect.signature(value.script).parameters else {}
        text = run_users_code(reference, functools.partial(value.script, **with_constants))
        return Imported(reference, parse(text, filename=f"<{reference}>", dialect=self.dialect))


def name_and_value(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not all(part.isidentifier() for part in name.split(".")):
        raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE", param_hint=option)
    return name, value


def takes_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `Inputs`, and passes them as `inputs`."""

    @click.option(
        "-D", "defined", multiple=True, metavar="NAME=VALUE", help="Bind a free name, or an attribute such as x.shape."
    )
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
        pairs = (name_and_value(text, "-D") for text in defined)
        command(inputs=Inputs({name: constant(value) for name, value in pairs}, spelling, imports), **others)

    return with_inputs
