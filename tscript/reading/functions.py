"""Reads functions, and the calls between those that are defined side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tscript.analysis.results import result_of
from tscript.analysis.wellformed import check_scopes
from tscript.core.diagnostics import ScriptError, Span, counted, did_you_mean, raise_all, warn
from tscript.core.dtypes import HANDLE, INT64, VOID, DType
from tscript.core.trampoline import Task, run
from tscript.dialects import Binding, Dialect
from tscript.nodes import Buffer, FuncCall, Local, Param, PrimFunc, Var, build, to_map
from tscript.nodes.traversal import bound_by, rewrite
from tscript.reading.context import MISSING, Context, Outside, Surroundings
from tscript.reading.evaluation import evaluate, placed
from tscript.reading.forms.definitions import PRIM_FUNC, decorator_options
from tscript.reading.forms.python import BUILTINS
from tscript.reading.integer_math import with_precise_math
from tscript.reading.namespaces import USUAL_NAMES
from tscript.reading.recovery import guarded
from tscript.reading.specials import Special
from tscript.reading.statements import read_statements
from tscript.reading.unbound import Unbound, with_every_name
from tscript.reading.values import TypeName, as_dtype, as_text
from tscript.syntax import tree
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import parse_fragment, parse_function


@dataclass(frozen=True)
class Checks:
    """How hard reading looks for faults."""

    well_formed: bool = True
    all_faults: bool = False  # whether it goes on after a faulty statement


class Function(Special):
    """A `def` under @T.prim_func. It is read once, when it is first wanted, by itself or by a caller."""

    def __init__(
        self, name: str, lines: Sequence[Line], surroundings: Surroundings, dialect: Dialect, checks: Checks
    ) -> None:
        self.name, self.lines, self.surroundings = name, lines, surroundings
        self.dialect, self.checks = dialect, checks
        self.description = f"the function `{name}`"
        self.callees: dict[str, Function] = {}
        self.annotations: Mapping[str, Any] = {}  # values that stand in for the text of annotations
        self._integer_math: Span | None = None  # of the first call such as `T.sqrt(n)`
        self._is_started = False
        self._outcome: PrimFunc | ScriptError | None = None
        self._header: tuple[list[DType], DType] | None = None  # the types of its parameters and result, for its callers

    def read(self) -> PrimFunc:
        return run(self._read())

    def _read(self) -> Task[PrimFunc]:
        outcome = self._outcome
        if outcome is None:
            try:
                outcome = yield self._read_text()
            except ScriptError as error:
                outcome = error.at(self.lines[0].tokens[0])
            self._outcome, self._header = outcome, None
        if isinstance(outcome, ScriptError):
            raise outcome
        return outcome

    def _read_text(self) -> Task[PrimFunc]:
        if self._is_started:
            raise ScriptError(f"the signature of `{self.name}` cannot call `{self.name}`")
        self._is_started = True
        syntax = parse_function(self.lines)
        decorators = Context(self.dialect, Outside(self.surroundings))
        options = yield decorator_options(decorators, syntax.decorators, PRIM_FUNC)
        function: PrimFunc = yield self._read_body(syntax, options["private"])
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
        """A reading that finds a name assigned again is void, faults and all: the next makes that name mutable."""
        reassigned: set[object] = set()
        while True:
            context = Context(self.dialect, Outside(self.surroundings))
            context.reassigned, context.callees, context.cuts_math = set(reassigned), self.callees, cuts_math
            faults: list[ScriptError] = []
            if self.checks.all_faults:
                context.faults = faults
            try:
                function: PrimFunc = yield self._read_once(context, syntax, is_private)
            except Unbound as error:
                raise_all([*faults, with_every_name(error, syntax, self.surroundings, set(context.sizes))])
            except ScriptError as error:
                faults.append(error.at(self.lines[0].tokens[0]))
            if context.reassigned == reassigned:
                self._integer_math = next((call.span for call in context.integer_math), self._integer_math)
                raise_all(faults)
                return with_precise_math(context, function)
            reassigned = context.reassigned

    def _read_once(self, context: Context, syntax: tree.Function, is_private: bool) -> Task[PrimFunc]:
        with context.nested_body() as body:
            variables = yield _signature(context, syntax, self.annotations)
            result = context.result or VOID
            self._header = [var.dtype for var in variables], result
            yield read_statements(context, syntax.body)
        symbol = _symbol(context, syntax, is_private)
        params = tuple(Param(var, context.buffers.get(var), span=var.span) for var in variables)
        statements = context.finished(body)
        return PrimFunc(syntax.name, params, statements, result, symbol, to_map(context.attrs), span=syntax.span)

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[FuncCall]:
        span = context.span
        keywords.pop("dtype", None)
        if keywords:
            raise ScriptError(f"`{self.name}` takes its arguments by position")
        context.callees[self.name] = self
        if self._header is None:
            callee = yield self._read()
            self._header = [param.var.dtype for param in callee.params], result_of(callee)
        types, result = self._header
        if len(args) != len(types):
            raise ScriptError(f"`{self.name}` takes {counted(len(types), 'argument')}, not {len(args)}")
        operands = [
            arg if isinstance(arg, Buffer) else build.literal_for(arg, dtype)
            for arg, dtype in zip(args, types, strict=True)
        ]
        return FuncCall(self.name, tuple(operands), result, span=span)


def _symbol(context: Context, syntax: tree.Function, is_private: bool) -> str | None:
    given = context.attrs.pop("global_symbol", None)
    if given is None:
        return None if is_private else syntax.name
    if is_private:
        raise ScriptError("a private function cannot have a global_symbol", syntax.span)
    return as_text(given, "global_symbol")


def _signature(context: Context, syntax: tree.Function, given: Mapping[str, Any]) -> Task[list[Var]]:
    """Bind the parameters and note the type of the result. Gives the variable of each parameter."""
    for name in syntax.type_params:
        context.new_var(name, INT64, syntax.span)
    for param in syntax.params:
        yield _announce(context, param, given)
    variables: list[Var] = []
    taken: set[str] = set()
    for param in syntax.params:
        var = yield guarded(context, param, _parameter(context, param, given, taken))
        taken.add(param.name)
        variables.append(Var(param.name, HANDLE) if var is None else var)
    if syntax.result is not None:
        context.result = yield guarded(context, syntax.result, _result(context, syntax.result, given))
    if context.dialect.binding is Binding.BY_USE:
        for param, var in zip(syntax.params, variables, strict=True):
            _make_assignable(context, param, var)
    return variables


def _announce(context: Context, param: tree.Parameter, given: Mapping[str, Any]) -> Task[None]:
    """The layout of an earlier buffer may use an integer parameter, in a string or by its bare name."""
    name, annotation = param.name, param.annotation
    if annotation is None or isinstance(annotation, tree.Call | tree.Subscript):
        return
    with suppress(ScriptError):  # reading the parameter reports it
        named = yield _annotation(context, name, annotation, given)
        dtype = as_dtype(named) if isinstance(named, TypeName | str) else VOID
        if dtype.is_integer:
            var = context.parameters[name] = Var(name, dtype, span=param.span)
            outer = context.names.find(name)  # as in Python, a bare name means a constant if there is one
            if isinstance(outer, Var) or (outer is MISSING and name not in BUILTINS and name not in USUAL_NAMES):
                context.bind(name, var)


def _annotation(context: Context, name: str, annotation: tree.Syntax, given: Mapping[str, Any]) -> Task[Any]:
    return given[name] if name in given else (yield evaluate(context, _unquoted(annotation)))


def _result(context: Context, annotation: tree.Syntax, given: Mapping[str, Any]) -> Task[DType]:
    return placed(annotation, as_dtype, (yield _annotation(context, "return", annotation, given)))


def _unquoted(annotation: tree.Syntax) -> tree.Syntax:
    """As in Python, `x: "T.int32"` means what it quotes. A string with no dot is the name of a dtype."""
    span = annotation.span
    if isinstance(annotation, tree.Literal) and annotation.value == span.text[1:-1] and "." in span.text:
        return parse_fragment(Span(span.source, span.start + 1, span.text[1:-1]))
    return annotation


def _parameter(context: Context, syntax: tree.Parameter, given: Mapping[str, Any], taken: set[str]) -> Task[Var]:
    name = syntax.name
    if syntax.stars or syntax.default is not None:
        raise ScriptError("a parameter cannot have a default or a `*`", syntax.span)
    if syntax.annotation is None:
        raise ScriptError(f"`{name}` needs a type", syntax.span, f"write, for example, `{name}: T.int32`")
    if name in taken:
        raise ScriptError(f"there are two parameters named `{name}`", syntax.span)
    annotation = yield _annotation(context, name, syntax.annotation, given)
    if isinstance(annotation, Buffer):
        is_new = isinstance(syntax.annotation, tree.Call) and name not in given
        var = Var(f"{name}_handle", HANDLE, span=syntax.span)
        context.buffers[var] = annotation if is_new else _own_copy(annotation)
        context.bind(name, context.buffers[var])
        return var
    dtype = placed(syntax.annotation, as_dtype, annotation)
    if dtype is VOID:
        raise ScriptError(f"`{name}` cannot have the type void", syntax.span)
    size = context.parameters.get(name, context.sizes.get(name))
    if size is not None and size.dtype is not dtype:
        hint = "make it the first parameter"
        raise ScriptError(f"an earlier shape takes `{name}` for {size.dtype}", syntax.span, hint)
    var = size if size is not None else Var(name, dtype, getattr(annotation, "is_size", False), span=syntax.span)
    context.bind(name, var)
    context.buffers[var] = None
    return var


def _own_copy(buffer: Buffer) -> Buffer:
    """A type that a name holds may annotate several parameters, each with memory of its own."""
    layout = bound_by(Param(Var("", HANDLE), buffer))
    own = {var: Var("", var.dtype) for var in layout if var is buffer.data or not var.name}
    return rewrite(buffer, own.get).replace(name="")


def _make_assignable(context: Context, syntax: tree.Parameter, var: Var) -> None:
    """A scalar parameter that is assigned is copied to a mutable local of the same name."""
    if context.buffers.get(var) is None:
        context.sites[var] = syntax
        if syntax in context.reassigned:
            copy = context.new_var(syntax.name, var.dtype, syntax.span, mutable=True)
            context.emit(Local(var, copy, span=syntax.span))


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
