"""Macros: a `def` whose statements are read in the place of each call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, Signature
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task
from tscript.reading.context import Context, Names, Surroundings
from tscript.reading.evaluation import evaluate
from tscript.reading.forms.definitions import MACRO, Decorator, decorator_options
from tscript.reading.specials import Special
from tscript.syntax import tree
from tscript.syntax.lexer import MAX_DEPTH


@dataclass(eq=False)
class Macro(Special):
    """A hygienic macro sees the names around its definition, and any other those around the call.

    As in TVM, a call has no value, and a `return` in the body returns from the function that uses the macro.
    """

    name: str
    parse: Callable[[], tree.Function]
    home: Surroundings
    adopt_owner: Callable[[Any], Any] | None = None  # for a method of a Python class

    def __post_init__(self) -> None:
        self.description = f"the macro `{self.name}`"

    @cached_property
    def syntax(self) -> tree.Function:
        return self.parse()

    @cached_property
    def cost(self) -> int:
        return 20 + tree.size(self.syntax)

    def __get__(self, instance: Any, owner: type | None = None) -> Special:
        return self if instance is None or self.adopt_owner is None else _Method(self, self.adopt_owner(instance))

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[None]:
        context.spend(self.cost)
        if context.macro_depth >= MAX_DEPTH:
            raise ScriptError(f"macros call each other more than {MAX_DEPTH} levels deep")
        with context.scope(Names(self.home)):
            options = yield decorator_options(context, self.syntax.decorators, MACRO)
            values = self._bound((yield self._signature(context)), args, keywords)
        context.macro_depth += 1
        with context.scope(Names(self.home if options["hygienic"] else context.names)):
            context.names.values |= values
            yield evaluate(context, tree.Clause(self.syntax.span, None, self.syntax.body))
        context.macro_depth -= 1

    def _signature(self, context: Context) -> Task[Signature]:
        parameters = []
        kind: Any = Parameter.POSITIONAL_OR_KEYWORD
        try:
            for param in self.syntax.params:
                default = Parameter.empty if param.default is None else (yield evaluate(context, param.default))
                own_kind = {"": kind, "*": Parameter.VAR_POSITIONAL, "**": Parameter.VAR_KEYWORD}[param.stars]
                if param.name:
                    parameters.append(Parameter(param.name, own_kind, default=default))
                if param.stars:
                    kind = Parameter.KEYWORD_ONLY
            return Signature(parameters)
        except ValueError as error:
            raise ScriptError(f"{self.description}: {error}", self.syntax.span) from None

    def _bound(self, signature: Signature, args: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = signature.bind(*args, **keywords)
        except TypeError as error:
            hint = f"it takes ({', '.join(signature.parameters)})"
            raise ScriptError(f"{self.description}: {error}", hint=hint) from None
        bound.apply_defaults()
        return dict(bound.arguments)


@dataclass(eq=False)
class _Method(Special):
    macro: Macro
    owner: Any

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[None]:
        return self.macro.call(context, [self.owner, *args], keywords)


def nested_macro(context: Context, syntax: tree.Function) -> Task[None]:
    """A `def` inside a function. It sees the function's names as they are when it is called."""
    marker = yield evaluate(context, syntax.decorators[-1]) if syntax.decorators else None
    if not isinstance(marker, Decorator) or marker.kind != MACRO:
        hint = f"for a value write `{syntax.name} = lambda ...`; for statements put @T.inline above it"
        raise ScriptError("only a macro can be defined inside a function", syntax.span, hint)
    context.bind(syntax.name, Macro(syntax.name, lambda: syntax, context.names))
