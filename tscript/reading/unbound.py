"""Names whose values only running the file would give."""

from __future__ import annotations

import builtins

from tscript import ops
from tscript.diagnostics import ScriptError, Span, did_you_mean, listed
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


def undefined(context: Context, syntax: tree.Name) -> ScriptError:
    name = syntax.name
    if name in context.ended:
        hint = "a name lasts to the end of the block that binds it, so bind it before that block"
        return ScriptError(f"`{name}` is not defined here", syntax.span, hint)
    operator = f"write `T.{name}`" if name in ops.OPS else None
    if hasattr(builtins, name):
        message = f"Python's `{name}` cannot be used: reading a script never runs Python"
        return ScriptError(message, syntax.span, operator)
    nearest = operator or did_you_mean(name, [*context.names.names(), *BUILTINS])
    message = f"`{name}` is not defined"
    return Unbound(
        message, syntax.span, nearest, Unknown(f"it needs `{name}`, which is not defined", frozenset({name}))
    )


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
    used: set[str] = set()
    bound = set(function.type_params)
    targets: list[tree.Syntax | None] = []
    for node in tree.walk(function):
        if isinstance(node, tree.Name):
            used.add(node.name)
        elif isinstance(node, tree.Parameter | tree.Function):
            bound.add(node.name)
        elif isinstance(node, tree.Lambda | tree.Import):
            bound.update(node.params if isinstance(node, tree.Lambda) else node.paths)
        elif isinstance(node, tree.Assignment):
            targets += node.targets
        elif isinstance(node, tree.Declaration | tree.For | tree.With):
            targets.append(node.target)
        elif isinstance(node, tree.Comprehension):
            targets += [clause[0] for clause in node.clauses]
    for target in targets:  # the list grows as tuples open
        if isinstance(target, tree.Name):
            bound.add(target.name)
        elif isinstance(target, tree.Tuple | tree.List):
            targets += target.items
        elif isinstance(target, tree.Starred):
            targets.append(target.value)
    return used - bound
