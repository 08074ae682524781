"""`tscript print`."""

from __future__ import annotations

import sys

import click

from tscript.cli.inputs import DIALECTS, Inputs, takes_inputs
from tscript.writing.highlighting import for_stream


@click.command("print")
@click.argument("file", required=False)
@click.option("--dialect", type=DIALECTS, default="classic", show_default=True, help="The spelling to print.")
@click.option("--width", type=click.IntRange(min=1), metavar="COLUMNS", help="Wrap lines that are longer than this.")
@takes_inputs
def command(file: str | None, dialect: str, width: int | None, inputs: Inputs) -> None:
    """Print the canonical text of a script.

    It reads back as the same program. Comments and the Python around the kernels are left out.

    \b
    tscript print gemm.py --width 88
    tscript print dumps/012_Simplify.py:softmax --dialect tirx
    """
    click.echo(for_stream(inputs.only(file).program().script(dialect, width=width), sys.stdout), nl=False)
