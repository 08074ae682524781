"""`tscript migrate`."""

from __future__ import annotations

import difflib
import errno
import io
import os
import shutil
import sys
import tempfile
import tokenize
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from tscript.cli import report
from tscript.cli.inputs import DIALECTS, Inputs, Script, each_file, no_script, takes_inputs
from tscript.cli.progress import erase_bar, progress
from tscript.diagnostics import ScriptError, Source, Span
from tscript.tools.migrate import migrate

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("migrate")
@click.argument("paths", nargs=-1, required=True)
@click.option("--to", type=DIALECTS, required=True, help="The spelling to convert to.")
@click.option("--write", is_flag=True, help="Replace the files, and show no diff.")
@takes_inputs
def command(paths: Sequence[str], to: str, write: bool, inputs: Inputs) -> None:
    """Respell files for the other TVM, and keep the rest of them as it is.

    Each new text is proved to read as the same program. What cannot be converted or proved is listed, and its
    file is left alone.

    \b
    tscript migrate kernels/ --to tirx
    tscript migrate gemm.py --to classic --write
    """
    sources = [inputs.script(path) for path in paths]
    if inputs.imports or any(source.name for source in sources):
        raise click.UsageError("migrate takes whole files")
    if write and "-" in paths:
        raise click.UsageError("--write needs a file, not standard input")
    counts: Counter[str] = Counter()
    exit_code = 0
    for source in sources:
        before = counts.total()
        for script in progress(list(each_file(source))):
            try:
                counts.update(filter(None, [_migrate_file(script, to, write)]))
            except (ScriptError, OSError) as error:
                if isinstance(error, BrokenPipeError):
                    raise
                exit_code = max(exit_code, report(error))
                click.echo(err=True)
                counts["left alone"] += 1
        if counts.total() == before:
            exit_code = max(exit_code, report(no_script(source.title)))
    if counts:
        summary = ", ".join(f"{count} file{'s' * (count != 1)} {outcome}" for outcome, count in sorted(counts.items()))
        click.secho(summary, fg="red" if exit_code else "green", err=True)
    click.get_current_context().exit(exit_code)


def _migrate_file(script: Script, to: str, write: bool) -> str | None:
    """What became of the file, or None if it has no script."""
    [file] = script.files
    content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        text = content.decode(encoding)
    except (SyntaxError, UnicodeError) as error:
        raise ScriptError(f"the file cannot be decoded: {error}", Span(Source("", script.title), 0)) from None
    inputs = script.inputs
    migration = migrate(text, to, filename=script.title, dialect=inputs.dialect, extra_vars=inputs.defined)
    if migration is None:
        return None
    if migration.text == text:
        return f"already in {to}"
    erase_bar()
    for warning in migration.warnings:
        click.echo(f"{warning}\n", err=True)
    if write:
        _replace(file.resolve(), migration.text.encode(encoding))
        return "converted"
    _show_diff(text, migration.text, script.title, encoding)
    return "would be converted"


def _show_diff(old: str, new: str, title: str, encoding: str) -> None:
    """In the file's own bytes, so that `patch` can apply it."""
    before, after = (text.encode(encoding).splitlines(keepends=True) for text in (old, new))
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, os.fsencode(title), os.fsencode(title)):
        whole = line if line.endswith((b"\n", b"\r")) else line + b"\n\\ No newline at end of file\n"
        if sys.stdout.isatty():
            click.secho(whole.decode(encoding, "replace").rstrip("\r\n"), fg=_COLOURS.get(chr(line[0])))
        else:
            click.echo(whole, nl=False)


def _replace(file: Path, content: bytes) -> None:
    """The file keeps its permissions, and changes only once the new one is whole."""
    if not os.access(file, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(file))
    with tempfile.TemporaryDirectory(prefix=".tscript-", dir=file.parent) as folder:
        partial = Path(folder, file.name)
        partial.write_bytes(content)
        shutil.copymode(file, partial)
        partial.replace(file)
