"""Names whose values only running the file would give."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError, Span, did_you_mean, listed
from tscript.reading.context import MISSING, Context, Surroundings
from tscript.reading.forms.python import BUILTINS
from tscript.reading.members import PLAIN_METHOD_NAMES
from tscript.reading.namespaces import USUAL_NAMES
from tscript.reading.specials import Special
from tscript.reading.values import Unknown
from tscript.syntax import tree
from tscript.syntax.literals import no_complex_numbers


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
    if name == "complex":
        return no_complex_numbers(syntax.span)
    operator = f"write `T.{name}`" if name in ops.OPS else None
    if hasattr(builtins, name):
        message = f"Python's `{name}` cannot be used: reading a script never runs Python"
        return ScriptError(message, syntax.span, operator)
    nearest = operator or did_you_mean(name, [*context.names.names(), *BUILTINS])
    cause = Unknown(f"it needs `{name}`, which is not defined", frozenset({name}))
    return Unbound(f"`{name}` is not defined", syntax.span, nearest, cause)


def of_attribute(error: Unbound, syntax: tree.Attribute) -> Unbound:
    """Narrow the error to `x.shape` where the argument `x` has no value, since only that attribute is needed."""
    if not error.cause.parameter or error.span is not syntax.owner.span or syntax.name in PLAIN_METHOD_NAMES:
        return error
    path = f"{error.cause.parameter}.{syntax.name}"
    return Unbound(error.message, syntax.span, cause=Unknown(error.cause.reason, frozenset({path}), path))


def as_function(error: Unbound, callee: tree.Syntax) -> Unbound:
    """Reword the error for a name that is called, since no value that a user can give is a function."""
    own = error.cause.parameter or getattr(callee, "name", "")
    if error.span is not callee.span or own not in error.lacks:
        return error
    hint = error.hint or (error.cause.parameter and f"`{own}` is a function: --import runs the Python that gives it")
    return Unbound(error.message, error.span, hint or None, Unknown(error.cause.reason))


class Described(Special):
    """An object of which only some attributes are given, as by `-D x.shape=(4,8)`."""

    def __init__(self, path: str) -> None:
        self.parameter, self.description = path, f"the object `{path}`"
        self.fields: dict[str, Any] = {}

    def attribute(self, context: Context, name: str) -> Any:
        if name not in self.fields:
            path = f"{self.parameter}.{name}"
            raise Unbound(f"`{path}` is not given", cause=Unknown(f"it needs `{path}`", frozenset({path}), path))
        return self.fields[name]

    def __repr__(self) -> str:
        return f"{self.parameter}{self.fields}"


def with_objects(given: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted names become the attributes of objects."""
    root = Described("")
    for path in sorted(given, key=len):
        *owners, last = path.split(".")
        owner = root
        for depth, name in enumerate(owners, 1):
            owner = owner.fields.setdefault(name, Described(".".join(owners[:depth])))
            if not isinstance(owner, Described):
                raise ScriptError(f"`{path}` is given, and so is the whole of `{'.'.join(owners[:depth])}`")
        owner.fields[last] = given[path]
    return root.fields


def with_every_name(first: Unbound, function: tree.Function, surroundings: Surroundings, sizes: set[str]) -> Unbound:
    """Reading stops at the first name that is missing. This error names all that the function lacks."""
    lacks = set(first.lacks)
    for (name, *attributes), is_called in _free_paths(function):
        value = surroundings.find(name) if name not in sizes else None
        while attributes and isinstance(value, Described) and attributes[0] in value.fields:
            value = value.fields[attributes.pop(0)]
        if isinstance(value, Described | Unknown) and (path := value.parameter):
            wanted = list(takewhile(lambda each: each not in PLAIN_METHOD_NAMES, attributes))
            if (wanted or isinstance(value, Unknown)) and not (is_called and wanted == attributes):
                lacks.add(".".join([path, *wanted]))
        elif isinstance(value, Unknown):
            lacks |= value.lacks - ({name} if is_called and not attributes else set())
        elif value is MISSING and not is_called and name not in USUAL_NAMES and not hasattr(builtins, name):
            lacks.add(name)
    lacks -= {path.rsplit(".", depth)[0] for path in lacks for depth in range(1, path.count(".") + 1)}
    if not first.lacks or (lacks == first.lacks and len(lacks) < 2):
        return first
    names = listed(f"`{name}`" for name in sorted(lacks))
    cause = Unknown(first.cause.reason, frozenset(lacks))
    return Unbound(f"{first.message}; `{function.name}` lacks {names}", first.span, first.hint, cause)


def _free_paths(function: tree.Function) -> Iterator[tuple[list[str], bool]]:
    """The dotted names that start with a name which it does not bind, each with whether it is called."""
    nodes = list(tree.walk(function))
    bound = set(function.type_params).union(*map(tree.bound_names, nodes))
    callees = {node.callee for node in nodes if isinstance(node, tree.Call)}
    owners = {node.owner: node for node in nodes if isinstance(node, tree.Attribute)}
    for node in nodes:
        if isinstance(node, tree.Name) and node.name not in bound:
            path: list[tree.Name | tree.Attribute] = [node]
            while path[-1] in owners:
                path.append(owners[path[-1]])
            yield [each.name for each in path], path[-1] in callees
