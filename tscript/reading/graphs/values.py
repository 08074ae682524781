"""The values of Relax: constants, shapes, tuples, and calls of kernels, functions and operators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.core.trampoline import run
from tscript.dialects import TIRX
from tscript.nodes import MAX_NESTING, Array, Expr, Node, Var, build, to_map, to_node
from tscript.nodes import graphs as g
from tscript.nodes.build import describe
from tscript.nodes.tensors import TensorData
from tscript.reading.context import Context
from tscript.reading.graphs.operands import GraphContext, Operand
from tscript.reading.graphs.types import as_scalar, as_sizes, as_type, is_type
from tscript.reading.specials import Form, Special, form
from tscript.reading.values import Meta, as_dict, as_dtype, as_instance, as_int, as_list, as_text, flattened

_NATIVE_KEYWORDS = {spelled: native for native, spelled in TIRX.relax_names.items()}
# These are steps of TVM's builder, which a call of an operator cannot stand for.
_BUILDER_STEPS = frozenset({"emit", "emit_te", "emit_match_cast", "emit_var_binding", "macro", "rewriter", "arg"})


def _native(keywords: dict[str, Any]) -> dict[str, Any]:
    native = {_NATIVE_KEYWORDS.get(key, key): value for key, value in keywords.items()}
    if len(native) < len(keywords):
        raise ScriptError("a keyword is given in both of its spellings")
    return native


def _scalar_variable(context: Context, value: Any) -> g.GraphVar | None:
    return context.scalars.get(value) if isinstance(context, GraphContext) and isinstance(value, Var) else None


def as_value(context: Context, value: Any, depth: int = 0) -> g.Value:
    if isinstance(value, Operand):
        return value.node
    if isinstance(value, tuple | list) and depth < MAX_NESTING:
        return g.TupleValue(tuple(as_value(context, field, depth + 1) for field in value))
    if isinstance(value, str):
        return g.StringValue(value)
    if isinstance(value, Expr | int | float):
        return _scalar_variable(context, value) or g.ScalarValue(as_scalar(context, value))
    raise ScriptError(f"expected a Relax value, found {describe(value)}")


def as_argument(context: Context, value: Any, depth: int = 0) -> Node:
    """An argument of an operator. Only the operator knows which are values, so each stays as it was written."""
    if depth > MAX_NESTING:
        raise ScriptError(f"an argument is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, Operand):
        return value.node
    if isinstance(value, Meta):
        return as_argument(context, value.value, depth + 1)
    if is_type(value):
        return as_type(context, value)
    if isinstance(value, tuple | list):
        items = tuple(as_argument(context, item, depth + 1) for item in value)
        return g.TupleValue(items) if isinstance(value, tuple) else Array(items)
    if isinstance(value, dict):
        return to_map({key: as_argument(context, item, depth + 1) for key, item in value.items()})
    if isinstance(value, Special) and hasattr(value, "params"):
        return _index_map(context, value, value.params)
    return _scalar_variable(context, value) or to_node(value)


def _index_map(context: Context, function: Special, names: list[str]) -> g.IndexMap:
    variables = tuple(Var(name, INT64) for name in names)
    indices = as_list(run(function.call(context, list(variables), {})))
    return g.IndexMap(variables, tuple(map(build.literal, indices)))


class Operator(Special):
    """Any other dotted name under `R`. tscript has no library of operators, so it takes each on trust."""

    def __init__(self, path: str) -> None:
        self.path = self.description = path

    def attribute(self, context: Context, name: str) -> Operator:
        return Operator(f"{self.path}.{name}")

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Operand:
        if self.path.removeprefix("R.") in _BUILDER_STEPS:
            raise ScriptError(f"{self.path} needs TVM's builder")
        span, native = context.span, _native(keywords)
        operands = tuple(as_argument(context, arg) for arg in args)
        attributes = to_map({key: as_argument(context, value) for key, value in native.items()})
        return Operand(g.OpCall(self.path, operands, attributes, tuple(native), span=span))


@form("R.__call__")
def call_function(context: Context, callee: Operand, *args: Any) -> Operand:
    operands = tuple(as_value(context, arg) for arg in args)
    return Operand(g.FunctionCall(callee.node, operands, span=context.span), callee.depth + 1)


def _kernel_call(context: Context, gvar: Any, args: Any, out_sinfo: Any, tir_vars: Any = None) -> g.KernelCall:
    kernel = as_instance(as_value(context, gvar), g.GlobalRef, "a function of the module, as in `cls.name`")
    outputs = [as_type(context, output) for output in as_list(out_sinfo)]
    result = outputs[0] if len(outputs) == 1 else g.TupleType(tuple(outputs))
    sizes: g.Value | None = None
    if tir_vars is not None:
        sizes = tir_vars.node if isinstance(tir_vars, Operand) else g.ShapeValue(as_sizes(context, tir_vars))
    return g.KernelCall(kernel, _fields(context, as_value(context, args)), result, sizes, span=context.span)


def _fields(context: Context, args: g.Value) -> tuple[g.Value, ...]:
    """The arguments of a kernel are a tuple, a variable that holds one, or a lone tensor."""
    if isinstance(args, g.TupleValue):
        return tuple(as_instance(field, g.Value, "a Relax value") for field in args.fields)
    known = context.types.get(args) if isinstance(context, GraphContext) and isinstance(args, g.GraphVar) else None
    if isinstance(known, g.TupleType):
        return tuple(g.TupleItem(args, index) for index in range(len(known.fields)))
    return (args,)


def _inplace_call(
    context: Context, gvar: Any, args: Any, inplace_indices: Any, out_sinfo: Any, tir_vars: Any = None
) -> g.KernelCall:
    indices = tuple(as_int(index, "an index of `inplace_indices`") for index in as_list(inplace_indices))
    if not indices:
        raise ScriptError("`inplace_indices` needs an index for each output")
    return _kernel_call(context, gvar, args, out_sinfo, tir_vars).replace(inplace=indices)


@form("R.call_tir")
def call_tir(context: Context, /, *args: Any, **keywords: Any) -> Operand:
    return Operand(Form("R.call_tir", _kernel_call).call(context, list(args), _native(keywords)))


@form("R.call_tir_inplace")
def call_tir_inplace(context: Context, /, *args: Any, **keywords: Any) -> Operand:
    return Operand(Form("R.call_tir_inplace", _inplace_call).call(context, list(args), _native(keywords)))


@form("R.match_cast")
def match_cast(context: Context, value: Any, struct_info: Any = None, *, ty: Any = None) -> g.MatchCast:
    return g.MatchCast(as_value(context, value), as_type(context, ty or struct_info), None, span=context.span)


@form("R.const")
def constant(context: Context, value: Any, dtype: Any = None) -> Operand:
    shape, elements = flattened(value)
    if strange := [element for element in elements if not isinstance(element, int | float)]:
        raise ScriptError(f"a constant holds numbers, not {describe(strange[0])}")
    if dtype is None:
        kinds = set(map(type, elements))
        dtype = "bool" if kinds == {bool} else "int32" if kinds and float not in kinds else "float32"
    try:
        data = TensorData.of_numbers(as_dtype(dtype), tuple(shape), elements)
    except ValueError as error:
        raise ScriptError(str(error)) from None
    return Operand(g.Constant(data, inline=True, span=context.span))


@form("R.shape")
def shape(context: Context, value: Any) -> Operand:
    return Operand(g.ShapeValue(as_sizes(context, value), span=context.span))


@form("R.prim_value")
def prim_value(context: Context, value: Any) -> Operand:
    if isinstance(value, str):
        raise ScriptError("R.prim_value takes a number, not a string")
    if isinstance(value, float) and not context.dialect.scalars_are_sizes:  # classic TVM makes this one a float32
        value = build.literal(value)
    return Operand(g.ScalarValue(as_scalar(context, value), span=context.span))


@form("R.str")
def string(context: Context, value: Any) -> Operand:
    return Operand(g.StringValue(as_text(value, "the value of R.str")))


@form("R.dtype")
def dtype_value(context: Context, value: Any) -> Operand:
    return Operand(g.DTypeValue(as_text(value, "the value of R.dtype")))


@form("R.ExternFunc")
def extern(context: Context, global_symbol: Any) -> Operand:
    return Operand(g.ExternRef(as_text(global_symbol, "a symbol")))


@form("R.tuple")
def tuple_value(context: Context, *fields: Any) -> Operand:
    return Operand(as_value(context, fields))


@form("R.TupleGetItem")
def tuple_item(context: Context, tuple_value: Any, index: Any) -> Operand:
    return Operand(as_value(context, tuple_value)).subscript(context, index)


@form("R.func_attr")
def attributes(context: Context, attrs: Any) -> None:
    for key, value in as_dict(attrs, "the attributes").items():
        if context.dialect.translate_key(as_text(key, "a key")) in context.attrs:
            raise ScriptError(f"the attribute {key!r} is set twice")
        context.attrs[context.dialect.translate_key(key)] = as_argument(context, value)


@dataclass
class Outputs:
    """`R.output(...)`."""

    variables: tuple[g.GraphVar, ...]
    description = "R.output"


@form("R.output")
def output(context: Context, *variables: Any) -> Outputs:
    return Outputs(tuple(as_instance(as_value(context, var), g.GraphVar, "a variable") for var in variables))


@form("R.dataflow")
def dataflow(context: Context) -> g.Dataflow:
    return g.Dataflow((), ())
