"""`tscript trace`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from tscript.backend_c.cache import write_whole
from tscript.cli import FINDINGS
from tscript.cli.inputs import Inputs, Script, is_folder, no_script, takes_inputs
from tscript.cli.options import takes_build_options, takes_passes
from tscript.cli.progress import progress
from tscript.diagnostics import ScriptError
from tscript.lowering.pipeline import UserPass
from tscript.picking import Program
from tscript.tools.trace import trace_dumps, trace_lowering
from tscript.tools.trace_page import page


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
@takes_passes
@takes_build_options
@takes_inputs
def command(
    file: str | None, output: Path, passes: Sequence[UserPass], options: dict[str, Any], inputs: Inputs
) -> None:
    """Write a page that shows what each pass changes.

    It has each pass's time and round-trip verdict, and the final C. A folder is taken as TVM's dumps, one for each
    pass. If a stage fails, the page says so and the exit code is 1.

    \b
    tscript trace gemm.py -o trace.html
    tscript trace dumps/:softmax -o softmax.html
    """
    if output.suffix not in (".html", ".htm"):
        raise click.BadParameter(f"{output} must end in .html", param_hint="-o")
    if not output.parent.is_dir():
        raise click.BadParameter(f"there is no folder {output.parent}", param_hint="-o")
    source = inputs.only(file)
    if isinstance(source, Script) and is_folder(source):
        if passes:
            raise click.UsageError("--pass is for a script, not for a folder of dumps")
        trace = trace_dumps(_dumps(source), options)
        if not trace.steps:
            raise no_script(source.title)
    else:
        trace = trace_lowering(source.program(), passes, options)
    write_whole(output, page(source.title, trace).encode(errors="backslashreplace"))
    for step in trace.faults:
        click.secho(f"FAILED {step.name}", fg="red", bold=True, err=True)
        click.echo(step.fault, err=True)
    click.echo(f"wrote {output}")
    click.get_current_context().exit(FINDINGS if trace.faults else 0)


def _dumps(folder: Script) -> Iterator[tuple[str, Callable[[], tuple[Program, str]]]]:
    for file in progress(folder.files):
        script = Script(str(file), (file,), folder.inputs, folder.name)
        with suppress(ScriptError):  # it is raised again on reading, and then goes into the page
            if not (script.definitions if folder.name is None else script.has(folder.name)):
                continue
        yield file.stem, partial(_read, script)


def _read(script: Script) -> tuple[Program, str]:
    return script.program(), script.kernels()[0].dialect
