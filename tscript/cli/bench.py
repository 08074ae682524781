"""`tscript bench`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import Inputs, name_and_value, takes_inputs
from tscript.cli.options import takes_build_options, takes_passes, takes_schedule
from tscript.cli.progress import Bar, erase_bar
from tscript.cli.reporting import FINDINGS, exit_with, say
from tscript.core.diagnostics import did_you_mean, listed
from tscript.driver import build, scheduled
from tscript.nodes import PrimFunc, Var
from tscript.runtime.calling import Function
from tscript.testing.arguments import Arguments, describe
from tscript.testing.differential import have_same_parameters
from tscript.tools.arguments import typed_argument
from tscript.tools.bench import builds_to_compare, candidate_arguments, first_accepted, measure, symbolic_sizes
from tscript.tools.durations import duration
from tscript.tools.errors import KernelRaised, Misuse
from tscript.tools.profile import PartTime, Profiler
from tscript.tools.run import chosen_function

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass
    from tscript.schedule.trace import Trace


@click.command("bench")
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION]")
@click.option("--size", "sizes", multiple=True, metavar="NAME=N", help="The value of a symbolic size.")
@click.option("--arg", "values", multiple=True, metavar="NAME=VALUE", help="An argument, as `run` takes it.")
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=1.0, show_default=True, help="How long to time each build."
)
@click.option(
    "--profile", is_flag=True, help="Show the time of each nest, or of each kernel of a model, instead of the gain."
)
@takes_schedule
@takes_passes
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str],
    sizes: Sequence[str],
    values: Sequence[str],
    seconds: float,
    profile: bool,
    schedule: Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Time a function on generated inputs, against its unoptimised build.

    With --schedule it is timed against its build without the schedule.
    The spread is the width of the middle half of the samples. A time includes the call from Python.

    \b
    tscript bench gemm.py
    tscript bench kernels.py softmax --size rows=512 --size columns=1024
    tscript bench model.py --params weights.npz --profile
    """
    source, extra = inputs.with_function(words)
    program, with_plan = scheduled(script := source.program(), schedule, passes)
    program, func = chosen_function(program, source.function, extra, options)
    if extra:
        raise click.UsageError(f"`{extra[0]}` is not a function; give values as --size NAME=N or --arg NAME=VALUE")
    candidates = candidate_arguments(func, _sizes(func, sizes), _values(func, values))
    builds = builds_to_compare(program, options) if not (profile or schedule) else {"optimised": options}
    functions = {title: build(program, passes=with_plan, **chosen)[func.entry_name] for title, chosen in builds.items()}
    if schedule:
        functions = {"scheduled": functions["optimised"]}
        script, plain = chosen_function(script, source.function, extra, options)
        if not profile and have_same_parameters(plain, func):
            functions["unscheduled"] = build(script, passes=passes, **options)[func.entry_name]
    try:
        args = first_accepted(next(iter(functions.values())), candidates)
        click.echo(f"{func.name}({describe(args)})")
        _show_timings(functions, args, seconds)
        if profile:
            _show_profile(Profiler(program, func.name, options, with_plan).times(args, seconds))
    except KernelRaised as error:
        say(f"{error}\nhint: --arg NAME=VALUE replaces a generated input")
        exit_with(FINDINGS)


def _show_timings(functions: dict[str, Function], args: Arguments, seconds: float) -> None:
    click.secho(f"{'':12}{'median':>10}{'spread':>9}{'calls':>10}", bold=True)
    medians = []
    with Bar() as bar:
        for title, function in functions.items():
            timing = measure(function, args, seconds, tell=partial(bar.show, label=title))
            calls = timing.batch * len(timing.samples)
            erase_bar()
            click.echo(f"{title:12}{duration(timing.median):>10}{timing.spread:>9.1%}{calls:>10}")
            medians.append(timing.median)
    if len(medians) == 2:
        click.secho(f"gain: {medians[1] / medians[0]:.2f}x", bold=True)


def _show_profile(parts: Sequence[PartTime]) -> None:
    total = sum(part.seconds for part in parts) or 1
    click.secho(f"\n{'time':>10}{'share':>8}{'calls':>7}  part", bold=True)
    for part in parts:
        click.echo(f"{duration(part.seconds):>10}{part.seconds / total:>8.1%}{part.calls:>7}  {part.name}")


def _by_name(texts: Sequence[str], known: Sequence[str], option: str) -> dict[str, str]:
    given = dict(name_and_value(text, option) for text in texts)
    for name in given:
        if name not in known:
            advice = did_you_mean(name, known) or f"it has {listed(known or ['none'])}"
            raise click.BadParameter(f"the function has no `{name}`; {advice}", param_hint=option)
    return given


def _sizes(func: PrimFunc, texts: Sequence[str]) -> dict[Var, int]:
    symbols = symbolic_sizes(func)
    names = list(dict.fromkeys(var.name for var in symbols))
    given = _by_name(texts, names, "--size")
    if missing := [f"--size {name}=N" for name in names if name not in given]:
        raise click.UsageError(f"`{func.name}` has symbolic sizes: add {' '.join(missing)}")
    return {var: _size(var, given[var.name]) for var in symbols}


def _size(var: Var, text: str) -> int:
    greatest = var.dtype.limits[1]
    if not (text.isdecimal() and len(text) <= len(str(greatest)) and int(text) <= greatest):
        raise click.BadParameter(f"`{var.name}` must be from 0 to {greatest}, not {text!r}", param_hint="--size")
    return int(text)


def _values(func: PrimFunc, texts: Sequence[str]) -> dict[int, Any]:
    """By the position of the parameter."""
    params = func.signature.params
    names, values = [param.name for param in params], {}
    for name, text in _by_name(texts, names, "--arg").items():
        position = names.index(name)
        try:
            values[position] = typed_argument(params[position], text)
        except Misuse as error:
            raise click.BadParameter(f"`{name}`: {error}", param_hint="--arg") from None
    return values
