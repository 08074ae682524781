"""`tscript lower`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import DIALECTS, Inputs, takes_inputs
from tscript.cli.options import known_pass, takes_build_options, takes_passes, takes_schedule
from tscript.driver import explain, lower, lower_in_stages, plan, scheduled
from tscript.lowering.pipeline import PASS_NAMES, UserPass, is_past, unrecorded
from tscript.nodes import Program, as_module
from tscript.transforms.comparison import structural_equal

if TYPE_CHECKING:
    from tscript.schedule.trace import Trace


@click.command("lower")
@click.argument("file", required=False)
@click.option("--list", "list_passes", is_flag=True, help="List the passes in order, and stop.")
@click.option("--after", metavar="PASS", help="Stop after this pass.")
@click.option("--each", is_flag=True, help="Show the IR after each pass that changes it.")
@click.option("--explain", "explains", is_flag=True, help="Say what is done with each loop nest, or what prevents it.")
@click.option("--plan", "plans", is_flag=True, help="Print the optimiser's steps, as a file for --schedule.")
@click.option("--dialect", type=DIALECTS, default="classic", show_default=True, help="The spelling to print.")
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    file: str | None,
    list_passes: bool,
    after: str | None,
    each: bool,
    explains: bool,
    plans: bool,
    dialect: str,
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Print the IR after lowering. It reads back, and builds.

    \b
    tscript lower gemm.py --after vectorize
    tscript lower gemm.py --each --pass my_passes:split@lower_blocks
    """
    if list_passes:
        click.echo("\n".join(_pass_names(passes)))
        return
    program, passes = scheduled(inputs.only(file).program(), schedule, passes)
    if after is not None:
        known_pass(after, [own.name for own in passes])
    if after in PASS_NAMES and is_past(as_module(program), after):
        raise click.UsageError(f"this IR is already lowered past `{after}`")
    if explains:
        for note in explain(program, passes, **options):
            click.echo(f"line {note.line}: {note.text}")
    elif plans:
        click.echo(plan(program, passes, **options), nl=False)
    elif each:
        _show_stages(program, lower_in_stages(program, passes, **options), after, dialect)
    else:
        click.echo(lower(program, after, passes=passes, **options).script(dialect), nl=False)


def _pass_names(passes: Sequence[UserPass]) -> list[str]:
    names = [own.name for own in passes if own.after is None]
    for name in PASS_NAMES:
        names += [name, *(own.name for own in passes if own.after == name)]
    return names


def _show_stages(before: Program, stages: Iterable[tuple[str, Program]], last: str | None, dialect: str) -> None:
    for name, stage in stages:
        if structural_equal(unrecorded(as_module(before)), unrecorded(as_module(stage))):
            click.secho(f"# after {name}: no change", bold=True)
        else:
            click.secho(f"# after {name}", bold=True)
            click.echo(stage.script(dialect))
        if name == last:
            break
        before = stage
