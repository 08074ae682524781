"""`tscript build`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import check_output, takes_build_options, takes_passes, takes_schedule
from tscript.cli.progress import Bar
from tscript.driver import OUTPUT_SUFFIXES, build, export

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass
    from tscript.schedule.trace import Trace


@click.command("build")
@click.argument("file", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .so, .dylib, .a, .o or .c file to write.",
)
@click.option("--all", "all_functions", is_flag=True, help="Make the private tensor functions callable too.")
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    file: str | None,
    output: Path | None,
    all_functions: bool,
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Compile a script to a library or to C, with a header beside it.

    Without -o, the library stays in the cache, and its path is printed.

    \b
    tscript build gemm.py -o libgemm.so
    tscript build model.py --params weights.npz -o libmodel.so
    tscript build blas.py -o libblas.a --header cblas.h --cpu x86-64-v3
    tscript build dumps/038_FlattenBuffer.py:softmax -o softmax.c
    """
    if output is not None:
        check_output(output, OUTPUT_SUFFIXES)
    program = inputs.only(file).program()
    options |= {"all_functions": all_functions, "schedule": schedule, "passes": passes}
    with Bar() as bar:
        if output is None:
            report = str(build(program, progress=bar.count, **options).path)
        else:
            report = f"wrote {output} and {export(program, output, progress=bar.count, **options)}"
    click.echo(report)
