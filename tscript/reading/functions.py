"""Reads functions, and the calls between those that are defined side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from inspect import Signature
from typing import Any

from tscript.analysis.results import result_of
from tscript.analysis.wellformed import check_scopes
from tscript.core.diagnostics import ScriptError, Span, did_you_mean, raise_all, warn
from tscript.core.dtypes import HANDLE, INT64, VOID, DType
from tscript.core.trampoline import Task, run
from tscript.dialects import Binding, Dialect
from tscript.nodes import OPTIMIZE, Param, PrimFunc, build, to_map
from tscript.reading import lists
from tscript.reading.calls import read_call
from tscript.reading.capacities import with_capacities
from tscript.reading.context import MISSING, Context, Names, Outside, Surroundings
from tscript.reading.forms.definitions import JIT, PRIM_FUNC, decorator_options
from tscript.reading.integer_math import with_precise_math
from tscript.reading.joins import declare_shared
from tscript.reading.parameters import Parameters, role_of
from tscript.reading.signatures import signature_of
from tscript.reading.specials import Special
from tscript.reading.statements import read_statements
from tscript.reading.unbound import Unbound, with_every_name
from tscript.reading.values import Unknown, as_text
from tscript.reading.variants import Constexpr, Role, Variant
from tscript.syntax import tree
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import parse_function

MAX_VARIANTS = 256  # of a function that calls itself
_RESULT = ("result", None)


@dataclass(frozen=True)
class Checks:
    """How hard reading looks for faults."""

    well_formed: bool = True
    all_faults: bool = False  # whether it goes on after a faulty statement


class Function(Special):
    """A `def` under @T.prim_func or @T.jit. It is read once, when it is first wanted, by itself or by a caller.

    Each variant of it is a Function too: one for other types of its parameters, or for other constants.
    """

    def __init__(
        self,
        name: str,
        lines: Sequence[Line],
        surroundings: Surroundings,
        dialect: Dialect,
        checks: Checks,
        is_jit: bool = False,
    ) -> None:
        self.name, self.lines, self.surroundings = name, lines, surroundings
        self.dialect, self.checks, self.is_jit = dialect, checks, is_jit
        self.description = f"the function `{name}`"
        self.callees: dict[str, Function] = {}  # by the names that its calls have
        self.annotations: Mapping[str, Any] = {}  # values that stand in for the text of annotations
        self.variant: Variant = {}
        self.is_captured = False  # from Python, where two functions may well share a name
        self.is_routine = False  # one of tscript's own, whose calls are inlined
        self._variants: dict[frozenset[Any], Function] = {frozenset(): self}
        self._integer_math: Span | None = None  # of the first call such as `T.sqrt(n)`
        self._is_started = False
        self._outcome: PrimFunc | ScriptError | None = None
        self._fields: tuple[DType, ...] | None = None  # of the tuple that it returns
        self._reading: Parameters | None = None  # while its body is read, for the calls of itself

    @cached_property
    def syntax(self) -> tree.Function:
        return parse_function(self.lines)

    def release(self) -> None:
        """Drop the text of a function that is never read again. It is in cycles, so it would stay for the collector."""
        self.lines = ()
        vars(self).pop("syntax", None)

    @cached_property
    def roles(self) -> dict[str, Role]:
        context = Context(self.dialect, Outside(self.surroundings))
        named = [param for param in self.syntax.params if param.name]
        return {param.name: run(role_of(context, param)) if self.is_jit else Role.TYPED for param in named}

    @property
    def is_generic(self) -> bool:
        return Role.UNTYPED in self.roles.values()

    def signature(self) -> Task[Signature]:
        return signature_of(Context(self.dialect, Outside(self.surroundings)), self.syntax.params, self.description)

    def specialized(self, variant: Variant) -> Function:
        key = frozenset(variant.items())
        if key not in self._variants:
            if len(self._variants) > MAX_VARIANTS and any(each._reading for each in self._variants.values()):
                raise ScriptError(f"`{self.name}` calls itself with ever new constants or types")
            made = Function(self.name, self.lines, self.surroundings, self.dialect, self.checks, self.is_jit)
            made.annotations, made.variant, made._variants = self.annotations, dict(variant), self._variants
            vars(made)["syntax"] = self.syntax
            self._variants[key] = made
        return self._variants[key]

    def alone(self) -> Function | None:
        """What a file defines under @T.jit: the variant for its constants. None if only a call can complete it."""
        values = {name: self.surroundings.find(name) for name, role in self.roles.items() if role is Role.CONSTEXPR}
        for name, param in run(self.signature()).parameters.items() if values else ():
            if name in values and values[name] is MISSING and param.default is not param.empty:
                values[name] = param.default
        if self.is_generic or any(each is MISSING for each in values.values()):
            return None
        return self.specialized({name: Constexpr.of(value) for name, value in values.items()})

    def read(self) -> PrimFunc:
        return run(self._read())

    def finished(self) -> Task[PrimFunc]:
        """The function's IR, for a caller that needs more than its header."""
        if self._reading is not None:
            raise ScriptError(f"`{self.name}` calls itself and returns an array", hint="pass it the array to fill")
        return self._read()

    def _read(self) -> Task[PrimFunc]:
        outcome = self._outcome
        if outcome is None:
            try:
                outcome = yield self._read_text()
            except ScriptError as error:
                outcome = error.at(self.lines[0].tokens[0])
            self._outcome, self._reading = outcome, None
            if not self.is_jit:
                vars(self).pop("syntax", None)  # it is large, and seldom needed again
        if isinstance(outcome, ScriptError):
            raise outcome
        return outcome

    def _read_text(self) -> Task[PrimFunc]:
        if self._is_started:
            raise ScriptError(f"the signature of `{self.name}` cannot call `{self.name}`")
        self._is_started = True
        syntax = self.syntax
        if lacks := [name for name, role in self.roles.items() if role is Role.CONSTEXPR and name not in self.variant]:
            cause = Unknown("it is a constexpr", frozenset(lacks))
            raise Unbound(f"the constexpr `{lacks[0]}` of `{self.name}` has no value", syntax.span, cause=cause)
        decorators = Context(self.dialect, Outside(self.surroundings))
        options = yield decorator_options(decorators, syntax.decorators, JIT if self.is_jit else PRIM_FUNC)
        function: PrimFunc = yield self._read_body(syntax, options["private"])
        function = function if options.get("optimize", True) else function.with_attr(OPTIMIZE, False)
        if self.checks.well_formed and options["check_well_formed"]:
            check_scopes(function)
        return function

    def _read_body(self, syntax: tree.Function, is_private: bool) -> Task[PrimFunc]:
        """TVM gives most math of an integer that integer's type, so a function that reads in no other way gets it."""
        try:
            function: PrimFunc = yield self._read_until_settled(syntax, is_private, cuts_math=False)
        except ScriptError as error:
            if self._integer_math is None:
                raise
            try:
                function = yield self._read_until_settled(syntax, is_private, cuts_math=True)
            except ScriptError:
                raise error from None
            message = (
                f"math of an integer is cut to an integer throughout `{self.name}`, since line {error.line} needs one"
            )
            warn(message, self._integer_math, "convert where an integer is meant, as in `T.int32(T.sqrt(n))`")
        return function

    def _read_until_settled(self, syntax: tree.Function, is_private: bool, *, cuts_math: bool) -> Task[PrimFunc]:
        """Read the function again for as long as a reading learns something too late. Earlier faults are dropped.

        So a name that is assigned again becomes mutable.
        """
        reassigned: set[object] = set()
        lessons: dict[tuple[str, object], Any] = {}
        while True:
            context = self._context(syntax)
            context.reassigned, context.lessons, context.cuts_math = set(reassigned), dict(lessons), cuts_math
            context.has_swaps = any(kind == "swaps" for kind, _ in lessons)
            faults: list[ScriptError] = []
            if self.checks.all_faults:
                context.faults = faults
            try:
                function: PrimFunc = yield self._read_once(context, syntax, is_private)
            except Unbound as error:
                if context.lessons == lessons:
                    known = {*context.sizes, *context.constants}
                    raise_all([*faults, with_every_name(error, syntax, self.surroundings, known)])
            except ScriptError as error:
                faults.append(error.at(self.lines[0].tokens[0]))
            if context.reassigned == reassigned and context.lessons == lessons:
                self._integer_math = next((call.span for call in context.integer_math), self._integer_math)
                raise_all(faults)
                return with_precise_math(context, function)
            reassigned, lessons = context.reassigned, context.lessons

    def _context(self, syntax: tree.Function) -> Context:
        """As in Python, a name that a generic function assigns anywhere is never an outer one."""
        is_generic = self.is_generic
        own = [name for each in tree.own_statements(syntax) for name in tree.bound_names(each)] if is_generic else []
        context = Context(self.dialect, Outside(self.surroundings, hidden=own))
        context.outside = Names(Outside(self.surroundings))
        context.is_jit, context.is_generic = self.is_jit, is_generic
        if is_generic:
            context.dialect, context.growing = _with_python_bindings(self.dialect), lists.growing_displays(syntax)
        self.callees = context.callees
        return context

    def _read_once(self, context: Context, syntax: tree.Function, is_private: bool) -> Task[PrimFunc]:
        parameters = Parameters(context, syntax, self.variant, self.annotations)
        with context.nested_body() as body:
            yield parameters.read(is_jit=self.is_jit)
            self._reading = parameters
            declare_shared(context)
            yield read_statements(context, syntax.body)
        symbol = _symbol(context, syntax, is_private)
        result, found = context.result or VOID, _result_of(context.returned)
        self._fields = found if isinstance(found, tuple) else None
        if _RESULT in context.lessons:  # it called itself, and so needed a guess
            guess = context.lessons[_RESULT]
            is_alike = type(guess) is type(found) and found is not VOID
            context.lessons[_RESULT] = found = _result_of([found, guess]) if is_alike else found
            result, self._fields = (VOID, found) if isinstance(found, tuple) else (found, None)
        statements = (*context.prologue, *context.finished(body))
        attrs = to_map(context.attrs)
        function = PrimFunc(syntax.name, parameters.params, statements, result, symbol, attrs, span=syntax.span)
        return with_capacities(function, context.unsized) if context.unsized else function

    def header(self) -> Task[tuple[tuple[Param, ...], DType | tuple[DType, ...]]]:
        """The function's parameters and the type of its result, as a caller needs them."""
        if self._reading is None:
            function = yield self._read()
            return function.params, self._fields or result_of(function)
        context = self._reading.context
        result = context.result_fields or context.result
        if result is None and (context.is_generic or any(isinstance(each, tuple) for each in context.returned)):
            result = context.lessons.setdefault(_RESULT, _result_of(context.returned) if context.returned else INT64)
        return self._reading.params, result or VOID

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        return read_call(context, self, args, keywords)

    def attribute(self, context: Context, name: str) -> Any:
        if name == "specialize" and self.is_jit:
            raise ScriptError("reading a file does not call `specialize`", hint="pass the constants in the call")
        return super().attribute(context, name)


@cache
def _with_python_bindings(dialect: Dialect) -> Dialect:
    return replace(dialect, binding=Binding.BY_USE)


def _result_of(returned: Sequence[DType | tuple[DType, ...]]) -> DType | tuple[DType, ...]:
    """The type that holds what all the returns give. For those of different kinds, lowering has the last word."""
    tuples = [each for each in returned if isinstance(each, tuple)]
    if not tuples:
        return _common([each for each in returned if isinstance(each, DType) and each is not VOID])
    is_uniform = len(tuples) == len(returned) and len({len(each) for each in tuples}) == 1
    return tuple(map(_common, zip(*tuples, strict=True))) if is_uniform else HANDLE


def _common(dtypes: Sequence[DType]) -> DType:
    if all(dtype.is_number and not dtype.is_vector for dtype in dtypes):
        return reduce(build.common_type, dtypes) if dtypes else VOID
    return dtypes[0]


def _symbol(context: Context, syntax: tree.Function, is_private: bool) -> str | None:
    given = context.attrs.pop("global_symbol", None)
    if given is None:
        return None if is_private else syntax.name
    if is_private:
        raise ScriptError("a private function cannot have a global_symbol", syntax.span)
    return as_text(given, "global_symbol")


class Siblings(Special):
    """The name of a module's class, through which its functions call each other."""

    def __init__(self, name: str) -> None:
        self.description = f"the module `{name}`"
        self.members: dict[str, Special] = {}

    def attribute(self, context: Context, name: str) -> Special:
        if name not in self.members:
            hint = did_you_mean(name, self.members)
            raise ScriptError(f"{self.description} has no tensor function `{name}`", hint=hint)
        return self.members[name]
