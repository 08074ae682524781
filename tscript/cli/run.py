"""`tscript run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import TakesNumbers, takes_build_options, takes_passes, takes_schedule
from tscript.core.diagnostics import listed
from tscript.driver import build, interpret, prepared, scheduled
from tscript.lowering.pipeline import UserPass, through_user_passes
from tscript.runtime.functions import Functions
from tscript.tools.run import call, chosen_function

if TYPE_CHECKING:
    from tscript.schedule.trace import Trace

_WIDTH, _MOST_SHOWN = 120, 1000


@click.command("run", cls=TakesNumbers)
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION] [ARGS]...", type=click.UNPROCESSED)
@click.option(
    "-o",
    "--save",
    type=click.Path(path_type=Path),
    help="Save the output arrays instead of printing them: the only one as a .npy file, or each in a folder.",
)
@click.option("--interpret", "interpreted", is_flag=True, help="Run it in the interpreter, with no C compiler.")
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str],
    save: Path | None,
    interpreted: bool,
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Build a function and call it.

    FUNCTION may be left out where there is only one. A scalar is read by the type of its parameter, and an array
    is a .npy file or a JSON list. Output buffers that are left out start as zeros. The result is printed, and so
    is each buffer that the function writes.

    \b
    tscript run sign.py -2.5
    tscript run kernels.py add a.npy '[1, 2, 3]' -o sum.npy
    """
    source, args = inputs.with_function(words)
    program, passes = scheduled(source.program(), schedule, passes)
    program, func = chosen_function(program, source.function, args, options)
    module: Functions
    if not interpreted:
        module = build(program, passes=passes, **options)
    elif passes:
        module = interpret(through_user_passes(*prepared(program, options), passes))
    else:
        module = interpret(program, params=options.get("params"))
    value, arrays = call(module[func.entry_name], func, args)
    if value is not None:
        click.echo(str(value), color=True)  # a string keeps its escape sequences
    if save is not None:
        _save(arrays, save)
    elif arrays:
        _print(arrays)


def _print(arrays: dict[str, Any]) -> None:
    import numpy as np

    for name, array in arrays.items():
        shown = np.array2string(array, _WIDTH, separator=", ", prefix=f"{name} = ", threshold=_MOST_SHOWN)
        click.echo(f"{name} = {shown}")


def _save(arrays: dict[str, Any], path: Path) -> None:
    import numpy as np

    if not arrays:
        raise click.BadParameter("the function writes no array", param_hint="--save")
    is_folder = path.suffix != ".npy"
    if is_folder:
        path.mkdir(parents=True, exist_ok=True)
    elif len(arrays) > 1:
        raise click.BadParameter(f"the function writes {listed(arrays)}, so name a folder", param_hint="--save")
    for name, array in arrays.items():
        file = path / f"{name}.npy" if is_folder else path
        np.save(file, array)
        click.echo(f"wrote {file}")
