"""The few of Python's builtins that a script may call. Those that make sense on run-time values give IR."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL, FLOAT32, INT32, STRING, DType
from tscript.nodes import Buffer, Expr, FloatImm, IntImm, StringImm, build
from tscript.reading import host, narrowing
from tscript.reading.context import Context
from tscript.reading.forms import loops
from tscript.reading.specials import Form, Special
from tscript.reading.values import Slices, as_bool, as_text

BUILTINS: dict[str, Special] = {}


def _builtin(name: str, function: Callable[..., Any]) -> None:
    BUILTINS[name] = Form(f".{name}", function, name)


def format_value(context: Context, value: Any, format_spec: Any = "", conversion: str = "") -> str | Expr:
    spec = as_text(format_spec, "a format")
    if not isinstance(value, Expr | Slices | Buffer):
        return host.formatted(context, value, conversion, spec)
    expr = build.literal(value)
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
    pieces = [piece for value in values for piece in (sep, format_value(context, value))][1:]
    return build.call(ops.PRINT, build.join(map(build.literal, [*pieces, end])), span=context.span)


def _len(context: Context, value: Any, /) -> Any:
    if isinstance(value, Buffer) and value.shape:
        return value.shape[0]
    if isinstance(value, Expr):
        return build.call(ops.STRING_LENGTH, value, span=context.span)
    return host.attempt(len, getattr(value, "as_range", value))


def _extreme(op: ops.Op, plain: Callable[..., Any], context: Context, first: Any, /, *rest: Any) -> Any:
    values = [first, *rest] if rest else host.items(context, first)
    if any(isinstance(value, Expr) for value in values):
        return reduce(partial(build.apply, op, span=context.span), values)
    return host.attempt(plain, values)


def _sum(context: Context, values: Any, /, start: Any = 0) -> Any:
    def add(a: Any, b: Any) -> Any:
        return build.infix("+", a, b) if isinstance(a, Expr) or isinstance(b, Expr) else host.binary(context, "+", a, b)

    return reduce(add, host.items(context, values), start)


def _quantified(combine: Callable[..., Expr], plain: Callable[..., bool], context: Context, values: Any, /) -> Any:
    items = host.items(context, values)
    if any(isinstance(item, Expr) for item in items):
        return combine(as_bool(item if isinstance(item, Expr) else bool(item)) for item in items)
    return plain(items)


def _numeric(op: ops.Op, plain: Callable[..., Any], context: Context, value: Any, /, *rest: Any) -> Any:
    if isinstance(value, Expr):
        return build.apply(op, value, *rest, span=context.span)
    context.spend(sum(abs(digits) for digits in rest if isinstance(digits, int)) * 100)
    return host.attempt(plain, value, *rest)


def _conversion(dtype: DType, plain: Callable[..., Any], context: Context, value: Any, /) -> Any:
    if isinstance(value, IntImm | FloatImm):
        value = value.value
    if not isinstance(value, Expr):
        return host.attempt(plain, value)
    already = value.dtype.is_integer if dtype.is_integer else value.dtype.kind == dtype.kind
    return value if already else build.cast(value, dtype.like(value.dtype))


def _over_sequences(plain: Callable[..., Any], context: Context, *sequences: Any, **options: Any) -> Any:
    lists = [value if isinstance(value, int) else host.items(context, value) for value in sequences]
    result = host.attempt(plain, *lists, **options)
    return result if isinstance(result, tuple | list) else host.attempt(list, result)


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
