"""The few of Python's builtins that a script may call. Those that make sense on run-time values give IR."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tscript import ops
from tscript.core.diagnostics import Mark, ScriptError
from tscript.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, STRING, UINT64, DType
from tscript.nodes import Buffer, Evaluate, Expr, FloatImm, IntImm, LetExpr, Shuffle, StringImm, Var, build
from tscript.reading import arrays, host, iteration, narrowing
from tscript.reading.context import Context
from tscript.reading.forms import loops, numpy
from tscript.reading.numbers import extreme, infix, unless_list, widened
from tscript.reading.reductions import REDUCTIONS
from tscript.reading.routines import routine
from tscript.reading.specials import Form, Special
from tscript.reading.values import GrowingList, Slices, as_bool, as_text, as_written
from tscript.reading.views import settled

BUILTINS: dict[str, Special] = {}
_OVER_ARRAYS: dict[object, Any] = {
    enumerate: iteration.enumerated,
    zip: iteration.zipped,
    reversed: iteration.backwards,
}


def _builtin(name: str, function: Callable[..., Any]) -> None:
    BUILTINS[name] = Form(f".{name}", function, name)


def format_value(context: Context, value: Any, format_spec: Any = "", conversion: str = "") -> str | Expr:
    spec = as_text(format_spec, "a format")
    if not isinstance(value, Expr | Slices | Buffer | arrays.Elementwise):
        return host.formatted(context, value, conversion, spec)
    expr = build.literal(value)
    if expr.dtype.is_vector and not expr.dtype.scalable:
        context.spend(expr.dtype.lanes)
        whole = Var("vector", expr.dtype)
        lanes = [format_value(context, Shuffle((whole,), (lane,)), spec) for lane in range(expr.dtype.lanes)]
        pieces = [piece for lane in lanes for piece in (", ", lane)][1:]
        return LetExpr(expr, whole, build.join(map(build.literal, ["[", *pieces, "]"])))
    if expr.dtype.is_vector or not (expr.dtype.is_number or expr.dtype.is_tagged):
        raise ScriptError(f"a value of type {expr.dtype} cannot be formatted")
    if conversion in ("r", "a") and not expr.dtype.is_number:
        raise ScriptError(f"a value of type {expr.dtype} cannot be formatted with !{conversion}", hint="write `!s`")
    for dtype in expr.dtype.members or (expr.dtype,):
        sample = {"bool": True, "float": 0.0, "string": "", "void": None}.get(dtype.kind, 0)
        host.formatted(context, sample, conversion, spec)
    if (conversion or not spec) and expr.dtype is not STRING:
        expr = build.call(ops.FORMAT, expr, StringImm(""), span=context.span)
    return build.call(ops.FORMAT, expr, StringImm(spec), span=context.span) if spec else expr


def _print(context: Context, *values: Any, sep: Any = " ", end: Any = "\n", flush: Any = True) -> Expr:
    """`flush` changes nothing, since the text is always flushed."""
    pieces: list[Any] = []
    for position, value in enumerate(values):
        pieces += [sep] * bool(position)
        if arrays.is_array(context, value):
            array = arrays.printing(context, value, lambda element: build.literal(format_value(context, element)))
            context.prepare(*([Evaluate(_printed(context, pieces), span=context.span)] if pieces else []), *array)
            pieces = []
        else:
            pieces.append(format_value(context, value))
    return _printed(context, [*pieces, end])


def _printed(context: Context, pieces: list[Any]) -> Expr:
    return build.call(ops.PRINT, build.join(map(build.literal, pieces)), span=context.span)


def _len(context: Context, value: Any, /) -> Any:
    if isinstance(value, GrowingList):
        return settled(context, value.count, "length")
    if isinstance(value, Slices):
        value = arrays.as_buffer(context, value)
    if isinstance(value, Buffer | arrays.Elementwise) and value.shape:
        return value.shape[0]
    if isinstance(value, Special) and hasattr(value, "group"):  # a swapped buffer
        return value.attribute(context, "shape")[0]
    if isinstance(value, Expr):
        return build.call(ops.STRING_LENGTH, value, span=context.span)
    return host.attempt(len, getattr(value, "as_range", value))


def _is_row(value: Any) -> bool:
    """Whether it is an array whose items are numbers. Python's own reductions go over only the first axis."""
    if isinstance(value, Slices):
        return sum(isinstance(index, slice) for index in value.indices) == 1
    return isinstance(value, Buffer | arrays.Elementwise) and len(value.shape) == 1


def _extreme(op: ops.Op, plain: Callable[..., Any], context: Context, first: Any, /, *rest: Any) -> Any:
    if not rest and _is_row(first):
        is_pythons = context.is_generic and arrays.elementwise(context, first).dtype.kind == "float"
        return routine(f"python_{op.name}", context, first) if is_pythons else REDUCTIONS[op.name](context, first)
    values = [first, *rest] if rest else host.items(context, first)
    if any(isinstance(value, Expr) for value in values):
        return reduce(partial(extreme, context, op), widened(context, values))
    return host.attempt(plain, values)


def _sum(context: Context, values: Any, /, start: Any = 0) -> Any:
    def add(a: Any, b: Any) -> Any:
        is_run_time = isinstance(a, Expr) or isinstance(b, Expr)
        return build.infix("+", *widened(context, (a, b), "+")) if is_run_time else host.binary(context, "+", a, b)

    if _is_row(values):
        return add(start, REDUCTIONS["sum"](context, values))
    return reduce(add, host.items(context, values), start)


def _quantified(combine: Callable[..., Expr], plain: Callable[..., bool], context: Context, values: Any, /) -> Any:
    if _is_row(values):
        return REDUCTIONS[plain.__name__](context, values)
    items = host.items(context, values)
    if any(isinstance(item, Expr) for item in items):
        return combine(as_bool(item if isinstance(item, Expr) else bool(item)) for item in items)
    return plain(items)


def _numeric(op: ops.Op, plain: Callable[..., Any], context: Context, value: Any, /, *rest: Any) -> Any:
    if op is ops.ABS and arrays.is_array(context, value):
        return arrays.mapped(context, partial(_numeric, op, plain, context), [value])
    if op is ops.ROUND and isinstance(value, Expr) and len(rest) == 1:
        return numpy.rounded(context, value, *rest)
    if isinstance(value, Expr):
        result = build.apply(op, *widened(context, [value], op.name), *rest, span=context.span)
        return build.cast(result, INT64) if op is ops.ROUND and context.is_generic else result
    context.spend(sum(abs(digits) for digits in rest if isinstance(digits, int)) * 100)
    return host.attempt(plain, value, *rest)


def _conversion(dtype: DType, plain: Callable[..., Any], context: Context, value: Any, /) -> Any:
    if isinstance(value, IntImm | FloatImm):
        value = value.value
    elif dtype is BOOL:
        value = unless_list(value)
    if not isinstance(value, Expr):
        return host.attempt(plain, value)
    already = value.dtype.is_integer if dtype.is_integer else value.dtype.kind == dtype.kind
    if context.is_generic and dtype is not BOOL:
        wide = UINT64 if value.dtype is UINT64 and dtype.is_integer else INT64 if dtype.is_integer else FLOAT64
        return build.cast(value, wide.like(value.dtype))
    if already:
        return value
    converted = build.cast(value, dtype.like(value.dtype))
    is_exact = value.dtype.kind == "bool" or (value.dtype.is_integer and value.dtype.bits < 32)
    return as_written(context, converted, Mark.CAST if is_exact else Mark.INT if dtype is INT32 else Mark.FLOAT)


def _over_sequences(plain: Callable[..., Any], context: Context, *sequences: Any, **options: Any) -> Any:
    if plain in _OVER_ARRAYS and any(map(iteration.is_run_time_sequence, sequences)):
        return Form(plain.__name__, _OVER_ARRAYS[plain], plain.__name__).call(context, list(sequences), options)
    lists = [value if isinstance(value, int) else host.items(context, value) for value in sequences]
    result = host.attempt(plain, *lists, **options)
    return result if isinstance(result, tuple | list) else host.attempt(list, result)


def _divmod(context: Context, a: Any, b: Any, /) -> Any:
    if not any(isinstance(each, Expr) for each in (a, b)):
        return host.attempt(divmod, a, b)
    operands = [settled(context, each, "operand") for each in (a, b)]
    return tuple(infix(context, symbol, operands[0], operands[1], context.span) for symbol in ("//", "%"))


_builtin("divmod", _divmod)
_builtin("range", loops.python_range)
_builtin("len", _len)
_builtin("isinstance", narrowing.is_instance)
_builtin("print", _print)
_builtin("sum", _sum)
_builtin("str", lambda context, value, /: format_value(context, value))
_builtin("format", lambda context, value, spec="", /: format_value(context, value, spec))
_builtin("dict", lambda context, *pairs, **entries: host.attempt(dict, *pairs, **entries))
_builtin("min", partial(_extreme, ops.MIN, min))
_builtin("max", partial(_extreme, ops.MAX, max))
_builtin("all", partial(_quantified, build.all_of, all))
_builtin("any", partial(_quantified, build.any_of, any))
_builtin("abs", partial(_numeric, ops.ABS, abs))
_builtin("round", partial(_numeric, ops.ROUND, round))
_builtin("int", partial(_conversion, INT32, int))
_builtin("float", partial(_conversion, FLOAT32, float))
_builtin("bool", partial(_conversion, BOOL, bool))
for _plain in (list, tuple, sorted, reversed, enumerate, zip):
    _builtin(_plain.__name__, partial(_over_sequences, _plain))
