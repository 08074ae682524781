"""The parameters and the result of a function, from its annotations and from the variant that is being read."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tscript.core.diagnostics import ScriptError, Span
from tscript.core.dtypes import HANDLE, INT64, VOID
from tscript.core.trampoline import Task, each
from tscript.dialects import Binding
from tscript.nodes import Buffer, Expr, Local, Param, Var, build
from tscript.nodes.traversal import bound_by, rewrite
from tscript.reading.context import MISSING, Context
from tscript.reading.evaluation import evaluate, placed
from tscript.reading.forms.operators import bound_value
from tscript.reading.forms.python import BUILTINS
from tscript.reading.namespaces import USUAL_NAMES
from tscript.reading.recovery import guarded
from tscript.reading.values import TypeName, as_dtype, names_a_type
from tscript.reading.variants import CONSTEXPR, RESULTS, ArrayKind, Constexpr, OptionalType, Role, Variant
from tscript.syntax import tree
from tscript.syntax.parsing import parse_fragment


def role_of(context: Context, param: tree.Parameter) -> Task[Role]:
    """Under @T.jit. Only the mark is evaluated, since the rest of an annotation may need a constexpr."""
    if param.annotation is None:
        return Role.UNTYPED
    annotation = _unquoted(param.annotation)
    with suppress(ScriptError):  # reading the parameter reports it
        mark = yield evaluate(context, annotation.callee if isinstance(annotation, tree.Call) else annotation)
        if mark is CONSTEXPR:
            return Role.CONSTEXPR
        if getattr(mark, "name", None) == "Optional":
            return Role.OPTIONAL
    return Role.TYPED


class Parameters:
    """Binds the parameters, and notes the type of the result. `given` stands in for the text of annotations."""

    def __init__(self, context: Context, syntax: tree.Function, variant: Variant, given: Mapping[str, Any]) -> None:
        self.context, self.syntax, self.variant, self.given = context, syntax, variant, given
        self.variables: list[Var] = []
        self.defaults: dict[Var, Expr] = {}

    @property
    def params(self) -> tuple[Param, ...]:
        """The parameters so far; T.match_buffer may still change them. Only trailing ones keep their defaults."""
        params: list[Param] = []
        for var in reversed(self.variables):
            is_last = not params or params[-1].default is not None
            default = self.defaults.get(var) if is_last else None
            params.append(Param(var, self.context.buffers.get(var), default, span=var.span))
        return tuple(reversed(params))

    def read(self, *, is_jit: bool) -> Task[None]:
        context, syntax = self.context, self.syntax
        for name in syntax.type_params:
            context.new_var(name, INT64, syntax.span)
        context.constants = {name: each.value for name, each in self.variant.items() if isinstance(each, Constexpr)}
        context.names.values |= context.constants
        written = [each for each in syntax.params if each.name not in context.constants and (each.name or not is_jit)]
        for param in written:
            yield self._announce(param)
        taken: set[str] = set()
        for param in written:
            var = yield guarded(context, param, self._parameter(param, taken))
            taken.add(param.name)
            self.variables.append(Var(param.name, HANDLE) if var is None else var)
        if syntax.result is not None:
            yield guarded(context, syntax.result, self._result(syntax.result))
        if context.dialect.binding is Binding.BY_USE:
            for param, var in zip(written, self.variables, strict=False):
                self._make_assignable(param, var)
        self._add_outputs()

    def _annotation(self, name: str, annotation: tree.Syntax) -> Task[Any]:
        return self.given[name] if name in self.given else (yield evaluate(self.context, _unquoted(annotation)))

    def _announce(self, param: tree.Parameter) -> Task[None]:
        """The layout of an earlier buffer may use an integer parameter, in a string or by its bare name."""
        context, name, annotation = self.context, param.name, param.annotation
        if annotation is None or isinstance(annotation, tree.Call | tree.Subscript):
            return
        with suppress(ScriptError):  # reading the parameter reports it
            named = yield self._annotation(name, annotation)
            dtype = as_dtype(named) if isinstance(named, TypeName | str) or names_a_type(named) else VOID
            if dtype.is_integer:
                var = context.parameters[name] = Var(name, dtype, span=param.span)
                outer = context.names.find(name)  # as in Python, a bare name means a constant if there is one
                if isinstance(outer, Var) or (outer is MISSING and name not in BUILTINS and name not in USUAL_NAMES):
                    context.bind(name, var)

    def _result(self, annotation: tree.Syntax) -> Task[None]:
        context = self.context
        if isinstance(annotation, tree.Subscript) and getattr(annotation.owner, "name", "") in ("tuple", "Tuple"):
            annotation = annotation.index
        if isinstance(annotation, tree.Tuple):
            fields = yield each(evaluate(context, item) for item in annotation.items)
            context.result_fields = tuple(placed(annotation, as_dtype, field) for field in fields)
        else:
            context.result = placed(annotation, as_dtype, (yield self._annotation("return", annotation)))

    def _parameter(self, syntax: tree.Parameter, taken: set[str]) -> Task[Var]:
        context, name = self.context, syntax.name
        kind = self.variant.get(name)
        if syntax.stars:
            raise ScriptError("a parameter cannot have a `*`", syntax.span)
        if name in taken:
            raise ScriptError(f"there are two parameters named `{name}`", syntax.span)
        context.span = syntax.span
        if syntax.annotation is not None:
            annotation = yield self._annotation(name, syntax.annotation)
            if isinstance(annotation, OptionalType) and context.is_jit:
                annotation = annotation.annotation
            if isinstance(annotation, Buffer) and (not isinstance(syntax.annotation, tree.Call) or name in self.given):
                annotation = _own_copy(annotation)
        elif kind is None:
            hint = f"write, for example, `{name}: T.int32`, or let a call of a @T.jit function give it one"
            raise ScriptError(f"`{name}` needs a type", syntax.span, hint)
        else:
            annotation = kind.buffer(context, name) if isinstance(kind, ArrayKind) else kind
        var = self._array(syntax, annotation) if isinstance(annotation, Buffer) else self._scalar(syntax, annotation)
        if syntax.default is not None and RESULTS not in self.variant:
            yield self._default(syntax.default, var, is_typed=syntax.annotation is not None)
        return var

    def _array(self, syntax: tree.Parameter, buffer: Buffer) -> Var:
        kind, var = self.variant.get(syntax.name), Var(f"{syntax.name}_handle", HANDLE, span=syntax.span)
        if isinstance(kind, ArrayKind) and not buffer.strides:
            buffer = kind.laid_out(self.context, buffer)
        self.context.buffers[var] = buffer
        self.context.bind(syntax.name, buffer)
        return var

    def _scalar(self, syntax: tree.Parameter, annotation: Any) -> Var:
        context, name = self.context, syntax.name
        dtype = placed(syntax.annotation or syntax, as_dtype, annotation)
        if dtype is VOID:
            raise ScriptError(f"`{name}` cannot have the type void", syntax.span)
        size = context.parameters.get(name, context.sizes.get(name))
        if size is not None and size.dtype is not dtype:
            hint = "make it the first parameter"
            raise ScriptError(f"an earlier shape takes `{name}` for {size.dtype}", syntax.span, hint)
        var = size if size is not None else Var(name, dtype, getattr(annotation, "is_size", False), span=syntax.span)
        context.bind(name, var)
        context.buffers[var] = None
        if isinstance(kind := self.variant.get(name), ArrayKind):
            context.matches[var] = kind
        return var

    def _default(self, syntax: tree.Syntax, var: Var, *, is_typed: bool) -> Task[None]:
        """Under @T.jit the call supplies the default, so the IR holds it only where it can."""
        with self.context.scope(self.context.outside):
            value = yield evaluate(self.context, syntax)
        if isinstance(getattr(value, "value", value), int | float | str) and var.dtype.kind != "handle":
            if is_typed:
                self.defaults[var] = placed(syntax, bound_value, value, var.dtype)
        elif not self.context.is_jit:
            hint = "under @T.jit, a parameter with no annotation may default to None"
            raise ScriptError("a default is a number or a string, for a parameter that takes one", syntax.span, hint)

    def _make_assignable(self, syntax: tree.Parameter, var: Var) -> None:
        """A scalar parameter that is assigned is copied to a mutable local of the same name."""
        context = self.context
        if context.buffers.get(var) is None:
            context.sites[var] = syntax
            if syntax in context.reassigned:
                dtype = context.lessons.get(("type", syntax), var.dtype)
                copy = context.new_var(syntax.name, dtype, syntax.span, mutable=True)
                context.sites[copy] = syntax
                context.emit(Local(build.cast(var, dtype), copy, span=syntax.span))

    def _add_outputs(self) -> None:
        dtypes = self.variant.get(RESULTS)
        for dtype in dtypes if isinstance(dtypes, tuple) else ():
            self.variables.append(var := Var("result_handle", HANDLE))
            self.context.buffers[var] = output = build.new_buffer("result", [1], dtype, scope="local")
            self.context.outputs.append(output)


def _unquoted(annotation: tree.Syntax) -> tree.Syntax:
    """As in Python, `x: "T.int32"` means what it quotes. A string with no dot is the name of a dtype."""
    span = annotation.span
    if isinstance(annotation, tree.Literal) and annotation.value == span.text[1:-1] and "." in span.text:
        return parse_fragment(Span(span.source, span.start + 1, span.text[1:-1]))
    return annotation


def _own_copy(buffer: Buffer) -> Buffer:
    """A type that a name holds may annotate several parameters, each with memory of its own."""
    layout = bound_by(Param(Var("", HANDLE), buffer))
    own = {var: Var("", var.dtype) for var in layout if var is buffer.data or not var.name}
    return rewrite(buffer, own.get).replace(name="")
