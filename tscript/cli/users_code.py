"""Python objects that an option names as MODULE:NAME. Only these run anything of the user's."""

from __future__ import annotations

import functools
import re
import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from tscript.core.diagnostics import ScriptError

_PACKAGE = Path(__file__).parent.parent


def python_object(reference: str) -> Any:
    """The module may be in the current folder."""
    if not re.fullmatch(r"[^\W\d][\w.]*:[^\W\d][\w.]*", reference):
        raise click.UsageError(f"{reference!r} is not of the form MODULE:NAME, as in my_passes:split")
    module, _, name = reference.partition(":")
    sys.path.insert(0, str(Path.cwd()))
    imported = run_users_code(module, lambda: import_module(module))
    try:
        return functools.reduce(getattr, name.split("."), imported)
    except AttributeError as error:
        raise click.UsageError(str(error)) from None


def run_users_code(title: str, action: Callable[[], Any]) -> Any:
    """`action()`. What it raises is the user's fault and not tscript's, so it gets a place and no traceback."""
    try:
        return action()
    except ModuleNotFoundError as error:
        raise click.UsageError(f"{title} cannot be imported: {error}") from None
    except Exception as error:
        if isinstance(error, ScriptError) and error.span:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)]
        place = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
        raise click.ClickException(f"{title} raised {type(error).__name__}{place}: {error}") from None
