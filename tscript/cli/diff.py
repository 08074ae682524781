"""`tscript diff`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.progress import erase_bar, progress
from tscript.cli.reporting import FINDINGS, SUCCESS, exit_with
from tscript.tools.diff import between_folders, between_inputs, between_passes
from tscript.tools.sources import Script


@click.command("diff")
@click.argument("paths", nargs=-1, metavar="A [B]")
@click.option("--loose", is_flag=True, help="Overlook declared regions, target defaults and the form of loop bounds.")
@takes_inputs
def command(paths: Sequence[str], loose: bool, inputs: Inputs) -> None:
    """Compare two scripts by structure, or each dump of a folder or a log with the one before.

    The names of variables, buffers and blocks do not count. Two folders are compared file by file.
    The exit code is 1 if there is a difference.

    \b
    tscript diff mine.py printed_by_tvm.py --loose
    tscript diff dumps/:softmax
    tscript diff passes.log@FlattenBuffer passes.log@StorageRewrite
    """
    match inputs.several(paths):
        case [Script(has_dumps=True) as folder]:
            differs = _show_passes(folder, loose)
        case [Script(has_dumps=True) as left, Script(has_dumps=True) as right]:
            differs = _show(between_folders(left, right, progress, loose=loose))
        case [one, other]:
            differs = _show(between_inputs(one, other, loose=loose))
        case _:
            raise click.UsageError("give two inputs, or one folder or log of dumps")
    exit_with(FINDINGS if differs else SUCCESS)


def _show_passes(folder: Script, loose: bool) -> bool:
    passes = changed = 0
    for stage, reports in between_passes(folder, progress, loose=loose):
        passes += 1
        if reports:
            changed += 1
            erase_bar()
            click.secho(f"=== {stage}", bold=True)
            _show(reports)
    click.echo(f"{changed} of the {passes} passes after the first dump changed something")
    return changed > 0


def _show(reports: Iterable[str]) -> bool:
    """Gives whether there was any."""
    differs = False
    for report in reports:
        differs = True
        erase_bar()
        for line in report.split("\n"):
            click.echo(click.style(line, bold=True) if line.startswith(">") else line)
        click.echo()
    return differs
