"""`tscript reduce`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import TakesNumbers, takes_build_options, takes_passes
from tscript.cli.verify import takes_limits
from tscript.lowering.pipeline import UserPass
from tscript.testing.differential import Verdict
from tscript.testing.reduction import Test, reduce, same_finding, same_roundtrip_failure
from tscript.tools.shell import ShellCommand
from tscript.tools.verify import verified


@click.command("reduce", cls=TakesNumbers)
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION] [ARGS]...", type=click.UNPROCESSED)
@click.option("--roundtrip", is_flag=True, help="Keep a failed round trip, in place of a finding of `verify`.")
@click.option("--lowered", is_flag=True, help="With --roundtrip, check the IR after every pass too.")
@click.option(
    "--command",
    "line",
    metavar="COMMAND",
    help="Keep the exit code of a shell command that fails. It gets a file in place of {}, or else as its last word.",
)
@click.option("--matching", metavar="TEXT", default="", help="With --command, keep this text in what it prints too.")
@click.option("--timeout", type=click.FloatRange(min=0), default=60, show_default=True, help="For COMMAND, in seconds.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the script here, instead of printing it.")
@takes_limits
@takes_passes
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str],
    roundtrip: bool,
    lowered: bool,
    line: str | None,
    matching: str,
    timeout: float,
    output: Path | None,
    limits: dict[str, Any],
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Shrink a script while it fails in the same way.

    By default the failure is the first finding of `verify`, which takes the same arguments: its stage and its kind
    stay. The exit code is 1 if the script does not fail.

    \b
    tscript reduce matmul.py --pass my_passes:split
    tscript reduce kernel.py --command 'python compile_with_tvm.py {}' --matching 'InternalError'
    """
    source, args = inputs.with_function(words)
    failures = [given for given in (args, roundtrip, line) if given]
    if len(failures) > 1 or (lowered and not roundtrip) or (matching and not line):
        raise click.UsageError("choose one failure: [ARGS], --roundtrip [--lowered], or --command [--matching]")
    program = source.program()
    dialect = source.kernels()[0].dialect
    fails: Test | None = None
    if line:
        fails = ShellCommand(line, matching, timeout, dialect).same_failure(program)
    elif roundtrip:
        fails = same_roundtrip_failure(program, dialect=dialect, lowered=lowered, passes=passes, **options)
    else:
        results = verified(program, source.function, args, passes, options, limits)
        finding = next((each.finding for _, each in results if isinstance(each, Verdict) and each.finding), None)
        if finding:
            click.echo(str(finding), err=True)
            if finding.is_compiled:
                raise click.ClickException("only what the interpreter can run is reduced: give it more --steps")
            fails = same_finding(program, finding, passes=passes, tolerance=limits["tolerance"], steps=limits["steps"])
    if not fails or not fails(program):
        raise click.ClickException(f"{source.title} does not fail in that way, so there is nothing to reduce")
    text = reduce(program, fails).script(dialect).rstrip("\n") + "\n"
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        click.echo(text, nl=False)
