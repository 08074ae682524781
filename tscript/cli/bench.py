"""`tscript bench`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import click

from tscript.analysis.signatures import Signature
from tscript.cli import FINDINGS
from tscript.cli.arguments import typed_argument
from tscript.cli.inputs import Inputs, takes_inputs
from tscript.cli.options import takes_build_options
from tscript.cli.run import called_as, chosen_function
from tscript.diagnostics import ScriptError, did_you_mean, listed
from tscript.driver import build
from tscript.lowering.pipeline import recorded_options
from tscript.nodes import PrimFunc, Var, as_module
from tscript.nodes.traversal import walk
from tscript.tools.durations import duration

_ATTEMPTS = 4  # each with integers that are more likely to be valid as indices
_MOST_ELEMENTS = 1 << 31


@click.command("bench")
@click.argument("words", nargs=-1, metavar="FILE [FUNCTION]")
@click.option("--size", "sizes", multiple=True, metavar="NAME=N", help="The value of a symbolic size.")
@click.option("--arg", "values", multiple=True, metavar="NAME=VALUE", help="An argument, as `run` takes it.")
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=1.0, show_default=True, help="How long to time each build."
)
@takes_build_options
@takes_inputs
def command(
    words: Sequence[str],
    sizes: Sequence[str],
    values: Sequence[str],
    seconds: float,
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Time a function on generated inputs, against its unoptimised build.

    The spread is the width of the middle half of the samples. A time includes the call from Python.

    \b
    tscript bench gemm.py
    tscript bench kernels.py softmax --size rows=512 --size columns=1024
    """
    from tscript.testing.arguments import describe
    from tscript.tools.bench import first_accepted, measure

    program, func, extra = chosen_function(words, inputs)
    if extra:
        raise click.UsageError(f"`{extra[0]}` is not a function; give values as --size NAME=N or --arg NAME=VALUE")
    candidates = _candidates(func, _sizes(func, sizes), _values(func.signature, values))
    builds = {"optimised": options, "unoptimised": options | {"optimize": False}}
    if (fixed := (recorded_options(as_module(program)) | options).get("optimize")) is not None:
        builds = {"optimised" if fixed else "unoptimised": options}
    functions = {title: build(program, **chosen)[called_as(func)] for title, chosen in builds.items()}
    medians = []
    try:
        args = first_accepted(next(iter(functions.values())), candidates)
        click.echo(f"{func.name}({describe(args)})")
        click.secho(f"{'':12}{'median':>10}{'spread':>9}{'calls':>10}", bold=True)
        for title, function in functions.items():
            timing = measure(function, args, seconds)
            calls = timing.batch * len(timing.samples)
            click.echo(f"{title:12}{duration(timing.median):>10}{timing.spread:>9.1%}{calls:>10}")
            medians.append(timing.median)
    except (ScriptError, BrokenPipeError):
        raise
    except Exception as error:
        click.echo(f"{type(error).__name__}: {error}\nhint: --arg NAME=VALUE replaces a generated input", err=True)
        click.get_current_context().exit(FINDINGS)
    if medians[1:]:
        click.secho(f"gain: {medians[1] / medians[0]:.2f}x", bold=True)


def _pairs(texts: Sequence[str], known: Sequence[str], option: str) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE", param_hint=option)
        if name not in known:
            advice = did_you_mean(name, known) or f"it has {listed(known) if known else 'none'}"
            raise click.BadParameter(f"the function has no `{name}`; {advice}", param_hint=option)
        yield name, value


def _sizes(func: PrimFunc, texts: Sequence[str]) -> dict[Var, int]:
    shapes = [size for param in func.params if param.buffer for size in param.buffer.shape]
    symbols = [var for var in walk(shapes) if isinstance(var, Var)]
    names = list(dict.fromkeys(var.name for var in symbols))
    given = dict(_pairs(texts, names, "--size"))
    if missing := [name for name in names if name not in given]:
        raise click.UsageError(f"`{func.name}` has symbolic sizes: add {' '.join(f'--size {n}=N' for n in missing)}")
    return {var: _size(var, given[var.name]) for var in symbols}


def _size(var: Var, text: str) -> int:
    if not (text.isdecimal() and len(text) < 21 and int(text) <= var.dtype.limits[1]):
        raise click.BadParameter(
            f"`{var.name}` must be from 0 to {var.dtype.limits[1]}, not {text!r}", param_hint="--size"
        )
    return int(text)


def _values(signature: Signature, texts: Sequence[str]) -> dict[int, Any]:
    """By the position of the parameter."""
    names, values = [param.name for param in signature.params], {}
    for name, text in _pairs(texts, names, "--arg"):
        try:
            values[names.index(name)] = typed_argument(signature.params[names.index(name)], text)
        except ValueError as error:
            raise click.BadParameter(f"`{name}`: {error}", param_hint="--arg") from None
    return values


def _candidates(func: PrimFunc, sizes: dict[Var, int], values: dict[int, Any]) -> Iterator[list[Any]]:
    from tscript.testing.arguments import generated_arguments

    known = {func.params[n].var: value for n, value in values.items()} | sizes
    for args in islice(generated_arguments(func, known=known, most_elements=_MOST_ELEMENTS), _ATTEMPTS):
        yield [values.get(position, arg) for position, arg in enumerate(args)]
