"""A progress bar for long runs, on a terminal only. Call `erase_bar` before writing anything beside it."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import click

Item = TypeVar("Item")
QUIET_SECONDS = 1.0  # a run that is over by then shows no bar
_REDRAW_SECONDS = 0.1
_CELLS = 30


class Bar:
    """It is erased at the end of its `with`."""

    def __enter__(self) -> Bar:
        self._shown_from = time.monotonic() + QUIET_SECONDS
        self._label = ""
        self._next_redraw = 0.0
        return self

    def __exit__(self, *exception: object) -> None:
        erase_bar()

    def show(self, share: float, label: str) -> None:
        now = time.monotonic()
        is_due = now >= self._shown_from and (label != self._label or now >= self._next_redraw)
        if is_due and sys.stderr.isatty():
            self._label, self._next_redraw = label, now + _REDRAW_SECONDS
            cells = "#" * int(_CELLS * share)
            click.echo(f"\r[{cells:-<{_CELLS}}] {label}", err=True, nl=False)

    def count(self, done: int, total: int) -> None:
        self.show(done / total, f"{done}/{total}")


def progress(items: Sequence[Item]) -> Iterator[Item]:
    with Bar() as bar:
        for done, item in enumerate(items):
            bar.count(done, len(items))
            yield item


def erase_bar() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False, color=True)
