"""Calls of the functions in `forms/numpy_loops.py`, which are read as any generic function is, and inlined."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from tscript.core.diagnostics import ScriptError, Source
from tscript.core.trampoline import run
from tscript.dialects import NATIVE
from tscript.reading.context import Context, Names
from tscript.syntax.parsing import logical_lines


@cache
def _functions() -> dict[str, Any]:
    # The reader of functions is built on the forms, which call this module.
    from tscript.reading.functions import Checks, Function
    from tscript.reading.namespaces import resolve
    from tscript.reading.outline import pieces

    path, scope = Path(__file__).parent / "forms" / "numpy_loops.py", Names(None)
    scope.values["np"] = resolve("numpy")
    for piece in pieces(logical_lines(Source(path.read_text("utf-8"), path.name))):
        if piece.name:
            function = Function(piece.name, piece.lines, scope, NATIVE, Checks(), is_jit=True)
            scope.values[piece.name], function.is_routine = function, True
    return scope.values


def routine(name: str, context: Context, /, *args: Any, **keywords: Any) -> Any:
    """A fault is reported at the call, since the routine's text is not the author's."""
    span = context.span
    try:
        return run(_functions()[name].call(context, list(args), keywords))
    except ScriptError as error:
        raise ScriptError(error.message, span, None if error.span else error.hint) from None
