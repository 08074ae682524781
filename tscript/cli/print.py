"""`tscript print`."""

from __future__ import annotations

import sys

import click

from tscript.cli.inputs import DIALECTS, Inputs, takes_inputs
from tscript.cli.reporting import say
from tscript.core.diagnostics import ScriptWarning, raise_all
from tscript.dialects import NATIVE
from tscript.tools.relax import unconverted_relax, unreadable_relax
from tscript.writing.highlighting import for_stream


@click.command("print")
@click.argument("file", required=False)
@click.option("--dialect", type=DIALECTS, help="The spelling to print. By default classic.")
@click.option("--width", type=click.IntRange(min=1), metavar="COLUMNS", help="Wrap lines that are longer than this.")
@takes_inputs
def command(file: str | None, dialect: str | None, width: int | None, inputs: Inputs) -> None:
    """Print the canonical text of a script.

    It reads back as the same program. Comments and the Python around the kernels are left out.

    \b
    tscript print gemm.py --width 88
    tscript print dumps/012_Simplify.py:softmax --dialect tirx
    """
    source, spelling = inputs.only(file), dialect or NATIVE.name
    program = source.program()
    click.echo(for_stream(program.script(spelling, width=width), sys.stdout), nl=False)
    errors = list(unreadable_relax(program, spelling))
    if dialect is not None:  # without the option, the text was not asked for on behalf of a TVM
        raise_all(errors)
    warnings = [ScriptWarning(error.message, error.span, error.hint) for error in errors]
    if not warnings and any(kernel.dialect != spelling for kernel in source.kernels()):
        warnings += unconverted_relax(program, spelling)
    for warning in warnings:
        say(str(warning))
