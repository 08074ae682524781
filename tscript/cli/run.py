"""`tscript run`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tscript.cli import FINDINGS
from tscript.cli.arguments import TakesNumbers, read_arguments
from tscript.cli.inputs import Inputs, picked, takes_inputs
from tscript.cli.options import takes_build_options
from tscript.diagnostics import ScriptError, did_you_mean, listed
from tscript.driver import build, interpret
from tscript.nodes import PACKED_PREFIX, PrimFunc, as_module
from tscript.picking import Program, with_callees

_MOST_SHOWN = 1000


@click.command("run", cls=TakesNumbers)
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION] [ARGS]...", type=click.UNPROCESSED)
@click.option(
    "-o",
    "--save",
    type=click.Path(path_type=Path),
    help="Save the output arrays instead of printing them: the only one as a .npy file, or each in a folder.",
)
@click.option("--interpret", "interpreted", is_flag=True, help="Run it in the interpreter, with no C compiler.")
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str], save: Path | None, interpreted: bool, options: dict[str, Any], inputs: Inputs
) -> None:
    """Build a function and call it.

    FUNCTION may be left out where there is only one. A scalar is read by the type of its parameter, and an array
    is a .npy file or a JSON list. Output buffers that are left out start as zeros. The result is printed, and so
    is each buffer that the function writes.

    \b
    tscript run sign.py -2.5
    tscript run kernels.py add a.npy '[1, 2, 3]' -o sum.npy
    """
    program, func, args = chosen_function(words, inputs)
    function = (interpret(program) if interpreted else build(program, **options))[called_as(func)]
    values, outputs = read_arguments(func, function.signature, args)
    try:
        result = function(*values)
    except ScriptError:
        raise
    except Exception as error:
        click.echo(f"{type(error).__name__}: {error}", err=True)
        click.get_current_context().exit(FINDINGS)
    if hasattr(result, "__dlpack__"):
        outputs = {"result": result} | outputs
    elif result is not None:
        click.echo(str(result), color=True)  # a string keeps its escape sequences
    if save is not None:
        _save(outputs, save)
    elif outputs:
        _print(outputs)


def chosen_function(words: Sequence[str], inputs: Inputs) -> tuple[Program, PrimFunc, list[str]]:
    """The function that the first words name, in a program with what it calls, and the other words."""
    source, args = picked(words, inputs)
    program = source.program()
    name = source.function or _only_function(program, args)
    program = with_callees(program, name)
    return program, as_module(program).prim_funcs[name], args


def called_as(func: PrimFunc) -> str:
    symbol = func.symbol or func.name
    return symbol.removeprefix(PACKED_PREFIX) if func.is_packed else symbol


def _only_function(program: Program, args: Sequence[str]) -> str:
    functions = as_module(program).prim_funcs
    if not functions:
        raise ScriptError("the module has no tensor function to run", program.span)
    entries = {f"{PACKED_PREFIX}{func.symbol}" for func in functions.values()}
    candidates = [name for name, f in functions.items() if f.symbol and f.symbol not in entries] or list(functions)
    if len(candidates) > 1:
        guess = did_you_mean(args[0], functions) if args else None
        raise click.UsageError(f"say which function to run; {guess or f'there is {listed(functions)}'}")
    return candidates[0]


def _print(outputs: dict[str, Any]) -> None:
    import numpy as np

    for name, tensor in outputs.items():
        shown = np.array2string(np.from_dlpack(tensor), 120, separator=", ", prefix=f"{name} = ", threshold=_MOST_SHOWN)
        click.echo(f"{name} = {shown}")


def _save(outputs: dict[str, Any], path: Path) -> None:
    import numpy as np

    is_file = path.suffix == ".npy"
    if not outputs or (is_file and len(outputs) > 1):
        problem = f"writes {listed(outputs)}, so name a folder" if outputs else "writes no array"
        raise click.BadParameter(f"the function {problem}", param_hint="--save")
    if not is_file:
        path.mkdir(parents=True, exist_ok=True)
    for name, tensor in outputs.items():
        np.save(file := path if is_file else path / f"{name}.npy", np.from_dlpack(tensor))
        click.echo(f"wrote {file}")
