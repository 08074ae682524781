"""The options that the commands which lower a program share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import python_object, run_users_code
from tscript.diagnostics import did_you_mean
from tscript.nodes import PrimFunc
from tscript.options import VECTOR_WIDTHS

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass


def takes_build_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the options that were given as `options`. The others are left to what the IR has recorded."""

    @click.option("--exact", is_flag=True, help="Round as written: no fused multiply-add, regrouping or vector math.")
    @click.option("--unchecked", is_flag=True, help="Do not check indices.")
    @click.option(
        "--vector-bits", type=click.Choice(VECTOR_WIDTHS), help="The vector width. By default this machine's."
    )
    @functools.wraps(command)
    def with_options(exact: bool, unchecked: bool, vector_bits: int | None, **others: Any) -> None:
        given = {"exact": exact or None, "checked": False if unchecked else None, "vector_bits": vector_bits}
        command(options={name: value for name, value in given.items() if value is not None}, **others)

    return with_options


def known_pass(name: str, own: Sequence[str] = ()) -> str:
    from tscript.lowering.pipeline import PASS_NAMES

    known = (*PASS_NAMES, *own)
    if name not in known:
        raise click.UsageError(f"there is no pass `{name}`; {did_you_mean(name, known) or 'see `lower --list`'}")
    return name


def _user_pass(text: str) -> UserPass:
    from tscript.lowering.pipeline import UserPass

    reference, _, after = text.partition("@")
    place = known_pass(after) if after else None
    function = python_object(reference)
    if not callable(function):
        raise click.UsageError(f"{reference} is a {type(function).__name__}, not a function")

    @functools.wraps(function)
    def guarded(func: PrimFunc) -> Any:
        return run_users_code(f"the pass {reference}", lambda: function(func))

    return UserPass(guarded, place)


takes_passes = click.option(
    "--pass",
    "passes",
    multiple=True,
    metavar="MODULE:FUNCTION[@AFTER]",
    callback=lambda context, parameter, texts: [_user_pass(text) for text in texts],
    help="Add a pass of your own: first, or after the pass AFTER. This runs the module.",
)
