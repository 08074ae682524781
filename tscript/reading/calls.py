"""A call of one function by another. The callee is specialised for its arguments where it needs to be."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tscript.core.diagnostics import ScriptError, counted
from tscript.core.dtypes import HANDLE, VOID, DType
from tscript.core.trampoline import Task
from tscript.nodes import Allocate, Buffer, DeclBuffer, Evaluate, Expr, FuncCall, Param, Var, build
from tscript.nodes.traversal import rename_calls
from tscript.reading import arrays, views
from tscript.reading.context import Context
from tscript.reading.inlining import inlined, returns_arrays
from tscript.reading.numbers import as_python_number
from tscript.reading.signatures import bound_arguments
from tscript.reading.values import ConstantArray, Meta, Slices, as_list
from tscript.reading.variants import RESULTS, ArrayKind, Constexpr, Role, Variant

if TYPE_CHECKING:
    from tscript.reading.functions import Function


def read_call(context: Context, function: Function, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
    span = context.span
    values = yield _bound(function, args, keywords)
    variant: Variant = {}
    for name, role in function.roles.items():
        if role is Role.CONSTEXPR or (role is Role.OPTIONAL and values[name] is None):
            variant[name] = _constexpr(name, values[name])
        elif role is Role.UNTYPED:
            values[name] = _as_it_comes(context, values[name])
            variant[name] = _type_of(context, name, values[name])
    params, result = yield _header(context, function, variant)
    passed = {name: value for name, value in values.items() if not isinstance(variant.get(name), Constexpr)}
    operands = [_operand(context, value, param) for value, param in zip(passed.values(), params, strict=True)]
    for name, operand, param in zip(passed, operands, params, strict=True):
        is_compact = not isinstance(operand, Buffer) or views.layout_of(context, operand) is views.Layout.COMPACT
        if not is_compact and param.buffer and not param.buffer.strides and param.buffer.shape:
            variant[name] = _type_of(context, name, operand)
    context.span = span
    if function.is_routine or (HANDLE in as_list(result) and (context.is_generic or function.is_generic)):
        func = yield (special := function.specialized(variant)).finished()
        if function.is_routine or returns_arrays(func):
            func = rename_calls(func, {key: _linked(context, each) for key, each in special.callees.items()})
            untyped = [name for name, role in function.roles.items() if role is Role.UNTYPED]
            context.span = span
            return inlined(context, func, operands, untyped, span if function.is_routine else None)
    if not isinstance(result, tuple):
        return FuncCall(_linked(context, function.specialized(variant)), tuple(operands), result, span=span)
    outputs = _outputs(context, function, result)
    callee = _linked(context, function.specialized(variant | {RESULTS: result}))
    context.prepare(Evaluate(FuncCall(callee, (*operands, *outputs), VOID, span=span), span=span))
    return tuple(output[0] for output in outputs)


def _bound(function: Function, args: list[Any], keywords: dict[str, Any]) -> Task[dict[str, Any]]:
    signature = yield function.signature()
    params = signature.parameters
    if "dtype" not in params:  # older scripts give every call one
        keywords.pop("dtype", None)
    if not keywords and len(args) != len(params) and all(each.default is each.empty for each in params.values()):
        raise ScriptError(f"`{function.name}` takes {counted(len(params), 'argument')}, not {len(args)}")
    return bound_arguments(signature, args, keywords, f"`{function.name}`")


def _header(context: Context, function: Function, variant: Variant) -> Task[Any]:
    span = context.span
    try:
        return (yield function.specialized(variant).header())
    except ScriptError as error:
        if variant and span and error.span:  # the fault may lie in the types that this call gives
            note = f"`{function.name}` is read for the call on line {span.line}"
            error.hint = error.hint or note
        raise


def _constexpr(name: str, value: Any) -> Constexpr:
    known = getattr(value, "value", value) if isinstance(value, Expr) else value
    if isinstance(known, Expr | Buffer | Slices) or any(isinstance(each, Expr) for each in _items(known)):
        raise ScriptError(f"`{name}` must be known while reading, and this is {build.describe(known)}")
    return Constexpr.of(known)


def _items(value: Any) -> Any:
    return value if isinstance(value, tuple | list) else ()


def _as_it_comes(context: Context, value: Any) -> Any:
    """The argument for a parameter that has no type."""
    value = value.value if isinstance(value, Meta) else value
    if isinstance(value, Buffer | Slices | arrays.Elementwise | ConstantArray):
        return arrays.as_buffer(context, value)
    return build.literal(as_python_number(value)) if isinstance(value, int | float | str) else value


def _type_of(context: Context, name: str, value: Any) -> DType | ArrayKind | Constexpr:
    if isinstance(value, Buffer):
        is_declared = value.strides and value not in context.layouts
        layout = views.Layout.STRIDED if is_declared else views.layout_of(context, value)
        return ArrayKind(value.dtype, len(value.shape), layout)
    if isinstance(value, tuple) and any(isinstance(item, Expr | Buffer | Slices) for item in value):
        raise ScriptError(f"`{name}` cannot take a tuple of run-time values", hint="pass its items one by one")
    return value.dtype if isinstance(value, Expr) else _constexpr(name, value)


def _operand(context: Context, value: Any, param: Param) -> Expr | Buffer:
    if param.buffer is not None and isinstance(value, Slices | list | tuple):
        typed = ConstantArray.of(value, param.buffer.dtype) if type(value) in (list, tuple) else value
        return arrays.as_buffer(context, typed)
    if not arrays.is_array(context, value):
        return build.literal_for(value, param.var.dtype)
    buffer = arrays.as_buffer(context, value)
    if param.buffer is None:
        views.needs_compact(context, buffer, f"the pointer `{param.name}`")
    return buffer


def _outputs(context: Context, function: Function, dtypes: tuple[DType, ...]) -> list[Buffer]:
    """Between functions, each item of a tuple comes back in a buffer of one element."""
    if not all(dtype.is_number for dtype in dtypes):
        message = f"`{function.name}` returns a tuple that holds more than numbers, which only its host can take"
        raise ScriptError(message, hint="pass it the buffers to fill")
    outputs = [build.new_buffer("result", [1], dtype, scope="local") for dtype in dtypes]
    for output in outputs:
        assert isinstance(output.data, Var)
        context.prepare(Allocate(output.shape, output.data, output.dtype, span=context.span), DeclBuffer(output))
    return outputs


def _linked(context: Context, callee: Function) -> str:
    """The name under which the caller knows a function, until a module gives it one of its own."""
    name = callee.name
    while context.callees.setdefault(name, callee) is not callee:
        name += "'"
    return name
