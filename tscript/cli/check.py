"""`tscript check`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import click

from tscript.cli import FINDINGS, is_unbound
from tscript.cli.inputs import Imported, Inputs, Script, each_file, is_folder, no_script, takes_inputs
from tscript.cli.options import takes_build_options
from tscript.cli.progress import erase_bar, progress
from tscript.diagnostics import ScriptError, ScriptWarning
from tscript.reading.unbound import Unbound
from tscript.tools.check import build_faults


class _Finding(NamedTuple):
    file: str
    line: int | None
    column: int | None
    severity: str
    message: str
    hint: str | None
    excerpt: str | None

    def show(self) -> None:
        erase_bar()
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        severity = click.style(f"{self.severity}:", fg="red" if self.severity == "error" else "yellow", bold=True)
        lines = [f"{click.style(f'{place}:', bold=True)} {severity} {self.message}", self.excerpt]
        click.echo("\n".join(filter(None, [*lines, self.hint and f"hint: {self.hint}"])) + "\n")


@click.command("check")
@click.argument("paths", nargs=-1)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
@takes_build_options
@takes_inputs
def command(paths: Sequence[str], form: str, options: dict[str, Any], inputs: Inputs) -> None:
    """Report every fault that shows without a C compiler.

    Scripts are read, lowered and written as C. The exit code is 1 if there is an error, and 0 for mere warnings.

    \b
    tscript check kernels/
    tscript check gemm.py --format json
    """
    if not paths and not inputs.imports:
        raise click.UsageError("give at least one file or folder")
    findings: list[_Finding] = []
    files = 0
    for source in replace(inputs, all_faults=True).sources(paths):
        for found in _findings_by_file(source, options):
            files += 1
            findings += found
            for finding in found if form == "text" else ():
                finding.show()
    errors = sum(finding.severity == "error" for finding in findings)
    if form == "json":
        click.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    else:
        counts = {"file": files, "error": errors, "warning": len(findings) - errors}
        checked, *found_counts = (f"{count} {what}{'s' * (count != 1)}" for what, count in counts.items())
        click.secho(f"checked {checked}: {', '.join(found_counts)}", fg="red" if errors else "green")
    click.get_current_context().exit(FINDINGS if errors else 0)


def _findings_by_file(source: Script | Imported, options: dict[str, Any]) -> Iterator[list[_Finding]]:
    is_many = isinstance(source, Script) and is_folder(source)
    scripts: list[Script | Imported] = [*each_file(source)] if isinstance(source, Script) and is_many else [source]
    has_script = False
    for script in progress(scripts):
        if (faults := _faults(script, options)) is not None:
            has_script = True
            distinct = dict.fromkeys(_finding(fault, script.title) for fault in faults)
            yield sorted(distinct, key=lambda finding: (finding.line or 0, finding.column or 0))
    if not has_script:
        yield [_finding(no_script(source.title), source.title)]


def _faults(script: Script | Imported, options: dict[str, Any]) -> list[ScriptError | ScriptWarning] | None:
    """None for a file that has no script."""
    faults: list[ScriptError | ScriptWarning] = []
    with warnings.catch_warnings(record=True, action="always", category=ScriptWarning) as warned:
        try:
            kernels = script.kernels()
        except ScriptError as error:
            return [*error.errors]
        for kernel in kernels:
            try:
                faults += build_faults(kernel.read(), options)
            except ScriptError as error:
                faults += error.errors
    return faults + [each.message for each in warned if isinstance(each.message, ScriptWarning)] if kernels else None


def _finding(fault: ScriptError | ScriptWarning, title: str) -> _Finding:
    severity, span, hint = "error" if isinstance(fault, ScriptError) else "warning", fault.span, fault.hint
    if isinstance(fault, Unbound) and is_unbound(fault):
        hint = "add " + " ".join(f"-D {name}=VALUE" for name in sorted(fault.lacks))
    if span is None:
        return _Finding(title, None, None, severity, fault.message, hint, None)
    return _Finding(span.source.filename, span.line, span.column, severity, fault.message, hint, span.excerpt())
