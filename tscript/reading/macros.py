"""Macros: a `def` whose statements are read in the place of each call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task
from tscript.dialects import Dialect
from tscript.reading.context import Context, Names, Surroundings
from tscript.reading.evaluation import evaluate
from tscript.reading.forms.definitions import MACRO, decorator_options
from tscript.reading.signatures import bound_arguments, signature_of
from tscript.reading.specials import Special
from tscript.syntax import tree


@dataclass(eq=False)
class Macro(Special):
    """A hygienic macro sees the names around its definition, and any other those around the call.

    As in TVM, a `return` among its statements returns from the function that uses the macro. One that is nothing
    but `return value` can also stand in an expression.
    """

    name: str
    parse: Callable[[], tree.Function]
    home: Surroundings
    adopt_owner: Callable[[Any], Any] | None = None  # for a method of a Python class
    dialect: Dialect | None = None  # of its file, if a kernel of another file may call it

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

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        statements = [each for each in self.syntax.body if not _is_docstring(each)]
        if len(statements) == 1 and isinstance(statements[0], tree.Return) and statements[0].value:
            return self._expanded(context, statements[0].value, args, keywords)
        if any(isinstance(each, tree.Return) and each.value for each in tree.own_statements(self.syntax)):
            message = f"`{self.name}` is a macro with statements, so its `return` ends the kernel and gives no value"
            raise ScriptError(message, hint="to compute a value, leave its decorator out")
        return self.call_as_statement(context, args, keywords)

    def call_as_statement(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        return self._expanded(context, tree.Clause(self.syntax.span, None, self.syntax.body), args, keywords)

    def _expanded(self, context: Context, body: tree.Syntax, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        context.spend(self.cost)
        with context.expansion(self.dialect):
            with context.scope(Names(self.home)):
                options = yield decorator_options(context, self.syntax.decorators, MACRO)
                signature = yield signature_of(context, self.syntax.params, self.description)
            with context.scope(Names(self.home if options["hygienic"] else context.names)):
                context.names.values |= bound_arguments(signature, args, keywords, self.description)
                return (yield evaluate(context, body))


def _is_docstring(statement: tree.Syntax) -> bool:
    return isinstance(statement, tree.ExpressionStatement) and isinstance(statement.value, tree.Literal)


@dataclass(eq=False)
class _Method(Special):
    macro: Macro
    owner: Any

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        return self.macro.call(context, [self.owner, *args], keywords)

    def call_as_statement(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        return self.macro.call_as_statement(context, [self.owner, *args], keywords)
