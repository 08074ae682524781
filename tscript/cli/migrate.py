"""`tscript migrate`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence

import click

from tscript.cli.inputs import DIALECTS, Inputs, takes_inputs
from tscript.cli.progress import erase_bar, progress
from tscript.cli.reporting import SUCCESS, exit_with, report, say
from tscript.core.diagnostics import ScriptError, counted
from tscript.tools.migrate import migrate
from tscript.tools.migrate.files import patch, replace_file
from tscript.tools.sources import Script, no_script

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("migrate")
@click.argument("paths", nargs=-1, required=True)
@click.option("--to", type=DIALECTS, required=True, help="The spelling to convert to.")
@click.option("--write", is_flag=True, help="Replace the files, and show no diff.")
@click.option("--unproved", is_flag=True, help="Also respell what cannot be read, and list it.")
@takes_inputs
def command(paths: Sequence[str], to: str, write: bool, unproved: bool, inputs: Inputs) -> None:
    """Respell files for the other TVM, and keep the rest of them as it is.

    Each new text is proved to read as the same program. What cannot be converted or proved is listed, and its
    file is left alone.

    \b
    tscript migrate kernels/ --to tirx
    tscript migrate gemm.py --to classic --write
    """
    sources = [inputs.script(path) for path in paths]
    if inputs.imports or any(source.name or source.dump or source.logged for source in sources):
        raise click.UsageError("migrate takes whole files, and no logs")
    if write and "-" in paths:
        raise click.UsageError("--write needs a file, not standard input")
    outcomes: Counter[str] = Counter()
    exit_code = SUCCESS
    for source in sources:
        earlier = outcomes.total()
        for script in source.each_file(progress):
            try:
                outcome = _migrate_file(script, to, write, unproved)
            except BrokenPipeError:
                raise
            except (ScriptError, OSError) as error:
                outcome, exit_code = "left alone", max(exit_code, report(error))
                say("")
            if outcome is not None:
                outcomes[outcome] += 1
        if outcomes.total() == earlier:
            exit_code = max(exit_code, report(no_script(source.title)))
    if outcomes:
        summary = ", ".join(f"{counted(count, 'file')} {outcome}" for outcome, count in sorted(outcomes.items()))
        click.secho(summary, fg="red" if exit_code else "green", err=True)
    exit_with(exit_code)


def _migrate_file(script: Script, to: str, write: bool, unproved: bool) -> str | None:
    """What became of the file, or None if it has no script."""
    text, encoding = script.decoded()
    migration = migrate(
        text, to, filename=script.filename, dialect=script.dialect, extra_vars=script.defined, unproved=unproved
    )
    if migration is None:
        return None
    if migration.text == text:
        return f"already in {to}"
    for warning in (*migration.unproved, *migration.warnings):
        say(f"{warning}\n")
    content = migration.text.encode(encoding)
    proviso = " without a full proof" if migration.unproved else ""
    if write:
        replace_file(script.path, content)
        return f"converted{proviso}"
    _show_patch(patch(text.encode(encoding), content, script.filename), encoding)
    return f"would be converted{proviso}"


def _show_patch(lines: Iterable[bytes], encoding: str) -> None:
    erase_bar()
    for line in lines:
        if sys.stdout.isatty():
            click.secho(line.decode(encoding, "replace").rstrip("\r\n"), fg=_COLOURS.get(chr(line[0])))
        else:
            click.echo(line, nl=False)
