"""`tscript cache`."""

from __future__ import annotations

from typing import Literal

import click

from tscript.core.cache import Cache, size_limit
from tscript.core.diagnostics import counted


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
def command(action: Literal["show", "clear"]) -> None:
    """Show the build cache, or clear it.

    TSCRIPT_CACHE names its folder, and TSCRIPT_CACHE_MB its size.

    \b
    tscript cache
    tscript cache clear
    """
    cache = Cache.open()
    sizes = [status.st_size for _, status in cache.entries()]
    held = f"{counted(len(sizes), 'file')}, {sum(sizes) / 2**20:.1f} MB"
    if action == "clear":
        cache.clear()
        click.echo(f"removed {held}, from {cache.folder}")
    else:
        click.echo(f"{cache.folder}: {held} of at most {size_limit() >> 20} MB")
