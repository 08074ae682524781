"""How a command shows an error, and the exit codes."""

from __future__ import annotations

import traceback

import click

from tscript.cli.progress import erase_bar
from tscript.core.diagnostics import BuildError, ScriptError
from tscript.tools.errors import KernelRaised, missing_definitions

SUCCESS, FINDINGS, MISUSE, INTERNAL_FAULT = range(4)


def report(error: Exception) -> int:
    """Show an error, and give the exit code that it calls for."""
    message, code = _explained(error)
    say(message)
    return code


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, ScriptError):
        missing = missing_definitions(error.errors)
        return f"{error}\nhint: add {missing}" if missing else str(error), FINDINGS
    if isinstance(error, KernelRaised):
        return str(error), FINDINGS
    if isinstance(error, BuildError):
        return f"error: {error}", FINDINGS
    if isinstance(error, MemoryError):
        return f"error: out of memory: {error}".removesuffix(": "), FINDINGS
    if isinstance(error, OSError):
        return f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}", MISUSE
    trace = "".join(traceback.format_exception(error))
    return f"{trace}internal error: this is a fault of tscript's, not of your script", INTERNAL_FAULT


def say(message: str) -> None:
    """Write to standard error, in the progress bar's place."""
    erase_bar()
    click.echo(message, err=True)


def say_failed(title: str) -> None:
    say(click.style(f"FAILED {title}", fg="red", bold=True))


def exit_with(code: int) -> None:
    click.get_current_context().exit(code)
