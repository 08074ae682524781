"""`tscript verify`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tscript.analysis.signatures import signature_of
from tscript.cli import FINDINGS
from tscript.cli.arguments import TakesNumbers, read_arguments
from tscript.cli.inputs import Imported, Inputs, Script, each_file, is_folder, no_script, picked, takes_inputs
from tscript.cli.options import takes_build_options, takes_passes
from tscript.diagnostics import ScriptError
from tscript.interpreter.faults import CannotInterpret, OutOfSteps
from tscript.nodes import as_module
from tscript.picking import Program
from tscript.testing.differential import ROUNDING, Finding, public_functions, verify
from tscript.testing.dumps import verify_dumps
from tscript.testing.outcomes import DEFAULT_STEPS

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass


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
        help="The most steps that the interpreter may take in the source.",
    )
    @functools.wraps(command)
    def with_limits(tolerance: float, seed: int, steps: int, **others: Any) -> None:
        command(limits={"tolerance": tolerance, "seed": seed, "steps": steps}, **others)

    return with_limits


@click.command("verify", cls=TakesNumbers)
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION] [ARGS]... | FOLDER", type=click.UNPROCESSED)
@takes_limits
@takes_passes
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str], limits: dict[str, Any], passes: Sequence[UserPass], options: dict[str, Any], inputs: Inputs
) -> None:
    """Name the first pass that changes what a function does.

    Each public function of FILE runs in the interpreter, again after each pass, and as C. ARGS are those of `run`;
    without them, inputs are generated. FOLDER holds another compiler's dumps, one after each of its passes, and each
    kernel is compared with its first form. The exit code is 1 on a finding, or if nothing could run.

    \b
    tscript verify matmul.py --pass my_passes:split
    tscript verify kernels.py add '[1, 2]' '[3, 4]'
    tscript verify dumps/
    """
    source, args = picked(words, inputs)
    if isinstance(source, Script) and is_folder(source):
        if args or passes or options:
            raise click.UsageError("a folder of dumps takes no arguments, passes or build options")
        results = _dumps(source, limits)
    else:
        results = _script(source, args, passes, limits | options)
    click.get_current_context().exit(0 if results and all(results) else FINDINGS)


def verified(
    program: Program, only: str | None, words: Sequence[str], passes: Sequence[UserPass], options: dict[str, Any]
) -> Iterator[tuple[str, Finding | CannotInterpret | None]]:
    functions, names = as_module(program).prim_funcs, [only] if only else public_functions(program)
    if not names:
        raise ScriptError("the module has no tensor function to run", program.span)
    if words and len(names) > 1:
        raise click.UsageError(f"say which function the arguments are for: {', '.join(names)}")
    for name in names:
        signature = None if functions[name].is_packed else signature_of(functions[name], functions)
        args = read_arguments(functions[name], signature, words)[0] if words else None
        try:
            yield name, verify(program, name, args, passes=passes, **options)
        except CannotInterpret as error:
            yield name, error


def _script(
    source: Script | Imported, words: Sequence[str], passes: Sequence[UserPass], options: dict[str, Any]
) -> list[bool]:
    """For each function that ran, whether it is free of findings."""
    results = []
    for name, result in verified(source.program(), source.function, words, passes, options):
        if isinstance(result, CannotInterpret):
            advice = "; give it smaller arguments, or more --steps" * isinstance(result, OutOfSteps)
            click.secho(f"{name}: not run: {result.message}{advice}", fg="yellow")
            continue
        results.append(result is None)
        click.secho(str(result or f"{name}: every stage agrees"), fg="red" if result else "green")
    return results


def _dumps(folder: Script, limits: dict[str, Any]) -> list[bool]:
    read: list[str] = []

    def dumps() -> Iterator[tuple[str, Program]]:
        for script in each_file(Script(folder.title, folder.files, folder.inputs)):
            try:
                if script.definitions and (folder.name is None or script.has(folder.name)):
                    yield Path(script.title).stem, (script.picking(folder.name) if folder.name else script).program()
                    read.append(script.title)
            except ScriptError as error:
                click.secho(f"{script.title}: not read: line {error.line}: {error.message}", fg="yellow")

    report = verify_dumps(dumps(), **limits)
    if not read:
        raise no_script(folder.title)
    for (kernel, reason), stages in report.not_run.items():
        later = f" and {len(stages) - 1} later forms" * (len(stages) > 1)
        click.secho(f"{kernel}: not run after {stages[0]}{later}: {reason}", fg="yellow")
    findings = {finding.function: finding for finding in report.findings}
    kernels = list(report.runs | findings)
    for kernel in kernels:
        finding = findings.get(kernel)
        click.secho(str(finding or f"{kernel}: {report.runs[kernel]} forms agree"), fg="red" if finding else "green")
    click.echo(f"{len(findings)} of the {len(kernels)} kernels that ran changed their results, in {len(read)} dumps")
    return [kernel not in findings for kernel in kernels]
