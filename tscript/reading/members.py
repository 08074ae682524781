"""`value.name` and `value[index]`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError, Span, did_you_mean
from tscript.nodes import Buffer, Expr, FloatImm, IntImm, Var, build, tiles
from tscript.nodes.build import describe
from tscript.reading import host
from tscript.reading.context import Context
from tscript.reading.forms import accesses, buffers, operators
from tscript.reading.specials import Form, Special
from tscript.reading.values import Meta, Slices, TypeName, as_int

_BUFFER_FIELDS = ("data", "shape", "strides", "elem_offset", "name", "offset_factor")
_BUFFER_METHODS: dict[str, Callable[..., Any]] = {
    "vload": accesses.vload,
    "vstore": accesses.vstore,
    "access_ptr": accesses.access_ptr,
    "view": buffers.view,
    "scope": lambda context, buffer: buffer.scope,
}
_PLAIN_METHODS = {
    str: (
        *("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "split", "partition"),
        *("removeprefix", "removesuffix", "isdigit", "isalpha", "find", "join", "replace"),
    ),
    dict: ("get", "keys", "values", "items"),
    list: ("index", "count"),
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
    if isinstance(owner, Buffer):
        if name in _BUFFER_FIELDS:
            field = getattr(owner, name)
            host.weigh(context, field)
            return field
        if name in _BUFFER_METHODS:
            return _Method(name, _BUFFER_METHODS[name], owner)
        if name == "ty":
            return owner
        known = ("dtype", *_BUFFER_FIELDS, *_BUFFER_METHODS)
    elif isinstance(owner, Expr | Slices):
        if name == "astype":
            return _Method(name, operators.cast, owner)
        if name == "ty" and isinstance(owner, Var):
            return TypeName(owner.dtype)
        known = ("dtype", "astype")
    raise ScriptError(f"{describe(owner)} has no attribute `{name}`", hint=did_you_mean(name, known))


def indices_of(index: Any) -> tuple[Any, ...]:
    if not isinstance(index, tuple | list):
        return (index,)
    return tuple(index[0] if len(index) == 1 and isinstance(index[0], tuple | list) else index)


def how_to_index(owner: Any) -> str | None:
    if not isinstance(owner, Var) or owner.dtype.kind != "handle":
        return None
    if owner.dtype.pointee is None:
        return "match it to a buffer with T.match_buffer"
    return f"T.allocate gave a buffer in TVM 0.9; today, index `T.decl_buffer(shape, dtype, data={owner.name})`"


def subscript(context: Context, owner: Any, index: Any, span: Span) -> Any:
    if type(owner) is Buffer:
        indices = indices_of(index)
        if slice in map(type, indices):
            return Slices(owner, indices, span)
        return tiles.by_rows(build.load(owner, indices, span=span))
    if isinstance(owner, Special):
        return owner.subscript(context, index)
    if isinstance(owner, Expr) and owner.dtype.is_vector:
        return operators.shuffle(context, [owner], [index])
    if isinstance(owner, Meta):
        return subscript(context, owner.value, index, span)
    if not isinstance(owner, host.SIZED):
        raise ScriptError(f"{describe(owner)} cannot be indexed", hint=how_to_index(owner))
    if isinstance(index, Expr):
        index = as_int(index, f"the index of {describe(owner)}")
    item = host.attempt(operator.getitem, owner, index)
    host.weigh(context, item)
    return item
