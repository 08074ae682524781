"""`tscript trace`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import check_output, takes_build_options, takes_passes, takes_schedule
from tscript.cli.progress import Bar, progress
from tscript.cli.reporting import FINDINGS, SUCCESS, exit_with, say, say_failed
from tscript.core.cache import write_whole
from tscript.lowering.pipeline import UserPass
from tscript.tools.sources import Script, scripts_in
from tscript.tools.trace import trace_dumps, trace_lowering
from tscript.tools.trace_page import page

if TYPE_CHECKING:
    from tscript.schedule.trace import Trace


@click.command("trace")
@click.argument("file", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="trace.html",
    show_default=True,
    help="The page to write.",
)
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    file: str | None,
    output: Path,
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Write a page that shows what each pass, and each step of a schedule, changes.

    It has each pass's time and round-trip verdict, and the final C. A folder or a log is taken as TVM's dumps, one
    for each pass. If a stage fails, the page says so and the exit code is 1.

    \b
    tscript trace gemm.py -o trace.html
    tscript trace dumps/:softmax -o softmax.html
    """
    check_output(output, (".html", ".htm"))
    source = inputs.only(file)
    if isinstance(source, Script) and source.has_dumps:
        if passes or schedule:
            raise click.UsageError("--pass or --schedule is for a script, not for dumps")
        trace = trace_dumps(scripts_in(source, progress), options)
    else:
        with Bar() as bar:
            trace = trace_lowering(source.program(), schedule, passes, options, bar.count)
    write_whole(output, page(source.title, trace).encode(errors="backslashreplace"))
    for step in trace.faults:
        say_failed(step.name)
        say(str(step.fault))
    click.echo(f"wrote {output}")
    exit_with(FINDINGS if trace.faults else SUCCESS)
