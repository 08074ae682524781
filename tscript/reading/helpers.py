"""Helpers: a plain `def` that a kernel calls. It computes a value, and its assignments only name values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError, Span
from tscript.core.trampoline import Task
from tscript.dialects import Dialect
from tscript.nodes import Buffer, Expr, IntImm, LoopKind, build
from tscript.nodes.build import describe
from tscript.reading import host
from tscript.reading.context import MISSING, Context, Names, Surroundings
from tscript.reading.evaluation import evaluate, placed
from tscript.reading.expressions import RUN_TIME, operate
from tscript.reading.forms.definitions import MACRO, Decorator
from tscript.reading.forms.loops import Loops
from tscript.reading.frames import Frame
from tscript.reading.macros import Macro
from tscript.reading.signatures import bound_arguments, signature_of
from tscript.reading.specials import Special
from tscript.reading.targets import unpack
from tscript.reading.unbound import Unbound
from tscript.reading.values import Meta, Unknown, as_bool
from tscript.syntax import tree

_CHANGING_METHODS = ("append", "extend", "insert", "update", "setdefault", "pop", "reverse", "clear")
_MAKERS = (tree.List, tree.Dict, tree.Comprehension)
_FOR_STATEMENTS = "put @T.macro above a `def` that holds a kernel's statements"


@dataclass(unsafe_hash=True)
class Helper(Special):
    """It sees the names of `home` when it is called, and its defaults see those of `origin`."""

    parse: Callable[[], tree.Function]
    name: str = field(compare=False)
    home: Surroundings = field(compare=False)
    origin: Surroundings = field(compare=False)
    dialect: Dialect = field(compare=False)
    takes_unknowns = True

    def __post_init__(self) -> None:
        self.description = f"the function `{self.name}`"

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        syntax, title = self.parse(), self.description
        context.spend(20 + tree.size(syntax))
        with context.expansion(self.dialect):
            with context.scope(Names(self.origin)):
                values = bound_arguments((yield signature_of(context, syntax.params, title)), args, keywords, title)
            names = Names(self.home)
            names.values = dict.fromkeys(_locals_of(syntax), Unknown(f"`{self.name}` has not set it yet")) | values
            _refuse_packed_unknowns(syntax, values)
            with context.scope(names):
                run = Run(context)
                yield run.suite(syntax.body)
                return run.result(syntax.span)


def _locals_of(function: tree.Function) -> list[str]:
    """As in Python, a name that a function assigns anywhere is never an outer one."""
    statements = list(tree.own_statements(function))
    updated = [each.target for each in statements if isinstance(each, tree.Update)]
    names = [name for each in statements for name in tree.bound_names(each)]
    return names + [target.name for target in updated if isinstance(target, tree.Name)]


def _refuse_packed_unknowns(function: tree.Function, values: dict[str, Any]) -> None:
    for param in function.params:
        packed = values[param.name] if param.stars and param.name else ()
        for value in packed.values() if isinstance(packed, dict) else packed:
            if isinstance(value, Unknown):
                raise Unbound(
                    f"an argument of `{function.name}` is not known while reading: {value.reason}", cause=value
                )


class _Jump(Enum):
    RETURN = auto()
    BREAK = auto()
    CONTINUE = auto()


class Run:
    """Python's statements, in the scope that the context has open.

    Under a run-time condition both branches are run, and what they assign or return is joined by `T.if_then_else`.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.names = context, context.names
        self.conditions: list[Expr] = []  # the run-time ones around this statement
        self.returns: list[tuple[list[Expr], Any]] = []  # the first whose conditions hold is the result
        self.has_ended = False  # whether every path has met a `return`

    def suite(self, statements: Sequence[tree.Syntax]) -> Task[_Jump | None]:
        context = self.context
        for syntax in statements:
            emitted, is_certain = len(context.body or ()), not (self.conditions or self.returns)
            try:
                jump: _Jump | None = yield _STATEMENTS[type(syntax)](self, syntax)
                if not is_certain and len(context.body or ()) != emitted:
                    raise ScriptError("this makes a statement under a run-time condition", hint=_FOR_STATEMENTS)
            except ScriptError as error:
                raise error.at(syntax.span) from None
            if jump:
                self.has_ended = jump is _Jump.RETURN and not self.conditions
                return jump
        return None

    def result(self, span: Span) -> Any:
        *early, (_, result) = self.returns if self.has_ended else [*self.returns, ([], None)]
        for conditions, value in reversed(early):
            if (result := _either(build.all_of(conditions), value, result, span)) is MISSING:
                raise ScriptError("under a run-time condition, every path must return values of one kind", span)
        return result

    def _needs_certainty(self, what: str) -> None:
        if self.conditions or self.returns:
            raise ScriptError(f"{what} cannot depend on a run-time condition", hint=_FOR_STATEMENTS)

    def _own(self, container: Any) -> Any:
        """A kernel may be read several times, so what outlives the call must not change."""
        if isinstance(container, Buffer):
            raise ScriptError("a plain function cannot store to a buffer", hint=_FOR_STATEMENTS)
        if not isinstance(container, list | dict) or id(container) not in self.context.changeable:
            raise ScriptError(
                f"a function can change only a list or a dict that it has made, not {describe(container)}"
            )
        self._needs_certainty("a change of a list or a dict")
        return container

    def _truth(self, syntax: tree.Syntax) -> Task[Expr | bool]:
        value = yield evaluate(self.context, syntax)
        if isinstance(value, IntImm | Buffer):
            return isinstance(value, Buffer) or bool(value.value)
        return placed(syntax, as_bool, value) if isinstance(value, RUN_TIME) else bool(value)

    def _store(self, target: tree.Syntax, value: Any) -> Task[None]:
        context = self.context
        for place, part in unpack(context, target, value):
            if isinstance(place, tree.Name):
                self.names.values[place.name] = part.value if isinstance(part, Meta) else part
            elif isinstance(place, tree.Subscript):
                owner = self._own((yield evaluate(context, place.owner)))
                host.attempt(operator.setitem, owner, (yield evaluate(context, place.index)), part)
            else:
                raise ScriptError("only a name or an item can be assigned", place.span)

    def assignment(self, syntax: tree.Assignment | tree.Declaration) -> Task[None]:
        if syntax.value is None:
            return
        value = yield evaluate(self.context, syntax.value)
        items = syntax.value.items if isinstance(syntax.value, tree.Tuple) else []
        parts = (
            zip(items, value, strict=True)
            if items and tree.Starred not in map(type, items)
            else [(syntax.value, value)]
        )
        self.context.changeable |= {id(part): part for written, part in parts if _makes_a_new_one(written)}
        for target in syntax.targets if isinstance(syntax, tree.Assignment) else [syntax.target]:
            yield self._store(target, value)

    def update(self, syntax: tree.Update) -> Task[None]:
        context = self.context
        old = yield evaluate(context, syntax.target)
        new = operate(context, syntax, old, (yield evaluate(context, syntax.value)))
        if isinstance(old, list | dict):  # other names may hold it too
            self._own(old).clear()
            host.attempt(operator.iadd if isinstance(old, list) else operator.ior, old, new)
        else:
            yield self._store(syntax.target, new)

    def expression(self, syntax: tree.ExpressionStatement) -> Task[None]:
        """Evaluate an expression statement, and drop its value as Python does."""
        context, call = self.context, syntax.value
        if isinstance(call, tree.Call) and isinstance(method := call.callee, tree.Attribute):
            owner = (yield evaluate(context, method.owner)) if method.name in _CHANGING_METHODS else None
            if isinstance(owner, list | dict) and hasattr(owner, method.name):
                change = _Change(getattr(self._own(owner), method.name))
                call = tree.Call(call.span, tree.Literal(call.span, change), call.args)
        yield evaluate(context, call)

    def return_(self, syntax: tree.Return) -> Task[_Jump]:
        value = None if syntax.value is None else (yield evaluate(self.context, syntax.value))
        self.returns.append((list(self.conditions), value))
        return _Jump.RETURN

    def keyword(self, syntax: tree.Keyword) -> _Jump | None:
        jump = {"break": _Jump.BREAK, "continue": _Jump.CONTINUE}.get(syntax.span.text)
        if jump and self.conditions:
            self._needs_certainty(f"`{syntax.span.text}`")
        return jump

    def assertion(self, syntax: tree.Assert) -> Task[None]:
        holds = yield self._truth(syntax.condition)
        if isinstance(holds, Expr):
            raise ScriptError("an `assert` in a plain function cannot test a run-time value", hint=_FOR_STATEMENTS)
        if not holds:
            message = "" if syntax.message is None else f": {(yield evaluate(self.context, syntax.message))}"
            raise ScriptError(f"this `assert` fails{message}")

    def raise_(self, syntax: tree.Raise) -> Task[None]:
        self._needs_certainty("`raise`")
        args = syntax.error.args if isinstance(syntax.error, tree.Call) else []
        message = f": {(yield evaluate(self.context, args[0]))}" if args and type(args[0]) is not tree.Pair else ""
        raise ScriptError(f"this `raise` is reached{message}")

    def import_(self, syntax: tree.Import) -> None:
        evaluate(self.context, syntax)

    def if_(self, syntax: tree.If) -> Task[_Jump | None]:
        jump: _Jump | None = yield self._clauses(syntax.clauses, 0)
        return jump

    def _clauses(self, clauses: list[tree.Clause], position: int) -> Task[Any]:
        if position == len(clauses):
            return None
        clause = clauses[position]
        test = True if clause.condition is None else (yield self._truth(clause.condition))
        if not isinstance(test, Expr):
            return (yield self.suite(clause.body) if test else self._clauses(clauses, position + 1))
        before, staying = self.names.values, []
        self.context.spend(len(before) + len(self.conditions))
        for condition, branch in (
            (test, self.suite(clause.body)),
            (build.negated(test), self._clauses(clauses, position + 1)),
        ):
            self.names.values = dict(before)
            self.conditions.append(condition)
            if (yield branch) is None:
                staying.append(self.names.values)
            self.conditions.pop()
        if not staying:
            return _Jump.RETURN
        self.names.values = _joined(test, staying[0], staying[-1], clause.span)
        return None

    def with_(self, syntax: tree.With) -> Task[_Jump | None]:
        frame = yield evaluate(self.context, syntax.manager)
        if not isinstance(frame, Frame) or syntax.target:
            raise ScriptError(f"a plain function cannot open {describe(frame)}", hint=_FOR_STATEMENTS)
        frame.enter(self.context)
        jump: _Jump | None = yield self.suite(syntax.body)
        frame.exit(self.context)
        return jump

    def for_(self, syntax: tree.For) -> Task[_Jump | None]:
        iterable = yield evaluate(self.context, syntax.iterable)
        if isinstance(iterable, Loops) and (iterable.as_range is None or iterable.nest[0].kind is not LoopKind.SERIAL):
            raise ScriptError("a plain function cannot make a kernel's loop", syntax.iterable.span, _FOR_STATEMENTS)
        items = iter(placed(syntax.iterable, host.items, self.context, iterable))

        def advance() -> Task[bool]:
            if (item := next(items, MISSING)) is not MISSING:
                yield self._store(syntax.target, item)
            return item is not MISSING

        jump: _Jump | None = yield self._loop(syntax, advance)
        return jump

    def while_(self, syntax: tree.While) -> Task[_Jump | None]:
        jump: _Jump | None = yield self._loop(syntax, partial(self._truth, syntax.condition))
        return jump

    def _loop(self, syntax: tree.For | tree.While, goes_on: Callable[[], Task[Any]]) -> Task[Any]:
        cost = tree.size(syntax)
        while (test := (yield goes_on())) is not False:
            if isinstance(test, Expr):
                raise ScriptError("a loop in a plain function cannot count at run time", hint=_FOR_STATEMENTS)
            self.context.spend(cost)
            jump = yield self.suite(syntax.body)
            if jump in (_Jump.BREAK, _Jump.RETURN):
                return jump if jump is _Jump.RETURN else None
        return (yield self.suite(syntax.orelse.body)) if syntax.orelse else None


@dataclass
class _Change(Special):
    """A method that changes a list or a dict."""

    method: Callable[..., Any]

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> None:
        host.weigh(context, args)
        if self.method.__name__ == "extend":
            args = [host.items(context, each) for each in args]
        host.attempt(self.method, *args, **keywords)


def _makes_a_new_one(syntax: tree.Syntax) -> bool:
    if isinstance(syntax, tree.Call):
        return isinstance(syntax.callee, tree.Name) and syntax.callee.name in ("list", "dict", "sorted")
    return isinstance(syntax, _MAKERS) or (isinstance(syntax, tree.Binary) and syntax.symbol in ("+", "*", "|"))


def _joined(condition: Expr, then: dict[str, Any], orelse: dict[str, Any], span: Span) -> dict[str, Any]:
    unsettled = Unknown(f"it depends on the run-time condition of {span.where}")
    values = {name: _either(condition, then.get(name), orelse.get(name), span) for name in then | orelse}
    return {name: unsettled if value is MISSING else value for name, value in values.items()}


def _either(condition: Expr, then: Any, orelse: Any, span: Span) -> Any:
    """One of two values, or of two flat tuples of them. MISSING if no expression can choose between them."""

    def choose(a: Any, b: Any) -> Any:
        if a is b:
            return a
        if all(isinstance(each, Expr | int | float | str) for each in (a, b)):
            return build.apply(ops.IF_THEN_ELSE, condition, a, b, span=span)
        return MISSING

    if then is not orelse and type(then) is type(orelse) is tuple and len(then) == len(orelse):
        items = tuple(map(choose, then, orelse))
        return MISSING if any(item is MISSING for item in items) else items
    return choose(then, orelse)


def nested_definition(context: Context, syntax: tree.Function) -> Task[None]:
    """A `def` inside a function. It sees the function's names as they are when it is called."""
    names = context.names
    if not syntax.decorators:
        origin = Names(names)
        defaults = (each for param in syntax.params if param.default for each in tree.walk(param.default))
        used = {each.name: names.find(each.name) for each in defaults if isinstance(each, tree.Name)}
        origin.values = {name: value for name, value in used.items() if value is not MISSING}
        names.values[syntax.name] = Helper(lambda: syntax, syntax.name, names, origin, context.dialect)
        return
    marker = yield evaluate(context, syntax.decorators[-1])
    if not isinstance(marker, Decorator) or marker.kind != MACRO:
        raise ScriptError("only a macro or a plain function can be defined inside a function", syntax.span)
    names.values[syntax.name] = Macro(syntax.name, lambda: syntax, names)


_STATEMENTS: dict[type, Callable[[Run, Any], Any]] = {
    tree.Assignment: Run.assignment,
    tree.Declaration: Run.assignment,
    tree.Update: Run.update,
    tree.ExpressionStatement: Run.expression,
    tree.Return: Run.return_,
    tree.Keyword: Run.keyword,
    tree.Assert: Run.assertion,
    tree.Raise: Run.raise_,
    tree.Import: Run.import_,
    tree.If: Run.if_,
    tree.With: Run.with_,
    tree.For: Run.for_,
    tree.While: Run.while_,
    tree.Function: lambda run, syntax: nested_definition(run.context, syntax),
}
