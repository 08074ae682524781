"""`tscript check`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import takes_build_options
from tscript.cli.progress import erase_bar, progress
from tscript.cli.reporting import FINDINGS, SUCCESS, exit_with
from tscript.core.diagnostics import counted
from tscript.core.options import Options
from tscript.tools.findings import Finding, findings_by_file

_COLOURS = {"error": "red", "warning": "yellow"}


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
    if "cpu" in options:  # a script's faults are the same for each CPU of a list
        options["cpu"] = Options.of({"cpu": options["cpu"]}).cpus[0]
    findings: list[Finding] = []
    files = 0
    for source in replace(inputs, all_faults=True).several(paths):
        for found in findings_by_file(source, options, progress):
            files += 1
            findings += found
            if form == "text":
                _show(found)
    errors = sum(finding.severity == "error" for finding in findings)
    if form == "json":
        click.echo(json.dumps([finding.as_json() for finding in findings], indent=2))
    else:
        totals = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
        click.secho(f"checked {counted(files, 'file')}: {totals}", fg="red" if errors else "green")
    exit_with(FINDINGS if errors else SUCCESS)


def _show(findings: Sequence[Finding]) -> None:
    for finding in findings:
        erase_bar()
        click.secho(f"{finding.place}: ", bold=True, nl=False)
        click.secho(f"{finding.severity}: ", fg=_COLOURS[finding.severity], bold=True, nl=False)
        click.echo(finding.message)
        if finding.excerpt:
            click.echo(finding.excerpt)
        if finding.hint:
            click.echo(f"hint: {finding.hint}")
        click.echo()
