"""Forms that are statements."""

from __future__ import annotations

import re
from typing import Any

from tscript import ops
from tscript.analysis.effects import MAKE_TUPLE
from tscript.core.diagnostics import ScriptError, counted
from tscript.core.dtypes import HANDLE, INT32, VOID, DType
from tscript.nodes import (
    Assert,
    Break,
    Buffer,
    Continue,
    Evaluate,
    Expr,
    LaunchThread,
    Let,
    Return,
    StringImm,
    Var,
    build,
)
from tscript.nodes.build import describe
from tscript.reading import arrays
from tscript.reading.context import Context, christen
from tscript.reading.forms.operators import bound_value
from tscript.reading.numbers import typed
from tscript.reading.specials import form
from tscript.reading.values import as_condition, as_dtype, as_index, as_instance, as_int, as_list, as_text
from tscript.reading.views import settled

_AXIS_NAME = re.compile(r"(blockIdx|threadIdx|vthread)_([xyz])(?:_\d+)?")


@form("evaluate")
def evaluate(context: Context, value: Any) -> None:
    """Evaluates an expression for its effects. `T.evaluate(0)` is the empty statement."""
    if value is not None and not (type(value) is int and value == 0):
        context.emit(Evaluate(build.literal(value), span=context.span))


@form("ret", "Return")
def ret(context: Context, value: Any = None, dtype: Any = None) -> None:
    """Ends the function, with a result, several, or none."""
    if context.result_fields is not None and not (
        isinstance(value, tuple) and len(value) == len(context.result_fields)
    ):
        raise ScriptError(f"this function is annotated to return {counted(len(context.result_fields), 'value')}")
    if isinstance(value, tuple):
        _return_several(context, value)
        return
    if isinstance(value, list):
        raise ScriptError("a function cannot return a list", hint="return a tuple, as in `return a, b`")
    expr = None if value is None else _returned(context, value, context.result or VOID)
    context.returned.append(VOID if expr is None else expr.dtype)
    if context.result is VOID and expr is not None and expr.dtype is not VOID:
        hint = "annotate it with the type of its result, or leave the annotation out"
        raise ScriptError(f"this returns {describe(expr)}, but the function is annotated `-> None`", hint=hint)
    context.emit(Return(expr, span=context.span))


def _returned(context: Context, value: Any, wanted: DType) -> Expr:
    """Only memory that the function allocated can be handed over, so a view or a computed array is copied."""
    if not arrays.is_array(context, value):
        return build.literal_for(typed(context, value), wanted)
    is_view = isinstance(value, Buffer) and value in context.layouts and value.data in context.roots
    is_given = isinstance(value, Buffer) and context.is_generic and value in context.buffers.values()
    if is_view or is_given or not isinstance(value, Buffer):
        value = arrays.copy(context, value)
    return build.call(ops.TENSOR, christen(value, "result"), span=context.span)


def _return_several(context: Context, values: tuple[Any, ...]) -> None:
    span, fields = context.span, context.result_fields
    if any(arrays.is_array(context, value) for value in values):  # a call among them may change what is copied
        values = tuple(settled(context, value, "result") for value in values)
    items = [_returned(context, value, VOID) for value in values]
    if fields is not None:
        pairs = zip(values, items, fields, strict=True)
        items = [build.coerce(value, dtype) if dtype.is_number else item for value, item, dtype in pairs]
    if any(item.dtype is VOID or item.dtype.is_vector for item in items):
        raise ScriptError("a returned tuple holds numbers, strings and arrays")
    context.returned.append(tuple(item.dtype for item in items))
    if context.outputs:
        stores = (build.store(out, [0], item, span=span) for out, item in zip(context.outputs, items, strict=True))
        context.emit(*stores, Return(span=span))
    else:
        packed = build.call(ops.CALL_PACKED, StringImm(MAKE_TUPLE), *items, dtype=HANDLE, span=span)
        context.emit(Return(packed, span=span))


@form("break_loop", "Break")
def break_loop(context: Context) -> None:
    """`break`."""
    context.emit(Break(span=context.span))


@form("continue_loop", "Continue")
def continue_loop(context: Context) -> None:
    """`continue`."""
    context.emit(Continue(span=context.span))


@form("Assert")
def assertion(context: Context, condition: Any, message: Any = None, error_kind: Any = None) -> None:
    """Fails unless the condition holds. The message is a string, or the name of an exception and a list of parts."""
    if isinstance(message, tuple) and len(message) == 2:
        error_kind, message = message
    kind = None if error_kind is None else as_text(error_kind, "the kind of an error")
    if kind is not None and not re.fullmatch(r"[A-Za-z_][\w.]*", kind, re.ASCII):
        raise ScriptError(f"{kind!r} is not the name of an exception")
    parts = tuple(map(build.literal, as_list(message)))
    if (kind is None and len(parts) > 1) or any(part.dtype.is_vector for part in parts):
        raise ScriptError(f"the message of an assert must be a string, not {describe(message)}")
    context.emit(Assert(as_condition(condition), parts, kind, span=context.span))


@form("static_assert")
def static_assert(context: Context, condition: Any, message: Any = "") -> None:
    """Refuses the script unless a condition that is known while reading holds."""
    if not as_int(condition, "the condition of T.static_assert"):
        raise ScriptError(f"T.static_assert fails: {as_text(message, 'the message')}".removesuffix(": "))


@form("LetStmt")
def let_statement(context: Context, value: Any, type_annotation: Any = None, *, var: Any = None) -> Var:
    """Binds a value to an immutable variable."""
    if var is None:
        dtype = build.literal(value).dtype if type_annotation is None else as_dtype(type_annotation)
        var = Var("", dtype, span=context.span)
    bound = as_instance(var, Var, "a variable")
    context.emit(Let(bound_value(value, bound.dtype), bound, span=context.span))
    return bound


form("bind", "Bind")(let_statement)


@form("env_thread")
def env_thread(context: Context, thread_tag: Any, dtype: Any = INT32) -> Var:
    """A thread variable that several launches share."""
    var = Var("", as_dtype(dtype), span=context.span)
    context.threads[var] = as_text(thread_tag, "the name of a thread")
    return var


@form("launch_thread")
def launch_thread(context: Context, thread: Any, extent: Any) -> Var:
    """Runs the rest of the body once for each of `extent` threads."""
    count = as_index(extent, "the number of threads")
    var = env_thread(context, thread, count.dtype) if isinstance(thread, str) else thread
    # Classic TVM prints no axis for a variable that an attribute has mentioned before, but names it after the axis.
    if isinstance(var, Var) and (named := _AXIS_NAME.fullmatch(var.name)):
        context.threads.setdefault(var, f"{named[1]}.{named[2]}")
    if not isinstance(var, Var) or var not in context.threads:
        raise ScriptError("T.launch_thread takes the name of a thread, or a variable from T.env_thread")
    context.emit(LaunchThread(count, var, context.threads[var], span=context.span))
    return var
