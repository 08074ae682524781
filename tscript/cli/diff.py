"""`tscript diff`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import click

from tscript.cli import FINDINGS
from tscript.cli.inputs import Imported, Inputs, Script, each_file, is_folder, no_script, takes_inputs
from tscript.nodes import PrimFunc
from tscript.tools.diff import differences
from tscript.tools.kernels import Program


@click.command("diff")
@click.argument("paths", nargs=-1, metavar="A [B]")
@click.option("--loose", is_flag=True, help="Overlook declared regions, target defaults and the form of loop bounds.")
@takes_inputs
def command(paths: Sequence[str], loose: bool, inputs: Inputs) -> None:
    """Compare two scripts by structure, or each dump of a folder with the one before.

    The names of variables, buffers and blocks do not count. Two folders are compared file by file.
    The exit code is 1 if there is a difference.

    \b
    tscript diff mine.py printed_by_tvm.py --loose
    tscript diff dumps/:softmax
    """
    sources = inputs.sources(paths)
    folders = [source for source in sources if isinstance(source, Script) and is_folder(source)]
    if len(sources) == len(folders) == 1:
        differs = _walk_passes(folders[0], loose)
    elif len(sources) == len(folders) == 2:
        differs = _show(list(_between_folders(folders[0], folders[1], loose)))
    elif len(sources) == 2:
        differs = _show(_between(sources[0], sources[1], loose))
    else:
        raise click.UsageError("give two inputs, or one folder of dumps")
    click.get_current_context().exit(FINDINGS if differs else 0)


def _between(left: Script | Imported, right: Script | Imported, loose: bool) -> list[str]:
    first, second = left.program(), right.program()
    if left.function and right.function and isinstance(first, PrimFunc) and isinstance(second, PrimFunc):
        first, second = first.with_name(first.name), second.with_name(first.name)  # the user has paired these two
    return differences(first, second, (left.title, right.title), loose=loose)


def _scripts_in(folder: Script) -> Iterator[Script]:
    found = False
    for script in each_file(folder):
        if script.definitions:
            found = True
            yield script
    if not found:
        raise no_script(folder.title)


def _between_folders(left: Script, right: Script, loose: bool) -> Iterator[str]:
    def by_name(folder: Script) -> dict[Path, Script]:
        root = folder.title.removesuffix(f":{folder.name}")
        return {script.files[0].relative_to(root): script for script in _scripts_in(folder)}

    first, second = by_name(left), by_name(right)
    for name in first | second:
        if name in first and name in second:
            yield from _between(first[name], second[name], loose)
        else:
            yield f"{name} is only in {(left if name in first else right).title}"


def _walk_passes(folder: Script, loose: bool) -> bool:
    dumps: Iterator[tuple[str, Program]] = ((script.title, script.program()) for script in _scripts_in(folder))
    changed = []
    for (earlier, before), (later, after) in pairwise(dumps):
        reports = differences(before, after, (earlier, later), loose=loose)
        changed.append(bool(reports))
        if reports:
            click.secho(f"=== {Path(later).stem}", bold=True)
            _show(reports)
    click.echo(f"{sum(changed)} of the {len(changed)} passes after the first dump changed something")
    return any(changed)


def _show(reports: Sequence[str]) -> bool:
    for report in reports:
        for line in report.split("\n"):
            click.secho(line, bold=line.startswith(">") or None)
        click.echo()
    return bool(reports)
