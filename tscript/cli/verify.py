"""`tscript verify`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import TakesNumbers, takes_build_options, takes_passes, takes_schedule
from tscript.cli.progress import erase_bar, progress
from tscript.cli.reporting import FINDINGS, SUCCESS, exit_with
from tscript.core.diagnostics import ScriptError
from tscript.interpreter.faults import CannotInterpret, OutOfSteps
from tscript.lowering.pipeline import UserPass
from tscript.nodes import Program
from tscript.testing.compiled import NOTE
from tscript.testing.differential import ROUNDING, Finding, Verdict
from tscript.testing.dumps import DumpReport, verify_dumps
from tscript.testing.outcomes import DEFAULT_STEPS
from tscript.tools.sources import Script, scripts_in
from tscript.tools.verify import verified

if TYPE_CHECKING:
    from tscript.schedule.trace import Trace


def takes_limits(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the options that say how functions are run and compared as `limits`."""

    @click.option(
        "--tolerance",
        type=click.FloatRange(min=0),
        default=ROUNDING,
        show_default=True,
        help="How far floats may differ where rounding is allowed, as a share of the largest in their array.",
    )
    @click.option("--seed", type=click.IntRange(min=0), default=0, help="For the generated inputs.")
    @click.option(
        "--steps",
        type=click.IntRange(min=1),
        default=DEFAULT_STEPS,
        show_default=True,
        help="The most steps that the interpreter may take in the source. Past them, stages run as unoptimised C.",
    )
    @functools.wraps(command)
    def with_limits(tolerance: float, seed: int, steps: int, **others: Any) -> None:
        command(limits={"tolerance": tolerance, "seed": seed, "steps": steps}, **others)

    return with_limits


@click.command("verify", cls=TakesNumbers)
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION] [ARGS]... | DUMPS", type=click.UNPROCESSED)
@takes_limits
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str],
    limits: dict[str, Any],
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Name the first pass that changes what a function does.

    Each public function of FILE runs in the interpreter, again after each pass, and as C. ARGS are those of `run`;
    without them, inputs are generated. DUMPS is a folder or a log of the IR after each of TVM's passes, and each
    kernel is compared with its first form. The exit code is 1 on a finding, or if nothing could run.

    \b
    tscript verify matmul.py --pass my_passes:split
    tscript verify kernels.py add '[1, 2]' '[3, 4]'
    tscript verify dumps/
    tscript verify print_after_all.log
    """
    source, args = inputs.with_function(words)
    if isinstance(source, Script) and source.has_dumps:
        if args or schedule or passes or options:
            raise click.UsageError("dumps take no arguments, passes, schedule or build options")
        agreed = _show_dumps(verify_dumps(_readable_dumps(source), **limits))
    else:
        options |= {"schedule": schedule}
        agreed = _show_functions(verified(source.program(), source.function, args, passes, options, limits))
    exit_with(SUCCESS if agreed and all(agreed) else FINDINGS)


def _show_functions(results: Iterable[tuple[str, Verdict | CannotInterpret]]) -> list[bool]:
    """Gives, for each function that ran, whether it is free of findings."""
    agreed = []
    for name, result in results:
        if isinstance(result, CannotInterpret):
            advice = "; give it smaller arguments, or more --steps" if isinstance(result, OutOfSteps) else ""
            click.secho(f"{name}: not run: {result.message}{advice}", fg="yellow")
        else:
            agreed.append(result.finding is None)
            _show_verdict(result.finding, f"{name}: every stage agrees", result.remark)
    return agreed


def _readable_dumps(folder: Script) -> Iterator[tuple[str, Program]]:
    for script in scripts_in(folder.unchecked(), progress):
        try:
            yield script.stage, script.program()
        except ScriptError as error:
            erase_bar()
            click.secho(f"{script.title}: not read: line {error.line}: {error.message}", fg="yellow")


def _show_dumps(report: DumpReport) -> list[bool]:
    """Gives, for each kernel that ran, whether it is free of findings."""
    for (kernel, reason), (first, *later) in report.not_run.items():
        stages = f"{first} and {len(later)} later forms" if later else first
        click.secho(f"{kernel}: not run after {stages}: {reason}", fg="yellow")
    findings = {finding.function: finding for finding in report.findings}
    kernels = list(report.runs | findings)
    for kernel in kernels:
        remark = f"{report.compiled[kernel]} of them {NOTE}" if kernel in report.compiled else ""
        _show_verdict(findings.get(kernel), f"{kernel}: {report.runs.get(kernel)} forms agree", remark)
    click.echo(f"{len(findings)} of the {len(kernels)} kernels that ran changed their results, in {report.dumps} dumps")
    return [kernel not in findings for kernel in kernels]


def _show_verdict(finding: Finding | None, otherwise: str, remark: str) -> None:
    if finding:
        click.secho(str(finding), fg="red")
    else:
        click.secho(f"{otherwise} ({remark})" if remark else otherwise, fg="green")
