"""Functions and modules."""

from __future__ import annotations

from tscript import nodes as n
from tscript.core.dtypes import HANDLE, STRING, VOID, DType
from tscript.testing.generation import buffers, simple, values
from tscript.testing.generation.context import Context, Place
from tscript.testing.generation.graphs import graph_function
from tscript.testing.generation.statements import body

_FUNCTION_NAMES = ("main", "x", "A", "min", "int", "print", "é", "_private", "x_1")
_RELAX_TEXT = '@R.function\ndef relax(x: R.Tensor((4,), dtype="float32")):\n    return x.unknown'


def _passed_type(context: Context) -> DType:
    if not context.buildable:
        return values.value_type(context)
    return context.choices.pick((*values.NUMBERS, STRING))


def parameter(context: Context) -> n.Param:
    if context.choices.below(5) < 2:
        return n.Param(context.define(n.Var(values.name(context), _passed_type(context))), None)
    handle = n.Var(values.name(context), HANDLE)
    buffer = context.declare(buffers.buffer(context, is_matched=True))
    return n.Param(context.define(handle) if context.rarely(10) else handle, buffer)


def _with_defaults(context: Context, params: tuple[n.Param, ...]) -> tuple[n.Param, ...]:
    """Only a number or a string has one, and only if those after it have."""
    result = list(params)
    for position, param in reversed(list(enumerate(params))):
        if param.var.dtype not in (*values.NUMBERS, STRING) or not context.choices.one_in(3):
            break
        dtype = param.var.dtype
        default = n.StringImm(values.text(context)) if dtype is STRING else values.constant(context, dtype)
        result[position] = param.replace(default=default)
    return tuple(result)


def function(context: Context, name: str = "main", callees: tuple[n.PrimFunc, ...] = ()) -> n.PrimFunc:
    choices = context.choices
    context.place = Place(result=choices.maybe(lambda: _passed_type(context), 2) or VOID, callees=callees)
    params, result = choices.several(lambda: parameter(context), 4), context.place.result
    params = _with_defaults(context, params)
    inner = body(context) + (() if result is VOID else simple.leave(context))
    symbol = choices.pick((name, name, name, None, f"{name}_symbol"))
    return n.PrimFunc(name, params, inner, result, symbol, values.few_attributes(context))


def module(context: Context) -> n.IRModule:
    """Each function may call those before it. A buildable module has a public one."""
    functions: list[n.PrimFunc] = []

    def add() -> None:
        unused = [name for name in _FUNCTION_NAMES if all(name != other.name for other in functions)]
        functions.append(function(context, context.choices.pick(unused), tuple(functions)))

    context.choices.several(add, 2)
    if context.buildable:
        add()
        functions[-1] = functions[-1].replace(symbol=functions[-1].name)
    foreign = [n.ForeignFunc("relax", _RELAX_TEXT)] if context.rarely() else []
    names = [each.name for each in functions]
    graphs = [graph_function(context, "forward", names)] if context.rarely(3) else []
    return n.IRModule((*functions, *foreign, *graphs), values.few_attributes(context))
