"""Names whose values only running the file would give."""

from __future__ import annotations

import builtins

from tscript import ops
from tscript.core.diagnostics import ScriptError, Span, did_you_mean, listed
from tscript.reading.context import MISSING, Context, Surroundings
from tscript.reading.forms.python import BUILTINS
from tscript.reading.namespaces import USUAL_NAMES
from tscript.reading.values import Unknown
from tscript.syntax import tree


class Unbound(ScriptError):
    """The use of a name that has no value. Giving one to each name in `lacks` may make the script readable."""

    def __init__(
        self, message: str, span: Span | None = None, hint: str | None = None, cause: Unknown | None = None
    ) -> None:
        super().__init__(message, span, hint)
        self.cause = cause or Unknown(message)
        self.lacks = self.cause.lacks


def unknown(syntax: tree.Name, value: Unknown) -> Unbound:
    return Unbound(f"`{syntax.name}` is not known while reading: {value.reason}", syntax.span, cause=value)


def hidden_by_loop(syntax: tree.Name) -> ScriptError:
    message = f"`{syntax.name}` was also the counter of a loop, which ends with that loop and has not changed it"
    return ScriptError(message, syntax.span, "give the counter another name, and assign from it inside the loop")


def undefined(context: Context, syntax: tree.Name) -> ScriptError:
    name = syntax.name
    if name in context.ended:
        hint = "a name lasts to the end of the block that binds it, so assign to a name that starts before that block"
        return ScriptError(f"`{name}` is not defined here", syntax.span, hint)
    operator = f"write `T.{name}`" if name in ops.OPS else None
    if hasattr(builtins, name):
        message = f"Python's `{name}` cannot be used: reading a script never runs Python"
        return ScriptError(message, syntax.span, operator)
    nearest = operator or did_you_mean(name, [*context.names.names(), *BUILTINS])
    cause = Unknown(f"it needs `{name}`, which is not defined", frozenset({name}))
    return Unbound(f"`{name}` is not defined", syntax.span, nearest, cause)


def with_every_name(first: Unbound, function: tree.Function, surroundings: Surroundings, sizes: set[str]) -> Unbound:
    """Reading stops at the first name that is missing. This error names all that the function lacks."""
    lacks = set(first.lacks)
    for name in _free_names(function) - sizes:
        value = surroundings.find(name)
        if isinstance(value, Unknown):
            lacks |= value.lacks
        elif value is MISSING and name not in USUAL_NAMES and not hasattr(builtins, name):
            lacks.add(name)
    if lacks == first.lacks and len(lacks) < 2:
        return first
    names = listed(f"`{name}`" for name in sorted(lacks))
    cause = Unknown(first.cause.reason, frozenset(lacks))
    return Unbound(f"{first.message}; `{function.name}` lacks {names}", first.span, first.hint, cause)


def _free_names(function: tree.Function) -> set[str]:
    nodes = list(tree.walk(function))
    used = {node.name for node in nodes if isinstance(node, tree.Name)}
    return used.difference(function.type_params, *map(tree.bound_names, nodes))
