"""A progress bar for long runs, on a terminal only."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import click

V = TypeVar("V")
QUIET_SECONDS = 1.0  # a run that is over by then shows no bar
_CELLS = 30


def progress(items: Sequence[V]) -> Iterator[V]:
    """The items. Call `erase_bar` before writing anything in between."""
    shown_from = time.monotonic() + QUIET_SECONDS
    try:
        for done, item in enumerate(items):
            if sys.stderr.isatty() and time.monotonic() >= shown_from:
                click.echo(
                    f"\r[{'#' * (_CELLS * done // len(items)):-<{_CELLS}}] {done}/{len(items)}", err=True, nl=False
                )
            yield item
    finally:
        erase_bar()


def erase_bar() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False, color=True)
