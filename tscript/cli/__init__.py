"""The `tscript` command. Each subcommand is the `command` of the module with its name, imported when it is used."""

from __future__ import annotations

import os
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from tscript.cli.interrupts import INTERRUPTED, exit_on_interrupt
from tscript.cli.reporting import report, say
from tscript.core.diagnostics import ScriptWarning, did_you_mean
from tscript.core.version import VERSION
from tscript.tools.errors import Misuse

COMMANDS = (
    "bench",
    "build",
    "cache",
    "check",
    "diff",
    "inspect",
    "lower",
    "lsp",
    "migrate",
    "print",
    "reduce",
    "roundtrip",
    "run",
    "trace",
    "verify",
)
_PIPE_CLOSED = 141  # as a shell reports the signal


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"tscript.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_mistaken = args[0] not in COMMANDS and not ctx.resilient_parsing
        if is_mistaken and (guess := did_you_mean(args[0], COMMANDS)):
            ctx.fail(f"there is no command `{args[0]}`; {guess}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            with warnings.catch_warnings(action="default", category=ScriptWarning):
                warnings.showwarning = lambda message, *_: say(str(message))
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Misuse as error:
            raise click.UsageError(str(error)) from None
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit complains
            ctx.exit(_PIPE_CLOSED)
        except Exception as error:
            ctx.exit(report(error))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="tscript")
def tscript() -> None:
    """Read, print and compile TVMScript without TVM.

    An input is a file, a folder, or - for standard input. FILE:NAME picks one definition, with what it calls.
    The exit code is 0 on success, 1 on findings or a faulty script, 2 on misuse, and 3 on a fault of tscript's own.
    """


def main() -> NoReturn:
    exit_on_interrupt()
    tscript.main(prog_name="tscript")
