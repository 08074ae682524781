"""The options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.reporting import say
from tscript.cli.users_code import python_object, run_users_code
from tscript.core.diagnostics import did_you_mean, listed
from tscript.core.options import VECTOR_WIDTHS, Options
from tscript.nodes import PrimFunc
from tscript.tools.weight_files import read_weights

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass
    from tscript.schedule.trace import Trace


# Each is passed on under the name of its field in Options.
_C_OPTIONS = {
    "compiler": (("--compiler",), "COMMAND", "The C compiler. By default CC, or else cc."),
    "cpu": (("--cpu",), "NAME[,NAME...]", "The CPUs, or levels such as x86-64-v3. By default this machine's."),
    "headers": (("--header",), "HEADER", "Check calls of C functions against this header."),
    "include_dirs": (("-I", "--include-dir"), "FOLDER", "Look for headers here."),
    "defines": (("--c-define",), "NAME[=VALUE]", "Define a macro for the headers and the C sources."),
    "sources": (("--source",), "FILE", "Compile and link this C file too."),
    "libraries": (("-l", "--library"), "NAME", "Link this library, given by name or as a file."),
    "library_dirs": (("-L", "--library-dir"), "FOLDER", "Look for libraries here, also when loading."),
}
_FOR_ONE_CPU = ("lower", "reduce", "roundtrip", "trace", "verify")
_TURNED_OFF_BY = {"unchecked": "checked", "no_threads": "threads", "no_optimize": "optimize"}


class TakesNumbers(click.Command):
    """A command whose arguments may be negative numbers. A word such as `--exatc` is still a mistaken option."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for param in self.get_params(ctx) for name in (*param.opts, *param.secondary_opts)]
        for word in takewhile(lambda word: word != "--", args):
            name = word.partition("=")[0]
            if name.startswith("--") and name not in known:
                hint = did_you_mean(name, known) or "put `--` before an argument that looks like one"
                ctx.fail(f"there is no option `{name}`; {hint}")
        return super().parse_args(ctx, args)


def check_output(output: Path, suffixes: Sequence[str]) -> None:
    """Refuses the file of -o before the work for it is done."""
    if output.suffix not in suffixes:
        raise click.BadParameter(f"{output} must end in {listed(suffixes, 'or')}", param_hint="-o")
    if not output.parent.is_dir():
        raise click.BadParameter(f"there is no folder {output.parent}", param_hint="-o")


def takes_build_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the options that were given as `options`. The others are left to what the IR has recorded."""

    @click.option("--exact", is_flag=True, help="Round as written: no fused multiply-add, regrouping or vector math.")
    @click.option("--unchecked", is_flag=True, help="Do not check indices.")
    @click.option("--no-optimize", is_flag=True, help="Leave the loops that are not scheduled as they are written.")
    @click.option("--vector-bits", type=click.Choice(VECTOR_WIDTHS), help="The vector width. By default the CPU's.")
    @click.option("--no-threads", is_flag=True, help="Run parallel loops in order, and need no pthreads.")
    @click.option(
        "--params",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Bind parameters to the arrays of the same names in a .npz or .safetensors file.",
    )
    @functools.wraps(command)
    def with_options(params: Path | None, **others: Any) -> None:
        options = {name: value for name in ("exact", "vector_bits", *_C_OPTIONS) if (value := others.pop(name))}
        options |= {name: False for flag, name in _TURNED_OFF_BY.items() if others.pop(flag)}
        try:
            Options.of(options)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        command(options=options | ({"params": read_weights(params)} if params else {}), **others)

    for name, (flags, metavar, text) in reversed(_C_OPTIONS.items()):
        is_list = isinstance(getattr(Options, name), tuple)
        more: dict[str, Any] = {"multiple": True, "callback": _last_cpu} if name == "cpu" else {"multiple": is_list}
        click.option(*flags, name, metavar=metavar, help=text, **more)(with_options)
    return with_options


def _last_cpu(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> str | None:
    """The last --cpu overrides the others, which a user who wants several CPUs must hear of."""
    if len(set(given)) > 1:
        say(f"warning: only the last --cpu counts; for several CPUs write --cpu {','.join(given)}")
    if given and "," in given[-1] and context.command.name in _FOR_ONE_CPU:
        raise click.BadParameter(f"`{context.command.name}` works on lowered IR, which is for one CPU: name one")
    return given[-1] if given else None


def known_pass(name: str, own: Sequence[str] = ()) -> str:
    from tscript.lowering.pipeline import PASS_NAMES, RETIRED

    known = (*PASS_NAMES, *own)
    if name not in known and name not in RETIRED:
        raise click.UsageError(f"there is no pass `{name}`; {did_you_mean(name, known) or 'see `lower --list`'}")
    return name if name in known else RETIRED[name]


def _user_pass(text: str) -> UserPass:
    from tscript.lowering.pipeline import UserPass

    reference, _, after = text.partition("@")
    place = known_pass(after) if after else None
    function = python_object(reference)
    if not callable(function):
        raise click.UsageError(f"{reference} is a {type(function).__name__}, not a function")

    @functools.wraps(function)
    def guarded(func: PrimFunc) -> Any:
        return run_users_code(f"the pass {reference}", lambda: function(func))

    return UserPass(guarded, place)


def _trace(path: Path) -> Trace:
    from tscript.schedule.trace import Trace

    return Trace.from_file(path)


takes_schedule = click.option(
    "--schedule",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=lambda context, parameter, path: path and _trace(path),
    help="Apply the trace in this file: calls on `sch`, or JSON. It is read, and never run.",
)

takes_passes = click.option(
    "--pass",
    "passes",
    multiple=True,
    metavar="MODULE:FUNCTION[@AFTER]",
    callback=lambda context, parameter, texts: [_user_pass(text) for text in texts],
    help="Add a pass of your own: first, or after the pass AFTER. This runs the module.",
)
