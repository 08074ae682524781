"""What @T.jit gives in a running program: a function that is read, and built, for each kind of its arguments."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable
from itertools import compress
from types import FunctionType
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError, listed
from tscript.core.dtypes import BOOL, FLOAT64, INT64, STRING, DType
from tscript.nodes import Buffer, PrimFunc
from tscript.reading.captured import PythonKernel, adopt
from tscript.reading.definitions import with_its_callees
from tscript.reading.functions import Function
from tscript.reading.values import TypeName, as_dtype, names_a_type
from tscript.reading.variants import ArrayKind, Constexpr, Role, Variant
from tscript.reading.views import Layout

_SCALARS = {bool: BOOL, int: INT64, float: FLOAT64, str: STRING}


class Jit(PythonKernel):
    """Call it, or take the IR for some arguments from `specialize`. It is first read when that is done."""

    reader: Function

    def __init__(self, definition: FunctionType, reader: Function) -> None:
        functools.update_wrapper(self, definition, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        self.reader = reader
        self._signature = _bare(definition)
        self._specialized: dict[Function, PrimFunc] = {}
        self._calls: dict[tuple[Hashable, ...], Callable[..., Any]] = {}

    @functools.cached_property
    def _keys(self) -> list[Callable[[Any], Hashable]]:
        return [_KEYS[role] for role in self.reader.roles.values()]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != len(self._keys):
            args = self._positional(args, keywords)
        key = tuple(map(operator.call, self._keys, args))
        return (self._calls.get(key) or self._first_call(key, args))(*args)

    def _positional(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.reader.name}(): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _first_call(self, key: tuple[Hashable, ...], args: tuple[Any, ...]) -> Callable[..., Any]:
        variant = self._variant(dict(zip(self.reader.roles, args, strict=True)))
        kept = [not isinstance(variant.get(name), Constexpr) for name in self.reader.roles]
        kernel = self._read(variant)
        self._calls[key] = kernel if all(kept) else lambda *args: kernel(*compress(args, kept))
        return self._calls[key]

    def specialize(self, **values: Any) -> PrimFunc:
        """The IR for a value of each `T.constexpr`, and for None in the place of any `T.Optional`.

        A parameter that has no annotation takes a type, such as `T.float32` or `T.Buffer(...)`, or a sample argument.
        Of a buffer, only the dtype, the rank and whether it has strides count.
        """
        name, roles = self.reader.name, self.reader.roles
        if strange := [f"`{key}`" for key in values if roles.get(key, Role.TYPED) is Role.TYPED]:
            raise TypeError(f"{name}.specialize() cannot take {listed(strange)}: it is no constexpr of `{name}`")
        if present := [key for key, value in values.items() if roles[key] is Role.OPTIONAL and value is not None]:
            raise TypeError(f"{name}.specialize() takes only None for the optional `{present[0]}`")
        for key, param in self._signature.parameters.items():
            if roles[key] in (Role.CONSTEXPR, Role.UNTYPED) and key not in values:
                if param.default is param.empty:
                    raise TypeError(f"{name}.specialize() needs a value for `{key}`")
                values[key] = param.default
        types = {key: kind for key in values if roles[key] is Role.UNTYPED and (kind := _named_type(values[key]))}
        return self._read(self._variant({key: values[key] for key in values.keys() - types}) | types)

    def _variant(self, values: dict[str, Any]) -> Variant:
        variant: Variant = {}
        for name, value in values.items():
            role = self.reader.roles[name]
            if role is Role.CONSTEXPR or (role is Role.OPTIONAL and value is None):
                variant[name] = Constexpr.of(adopt(value, may_run=True))
            elif role is Role.UNTYPED:
                variant[name] = _type_of(value, f"{self.reader.name}(): argument `{name}`")
        return variant

    def _read(self, variant: Variant) -> PrimFunc:
        function = self.reader.specialized(variant)
        if function not in self._specialized:
            self._specialized[function] = with_its_callees(function)
        return self._specialized[function]

    def __reduce__(self) -> str:
        """As Python's own functions are, it is pickled by its name."""
        return str(vars(self)["__qualname__"])

    def __repr__(self) -> str:
        return f"<@T.jit function {self.reader.name}>"


def _bare(definition: FunctionType) -> inspect.Signature:
    """The signature without annotations, which may name a constexpr and so cannot be evaluated."""
    copy = FunctionType(definition.__code__, {}, argdefs=definition.__defaults__, closure=definition.__closure__)
    copy.__kwdefaults__ = definition.__kwdefaults__
    return inspect.signature(copy)


def _value_key(value: Any) -> Hashable:
    """Equal for two values only if one reading serves both."""
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"a constexpr must be hashable, and a {type(value).__name__} is not") from None
    return value, repr(value)


def _type_key(value: Any) -> Any:
    if type(value) in _SCALARS:
        return type(value)
    if (flags := getattr(value, "flags", None)) is not None:  # NumPy's arrays and scalars
        return type(value), value.dtype, value.ndim, flags.c_contiguous
    if hasattr(value, "is_contiguous"):  # the tensors of PyTorch and of TVM
        return str(value.dtype), value.ndim, value.is_contiguous()
    if hasattr(value, "__dlpack__"):
        return _type_key(_as_numpy(value))
    return _value_key(value) if isinstance(value, Hashable) else type(value)


def _as_numpy(value: Any) -> Any:
    import numpy as np

    return np.from_dlpack(value)


_KEYS: dict[Role, Callable[[Any], Hashable]] = {
    Role.TYPED: lambda value: None,
    Role.OPTIONAL: lambda value: value is None,
    Role.CONSTEXPR: _value_key,
    Role.UNTYPED: _type_key,
}


def _type_of(value: Any, place: str) -> DType | ArrayKind | Constexpr:
    is_numpy = hasattr(value, "flags") and not isinstance(value, type)
    if not is_numpy and not hasattr(value, "__dlpack__"):
        if isinstance(value, list | dict | set | complex | bytes):
            raise TypeError(f"{place} is a {type(value).__name__}, but a kernel takes numbers, strings and arrays")
        scalar = next((dtype for kind, dtype in _SCALARS.items() if isinstance(value, kind)), None)
        return scalar or Constexpr.of(adopt(value, may_run=True))
    if not is_numpy and not hasattr(value, "is_contiguous"):
        return _type_of(_as_numpy(value), place)
    try:
        dtype = dtypes.dtype(str(value.dtype).removeprefix("torch."))
    except ScriptError:
        raise TypeError(f"{place} has the dtype {value.dtype}, which a kernel cannot take") from None
    if not hasattr(value, "__dlpack__"):
        return dtype
    is_compact = value.flags.c_contiguous if is_numpy else value.is_contiguous()
    return ArrayKind(dtype, value.ndim, Layout.COMPACT if is_compact else Layout.STRIDED)


def _named_type(value: Any) -> DType | ArrayKind | None:
    if isinstance(value, Buffer):
        return ArrayKind(value.dtype, len(value.shape), Layout.STRIDED if value.strides else Layout.COMPACT)
    return as_dtype(value) if isinstance(value, TypeName) or names_a_type(value) else None
