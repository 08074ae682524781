"""The functions of `math` and NumPy that a script may call on run-time values, and T.zeros."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from tscript.nodes import Buffer, Expr, IntImm, build
from tscript.reading import arrays, host, tables, views
from tscript.reading.context import Context
from tscript.reading.forms.loops import grid, python_range
from tscript.reading.integer_math import apply_math
from tscript.reading.iteration import items_of
from tscript.reading.numbers import typed, widened
from tscript.reading.reductions import REDUCTIONS
from tscript.reading.routines import routine
from tscript.reading.specials import Form, form
from tscript.reading.values import (
    ConstantArray,
    GrowingList,
    Slices,
    as_bool,
    as_dtype,
    as_index,
    as_int,
    as_list,
    flattened,
)

MATH: dict[str, Form] = {}
NUMPY: dict[str, Form] = {}

_REAL = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot copysign fmod nextafter fabs"
_INVERSE = "asin acos atan asinh acosh atanh atan2"
_TESTS = "isnan isinf isfinite"
_OF_INTEGERS = ("lcm", "isqrt")  # only for constants
_ROUTINES = "bincount count_nonzero cross cumprod cumsum diff eye flatnonzero linspace median outer roll trace unique"


def is_run_time(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(isinstance(item, Expr) for item in value)
    return isinstance(value, Expr | Buffer | Slices | arrays.Elementwise)


def _real(op: ops.Op, context: Context, *args: Any) -> Expr:
    operands = widened(context, args, to_float=True)
    if len(operands) == 1:
        return apply_math(context, op, operands[0])
    if not any(isinstance(each, float) or build.literal(each).dtype.kind == "float" for each in operands):
        operands = [build.coerce(each, FLOAT32) for each in operands]
    return build.apply(op, *operands, span=context.span)


def _plain(op: ops.Op, context: Context, *args: Any) -> Expr:
    return build.apply(op, *widened(context, args), span=context.span)


def _test(op: ops.Op, context: Context, value: Any, /) -> Expr:
    number = build.literal(value)
    return build.apply(op, number if number.dtype.kind == "float" else build.cast(number, FLOAT64), span=context.span)


def _to_integer(op: ops.Op, context: Context, value: Any, /) -> Expr:
    rounded = build.apply(op, value, span=context.span)
    return rounded if rounded.dtype.is_integer else build.cast(rounded, INT64.like(rounded.dtype))


def _scaled(factor: float, context: Context, value: Any, /) -> Expr:
    return _plain(ops.MUL, context, value, factor)


def _logarithm(context: Context, value: Any, base: Any = None, /) -> Expr:
    natural = _real(ops.OPS["log"], context, value)
    if base is None:
        return natural
    return natural / (_real(ops.OPS["log"], context, base) if is_run_time(base) else host.attempt(math.log, base))


def _only_constants(name: str, context: Context, *args: Any) -> Expr:
    raise ScriptError(f"`math.{name}` takes only numbers that are known while reading")


def _register(
    table: dict[str, Form], name: str, on_constants: Callable[..., Any], function: Callable[..., Any]
) -> None:
    def call(context: Context, /, *args: Any) -> Any:
        if not any(is_run_time(arg) or arrays.is_array(context, arg) for arg in args):
            return host.attempt(on_constants, *args)
        return arrays.mapped(context, partial(function, context), args) if table is NUMPY else function(context, *args)

    title = f"math.{name}" if table is MATH else f"np.{name}"
    table[name] = Form(title, call, title)


for _name in (*_REAL.split(), *_INVERSE.split(), *_TESTS.split(), "pow", "erf"):
    _function = partial(_test if _name in _TESTS.split() else _real, ops.OPS[_name])
    _register(MATH, _name, getattr(math, _name), _logarithm if _name == "log" else _function)
    if _name not in ("pow", "erf"):
        _register(NUMPY, f"arc{_name[1:]}" if _name in _INVERSE.split() else _name, getattr(math, _name), _function)
for _name in ("floor", "ceil", "trunc"):
    _register(MATH, _name, getattr(math, _name), partial(_to_integer, ops.OPS[_name]))
    _register(NUMPY, _name, lambda x, name=_name: type(x)(getattr(math, name)(x)), partial(_plain, ops.OPS[_name]))
for _name, _factor in (("radians", math.pi / 180), ("degrees", 180 / math.pi)):
    for _table in (MATH, NUMPY):
        _register(_table, _name, getattr(math, _name), partial(_scaled, _factor))
for _name in _OF_INTEGERS:
    _register(MATH, _name, getattr(math, _name), partial(_only_constants, _name))
_register(MATH, "gcd", math.gcd, partial(routine, "gcd"))


def _clip(context: Context, value: Any, least: Any, greatest: Any, /) -> Expr:
    return _plain(ops.MIN, context, _plain(ops.MAX, context, value, least), greatest)


def _where(context: Context, condition: Any, then: Any, orelse: Any, /) -> Expr:
    return build.apply(ops.IF_THEN_ELSE, as_bool(condition), *widened(context, (then, orelse)), span=context.span)


def rounded(context: Context, value: Any, digits: Any = 0, /) -> Expr:
    """To a number of decimal places, by scaling, as NumPy does it."""
    number, places = build.literal(value), as_int(digits, "the number of digits")
    if number.dtype.kind != "float" and places < 0:
        raise ScriptError("an integer cannot be rounded to tens", hint="convert it with `float`")
    if number.dtype.kind != "float" or not places:
        return build.apply(ops.ROUND, number, span=context.span)
    scale = build.const(host.attempt(math.pow, 10, abs(places)), number.dtype)
    whole = build.apply(ops.ROUND, number * scale if places > 0 else number / scale, span=context.span)
    return whole / scale if places > 0 else whole * scale


def _sign(context: Context, value: Any, /) -> Expr:
    number = build.literal(value)
    unless_positive = build.apply(ops.IF_THEN_ELSE, number < 0, build.const(-1, number.dtype), number)
    return build.apply(ops.IF_THEN_ELSE, number > 0, build.const(1, number.dtype), unless_positive)


for _name in ("abs", "absolute"):
    _register(NUMPY, _name, abs, partial(_plain, ops.ABS))
_register(NUMPY, "rint", lambda x: type(x)(round(x)), partial(_plain, ops.ROUND))
_register(NUMPY, "round", lambda x, digits=0: round(x, digits), rounded)
_register(NUMPY, "minimum", min, partial(_plain, ops.MIN))
_register(NUMPY, "maximum", max, partial(_plain, ops.MAX))
_register(NUMPY, "power", math.pow, lambda context, a, b, /: build.power(*widened(context, (a, b), "**")))
_register(NUMPY, "square", lambda x: x * x, lambda context, x, /: build.power(*widened(context, (x, 2), "**")))
_register(NUMPY, "clip", lambda x, least, greatest: min(max(x, least), greatest), _clip)
_register(NUMPY, "where", lambda condition, a, b: a if condition else b, _where)
_ELEMENTWISE_WHERE = NUMPY["where"].function
_register(NUMPY, "sign", lambda x: type(x)((x > 0) - (x < 0)), _sign)


def _dot(context: Context, a: Any, b: Any, /) -> Any:
    operands = [arrays.elementwise(context, each) for each in (a, b)]
    ranks = {len(each.shape) for each in operands}
    if not ranks <= {1, 2}:
        raise ScriptError("a product takes arrays of one or two dimensions", hint="write its loops")
    if ranks != {1}:
        return routine("dot", context, a, b)
    arrays.require_equal(context, operands[0].shape[0], operands[1].shape[0])
    products = arrays.mapped(context, partial(_plain, ops.MUL, context), operands)
    return build.cast(REDUCTIONS["sum"](context, products), products.dtype)


def _nonzero(context: Context, array: Any, /) -> tuple[Any, ...]:
    buffer = arrays.as_buffer(context, array)
    places, shape = routine("flatnonzero", context, buffer), buffer.shape
    if len(shape) == 1:
        return (places,)
    spans = [build.product(shape[axis + 1 :], INT64) for axis in range(len(shape))]
    return tuple(routine("indices_along", context, places, *pair) for pair in zip(spans, shape, strict=True))


def _of_a_vector(name: str, context: Context, array: Any, /, *args: Any) -> Any:
    buffer = arrays.as_buffer(context, array)
    if len(buffer.shape) != 1 or any(arrays.is_array(context, arg) for arg in args):
        raise ScriptError(f"np.{name} takes only one array, of one dimension", hint="call it in a loop")
    return routine(name, context, buffer, *args)


def _concatenate(context: Context, parts: Any, /) -> Any:
    if not isinstance(parts, tuple | list) or len(parts) < 2:
        raise ScriptError("np.concatenate takes a tuple of two or more arrays", hint="write `np.concatenate((a, b))`")
    return reduce(partial(routine, "concatenate", context), [arrays.as_buffer(context, part) for part in parts])


def _empty(context: Context, shape: Any, dtype: Any = None) -> Buffer:
    sizes = [as_index(typed(context, size), "the size of an array") for size in as_list(shape)]
    if any(isinstance(size, IntImm) and size.value < 0 for size in sizes):
        raise ScriptError("the size of an array cannot be negative")
    wide = [build.cast(size, INT32 if size.dtype is INT32 and not context.is_generic else INT64) for size in sizes]
    return arrays.allocated(context, wide, FLOAT64 if dtype is None else as_dtype(dtype))


def _full(context: Context, shape: Any, fill_value: Any, dtype: Any = None) -> Buffer:
    result = _empty(context, shape, _numpy_type([fill_value]) if dtype is None else dtype)
    arrays.assign(context, result, fill_value)
    return result


def _numpy_type(elements: list[Any]) -> DType:
    """The type that NumPy gives an array of these numbers."""
    generic = Context()
    generic.is_generic = True
    return tables.element_type(generic, elements, elements)


def _filled(value: int, context: Context, shape: Any, dtype: Any = None) -> Buffer:
    return _full(context, shape, value, FLOAT64 if dtype is None else dtype)


@form("zeros")
def zeros(context: Context, shape: Any, dtype: Any = FLOAT32) -> Buffer:
    """A temporary buffer that is filled with zeros."""
    return _full(context, shape, 0, dtype)


def _like(make: Callable[..., Buffer], context: Context, prototype: Any, /, *args: Any, dtype: Any = None) -> Buffer:
    model = arrays.elementwise(context, prototype)
    given = len(args) > (make is _full)
    return make(context, model.shape, *args) if given else make(context, model.shape, *args, dtype or model.dtype)


def _array(context: Context, values: Any, /, dtype: Any = None) -> Any:
    """Outside a generic function, an array of constants is a constant."""
    if arrays.is_array(context, values) or isinstance(values, Slices):
        return arrays.copy(context, values if dtype is None else astype(context, values, dtype))
    shape, elements = flattened(values)
    element = _numpy_type(elements) if dtype is None else as_dtype(dtype)
    if not context.is_generic and not is_run_time(elements):
        return ConstantArray.of(values, element)
    result = _empty(context, shape, element)
    context.prepare(*tables.stores(result, elements))
    return result


def _as_array(context: Context, values: Any, /) -> Any:
    is_shared = arrays.is_array(context, values) and not isinstance(values, GrowingList)
    return arrays.as_buffer(context, values) if is_shared else _array(context, values)


def _contiguous(context: Context, values: Any, /) -> Buffer:
    buffer = arrays.as_buffer(context, values)
    return buffer if views.is_compact(context, buffer) else arrays.copy(context, buffer)


def astype(context: Context, array: Any, dtype: Any) -> Any:
    source = arrays.elementwise(context, array)
    return arrays.Elementwise(source.shape, build.cast(source.value, as_dtype(dtype)))


def _arange(context: Context, start: Any, stop: Any = None, step: Any = 1, /, *, dtype: Any = INT64) -> Buffer:
    if any(build.literal(each).dtype.kind == "float" for each in (start, step, 0 if stop is None else stop)):
        raise ScriptError("np.arange takes integers", hint="write `start + step * np.arange(count)`")
    items = items_of(context, python_range(context, start, stop, step))
    result = _empty(context, items.count, dtype)
    context.prepare(arrays.loops(context, result.shape, lambda at: build.store(result, at, items.item(at[0]))))
    return result


_ON_ARRAYS: dict[str, Callable[..., Any]] = {
    **REDUCTIONS,
    **{name: partial(routine, name) for name in _ROUTINES.split()},
    **{name: partial(_of_a_vector, name) for name in ("sort", "argsort", "searchsorted")},
    "asarray": _as_array,
    "ascontiguousarray": _contiguous,
    "concatenate": _concatenate,
    "nonzero": _nonzero,
    "where": lambda context, *args: (_nonzero if len(args) == 1 else _ELEMENTWISE_WHERE)(context, *args),
    "ravel": arrays.flattened_view,
    "reshape": arrays.reshape,
    "transpose": arrays.transposed,
    "amin": REDUCTIONS["min"],
    "amax": REDUCTIONS["max"],
    "dot": _dot,
    "dtype": lambda context, dtype, /: as_dtype(dtype).name,
    "result_type": lambda context, a, b, /: build.common_type(as_dtype(a), as_dtype(b)).name,
    "copy": arrays.copy,
    "array": _array,
    "arange": _arange,
    "ndindex": lambda context, *sizes: grid(context, *(as_list(sizes[0]) if len(sizes) == 1 else sizes)),
    "empty": _empty,
    "full": _full,
    "zeros": partial(_filled, 0),
    "ones": partial(_filled, 1),
}
_ON_ARRAYS |= {f"{name}_like": partial(_like, _ON_ARRAYS[name]) for name in ("empty", "full", "zeros", "ones")}
NUMPY |= {name: Form(f"np.{name}", function, f"np.{name}") for name, function in _ON_ARRAYS.items()}
# Numba's parallel range is a plain one, since the optimiser finds the loops that can run on threads.
LIBRARIES = {"math": MATH, "numpy": NUMPY, "numba": {"prange": Form("prange", python_range, "prange")}}
LIBRARIES["numpy.linalg"] = {"norm": Form("np.linalg.norm", partial(routine, "norm"), "np.linalg.norm")}
