"""The one entry for evaluating syntax. It stands apart from its handlers, so that forms can use it too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from tscript.core.diagnostics import ScriptError
from tscript.reading.context import Context
from tscript.syntax import tree

P = ParamSpec("P")
R = TypeVar("R")

HANDLERS: dict[type, Callable[[Context, Any], Any]] = {}  # `expressions` and `statements` fill it


def evaluate(context: Context, syntax: tree.Syntax) -> Any:
    """The value of an expression, or a task that gives it. A statement goes into the body that is open."""
    return HANDLERS[type(syntax)](context, syntax)


def placed(syntax: tree.Syntax, function: Callable[P, R], *args: P.args, **keywords: P.kwargs) -> R:
    """Call a function whose errors belong at `syntax`."""
    try:
        return function(*args, **keywords)
    except ScriptError as error:
        raise error.at(syntax.span) from None
