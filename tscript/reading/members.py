"""`value.name` and `value[index]`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError, Span, did_you_mean
from tscript.nodes import Buffer, Expr, FloatImm, IntImm, Var, build, tiles
from tscript.nodes.build import describe
from tscript.reading import arrays, host, lists, views
from tscript.reading.context import Context
from tscript.reading.forms import accesses, buffers, numpy, operators
from tscript.reading.reductions import REDUCTIONS
from tscript.reading.routines import routine
from tscript.reading.specials import Form, Special
from tscript.reading.tables import table
from tscript.reading.values import ConstantArray, GrowingList, Meta, Slices, TypeName, as_int, flattened


def _fill(context: Context, array: Any, value: Any, /) -> None:
    arrays.assign(context, arrays.as_buffer(context, array), value)


_BUFFER_FIELDS = ("data", "shape", "strides", "elem_offset", "name", "offset_factor")
_BUFFER_METHODS: dict[str, Callable[..., Any]] = {
    "vload": accesses.vload,
    "vstore": accesses.vstore,
    "access_ptr": accesses.access_ptr,
    "view": buffers.view,
    "scope": lambda context, buffer: buffer.scope,
}
_FUNCTIONS_AS_METHODS = ("ravel", "reshape", "transpose", "dot", "cumsum", "cumprod", "argsort", "trace")
_ARRAY_METHODS: dict[str, Callable[..., Any]] = {
    **REDUCTIONS,
    **{name: numpy.NUMPY[name].function for name in _FUNCTIONS_AS_METHODS},
    "flatten": lambda context, array: arrays.copy(context, arrays.flattened_view(context, array)),
    "sort": lambda context, array: _fill(context, array, numpy.NUMPY["sort"].function(context, array)),
    "copy": arrays.copy,
    "astype": numpy.astype,
    "fill": _fill,
}
_NOT_PLAIN = frozenset({slice, type(Ellipsis), type(None), Buffer, arrays.Elementwise})
_ARRAY_FIELDS = ("shape", "size", "ndim", "dtype", "T", "flat")
_LIST_METHODS: dict[str, Callable[..., Any]] = {
    "append": lists.append,
    "pop": lists.pop,
    "clear": lists.clear,
    "sort": _ARRAY_METHODS["sort"],
}
_PLAIN_METHODS = {
    str: (
        *("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "split", "partition"),
        *("removeprefix", "removesuffix", "isdigit", "isalpha", "find", "join", "replace"),
    ),
    dict: ("get", "keys", "values", "items"),
    list: ("index", "count"),
    ConstantArray: ("index", "count"),
    tuple: ("index", "count"),
    int: ("bit_length",),
}
PLAIN_METHOD_NAMES = frozenset({"astype"}).union(*_PLAIN_METHODS.values())
# In TVM a dtype is a string that has these attributes.
_OF_A_DTYPE = {"bits": "bits", "lanes": "lanes", "itemsize": "bytes", "type_code": "dlpack_code"}


class _Method(Form):
    def __init__(self, name: str, function: Callable[..., Any], owner: Any) -> None:
        super().__init__(f".{name}", function, name)
        self.owner = owner

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        return super().call(context, [self.owner, *args], keywords)


def _plain_method(name: str, context: Context, owner: Any, *args: Any) -> Any:
    host.weigh(context, owner)
    if name in ("join", "replace") and args and isinstance(args[:2][-1], host.SIZED):  # the result may be far longer
        context.spend(len(owner) * host.attempt(len, args[:2][-1]) // 16)
    result = host.attempt(getattr(owner, name), *args)
    return list(result) if name in ("keys", "values", "items") else result


def attribute(context: Context, owner: Any, name: str) -> Any:
    if isinstance(owner, Special):
        return owner.attribute(context, name)
    known: tuple[str, ...] = _PLAIN_METHODS.get(type(owner), ())
    if name in known:
        return _Method(name, partial(_plain_method, name), owner)
    if isinstance(owner, str) and name in _OF_A_DTYPE:
        return getattr(dtypes.dtype(owner), _OF_A_DTYPE[name])
    if isinstance(owner, IntImm | FloatImm) and name == "value":
        return owner.value
    if isinstance(owner, Buffer | Expr) and name == "dtype":
        return owner.dtype.name if owner.dtype.is_number else TypeName(owner.dtype)
    if type(owner) is GrowingList:
        if name not in _LIST_METHODS:
            raise ScriptError(f"{describe(owner)} has no attribute `{name}`", hint=f"it has {', '.join(_LIST_METHODS)}")
        return _Method(name, _LIST_METHODS[name], owner)
    is_vector = name == "astype" and isinstance(owner, Slices) and views.is_vector(context, owner)
    if isinstance(owner, Buffer | Slices | arrays.Elementwise | ConstantArray) and not is_vector:
        if name in _ARRAY_METHODS:
            return _Method(name, _ARRAY_METHODS[name], owner)
        if name in _ARRAY_FIELDS:
            return _array_field(context, owner, name)
        known = (*_ARRAY_FIELDS, *_ARRAY_METHODS)
    if isinstance(owner, Buffer):
        if name in ("data", "view", "access_ptr"):
            views.needs_compact(context, owner, f"`.{name}`")
        if name in _BUFFER_FIELDS:
            field = getattr(owner, name)
            host.weigh(context, field)
            return field
        if name in _BUFFER_METHODS:
            return _Method(name, _BUFFER_METHODS[name], owner)
        if name == "ty":
            return owner
        known = (*known, *_BUFFER_FIELDS, *_BUFFER_METHODS)
    elif isinstance(owner, Expr | Slices):
        if name == "astype":
            return _Method(name, operators.cast, owner)
        if name == "ty" and isinstance(owner, Var):
            return TypeName(owner.dtype)
        known = (*known, "dtype", "astype")
    hint = lists.how_to_grow(context) if name in ("append", "extend", "pop") else did_you_mean(name, known)
    raise ScriptError(f"{describe(owner)} has no attribute `{name}`", hint=hint)


def _array_field(context: Context, array: Any, name: str) -> Any:
    if name == "dtype":
        return (array.buffer if isinstance(array, Slices) else array).dtype.name
    if name in ("T", "flat"):
        return (arrays.transposed if name == "T" else arrays.flattened_view)(context, array)
    if isinstance(array, ConstantArray):
        sizes, elements = flattened(array)
        return {"shape": tuple(sizes), "size": len(elements), "ndim": len(sizes)}[name]
    whole = arrays.as_buffer(context, array) if isinstance(array, Slices) else array
    host.weigh(context, whole.shape)
    return arrays.size_of(whole) if name == "size" else whole.shape if name == "shape" else len(whole.shape)


def place_in(context: Context, owner: Any, index: Any, span: Span | None) -> Slices:
    """`owner[index]` with an index or a slice for every axis. `A[i][j]` is `A[i, j]`."""
    indices = (table(context, index),) if context.is_generic and isinstance(index, list) else indices_of(index)
    if isinstance(owner, Slices) and not any(arrays.is_array(context, each) for each in indices):
        if isinstance(owner, GrowingList) and not _are_plain(indices):
            raise ScriptError(f"{describe(owner)} takes only a number as its index", hint="slice `np.array` of it")
        fixed = tuple(takewhile(lambda each: not isinstance(each, slice), owner.indices))
        if owner.is_view and all(each is views.WHOLE for each in owner.indices[len(fixed) :]):
            place = place_in(context, owner.buffer, (*fixed, *indices), span)
            return replace(place, is_view=True) if slice in map(type, place.indices) else place
    buffer = arrays.as_buffer(context, owner)
    _refuse_negative(context, buffer, indices, span.text if span and span.text.isidentifier() else buffer.name)
    if len(indices) >= len(buffer.shape) and not any(each is Ellipsis for each in indices):
        return Slices(buffer, indices, span)
    return Slices(buffer, views.with_whole_axes(buffer, indices), span, is_view=True)


def _refuse_negative(context: Context, buffer: Buffer, indices: tuple[Any, ...], name: str) -> None:
    """A typed function may hold such an index where it never runs, so there it is left to the bounds check."""
    for axis, index in enumerate(views.with_whole_axes(buffer, indices)) if context.is_generic else ():
        if type(index) is int and index < 0:
            size = f"{name}.shape[{axis}]" if axis else f"len({name})"
            raise ScriptError("a negative index does not count from the end", hint=f"write `{size} - {-index}`")


def _with_new_axes(context: Context, owner: Any, indices: tuple[Any, ...], span: Span | None) -> Buffer:
    """`x[:, None]`."""
    if any(each is Ellipsis for each in indices):
        raise ScriptError("an index cannot have both `...` and None", hint="write a `:` for each axis")
    others = tuple(each for each in indices if each is not None)
    view = arrays.as_buffer(context, place_in(context, owner, others, span))
    own = iter(range(len(view.shape)))
    axes = [None if each is None else next(own) for each in indices if each is None or isinstance(each, slice)]
    return views.with_axes(context, view, [*axes, *own])


def _picked(context: Context, place: Slices) -> Any:
    """`x[indices]` or `x[mask]`, which is a copy."""
    index, *others = place.indices
    if not arrays.is_array(context, index) or any(each != views.WHOLE for each in others):
        raise ScriptError("an array can index only the first axis, and only by itself", hint="write the loops")
    is_mask = arrays.elementwise(context, index).dtype.kind == "bool"
    return routine("select" if is_mask else "take", context, place.buffer, index)


def indices_of(index: Any) -> tuple[Any, ...]:
    if not isinstance(index, tuple | list):
        return (index,)
    return tuple(index[0] if len(index) == 1 and isinstance(index[0], tuple | list) else index)


def how_to_index(owner: Any) -> str | None:
    if isinstance(owner, dict):
        return "a dict is a constant; for keys that come at run time, use an array with an element for each key"
    if isinstance(owner, Expr) and owner.dtype.kind == "string":
        return "pass its bytes as an array, such as `np.frombuffer(text.encode(), np.uint8)`"
    if not isinstance(owner, Var) or owner.dtype.kind != "handle":
        return None
    if owner.dtype.pointee is None:
        return "match it to a buffer with T.match_buffer; to get an array from a kernel, pass it one to fill"
    return f"T.allocate gave a buffer in TVM 0.9; today, index `T.decl_buffer(shape, dtype, data={owner.name})`"


def _are_plain(indices: tuple[Any, ...]) -> bool:
    return _NOT_PLAIN.isdisjoint(map(type, indices))


def _needs_table(owner: list[Any] | tuple[Any, ...], index: Any) -> bool:
    if isinstance(index, tuple):
        return isinstance(owner, ConstantArray)
    return isinstance(index, Expr | Buffer | Slices | arrays.Elementwise) and not isinstance(index, IntImm)


def subscript(context: Context, owner: Any, index: Any, span: Span | None) -> Any:
    is_element = type(owner) is Buffer and len(indices := indices_of(index)) == len(owner.shape) and _are_plain(indices)
    if is_element and not context.is_generic:
        return tiles.by_rows(build.load(owner, indices, span=span))
    if isinstance(owner, list | tuple) and _needs_table(owner, index):
        owner = table(context, owner)
    if isinstance(owner, Buffer | Slices | arrays.Elementwise):
        if any(each is None for each in indices_of(index)):
            return _with_new_axes(context, owner, indices_of(index), span)
        place = place_in(context, owner, index, span)
        if any(arrays.is_array(context, each) for each in place.indices):
            return _picked(context, place)
        return build.load(place.buffer, place.indices, span=span) if _are_plain(place.indices) else place
    if isinstance(owner, Special):
        return owner.subscript(context, index)
    if isinstance(owner, Expr) and owner.dtype.is_vector:
        return operators.shuffle(context, [owner], [index])
    if isinstance(owner, Meta):
        return subscript(context, owner.value, index, span)
    if not isinstance(owner, host.SIZED):
        raise ScriptError(f"{describe(owner)} cannot be indexed", hint=how_to_index(owner))
    if isinstance(owner, dict) and isinstance(index, Expr) and not isinstance(index, IntImm):
        raise ScriptError("a dict cannot be indexed by a run-time value", hint=how_to_index(owner))
    if isinstance(index, Expr):
        index = as_int(index, f"the index of {describe(owner)}")
    item = host.attempt(operator.getitem, owner, index)
    host.weigh(context, item)
    return item
