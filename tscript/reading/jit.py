"""What @T.jit gives in a running program: a function that is read, and built, for each kind of its arguments."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from itertools import compress
from types import FunctionType
from typing import Any, cast

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError, listed
from tscript.core.dtypes import BOOL, FLOAT64, INT64, STRING, DType
from tscript.nodes import Buffer, PrimFunc
from tscript.nodes.functions import built
from tscript.reading.captured import PythonKernel, adopt
from tscript.reading.definitions import with_its_callees
from tscript.reading.functions import Function
from tscript.reading.values import TypeName, as_dtype, names_a_type
from tscript.reading.variants import ArrayKind, Constexpr, Role, Variant
from tscript.reading.views import Layout

_SCALARS = {bool: BOOL, int: INT64, float: FLOAT64, str: STRING}
_DISPATCHER = """\
def dispatcher{signature}:
    _jit_key = ({key})
    return (_jit_known(_jit_key) or _jit_first(_jit_key, ({args})))({args})
"""
# What of an argument decides the build.
_KEYS = {
    Role.OPTIONAL: "{0} is None",
    Role.CONSTEXPR: "_jit_value_key({0})",
    Role.UNTYPED: (
        "({0}.dtype, {0}.ndim, {0}.flags.c_contiguous) if (_jit_own := _jit_type({0})) is _jit_array"
        " else _jit_own if _jit_own in _jit_scalars else _jit_type_key({0})"
    ),
}


class Jit(PythonKernel):
    """Call it, or take the IR for some arguments from `specialize`. It is first read when that is done."""

    __slots__ = ("__call__",)  # so that a call goes straight to the dispatcher
    __call__: Callable[..., Any]
    reader: Function

    def __init__(self, definition: FunctionType, reader: Function) -> None:
        functools.update_wrapper(self, definition, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        self.reader = reader
        self._signature = _bare(definition)
        self._specialized: dict[Function, PrimFunc] = {}
        self._calls: dict[tuple[Hashable, ...], Callable[..., Any]] = {}
        self.__call__ = self._start

    def _start(self, /, *args: Any, **keywords: Any) -> Any:
        self.__call__ = self._dispatcher()
        return self(*args, **keywords)

    def _dispatcher(self) -> Callable[..., Any]:
        """A function with the kernel's parameters, written out because a loop over them would cost more than a call."""
        import numpy as np

        params, roles = self._signature.parameters.values(), self.reader.roles
        if starred := [each.name for each in params if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]:
            raise TypeError(f"{self.reader.name}(): the parameter `{starred[0]}` of a kernel cannot have a `*`")
        text = _DISPATCHER.format(
            signature=self._signature.replace(parameters=[each.replace(default=each.empty) for each in params]),
            key="".join(f"({_KEYS[role].format(name)}), " for name, role in roles.items() if role in _KEYS),
            args="".join(f"{name}, " for name in roles),
        )
        helpers = {"known": self._calls.get, "first": self._first_call, "type": type, "scalars": _SCALARS}
        helpers |= {"array": np.ndarray, "type_key": _type_key, "value_key": _value_key}
        exec(compile(text, "<tscript call>", "exec"), scope := {f"_jit_{key}": each for key, each in helpers.items()})
        dispatcher: Any = scope["dispatcher"]
        for name in ("__defaults__", "__kwdefaults__", "__qualname__"):
            setattr(dispatcher, name, getattr(vars(self)["__wrapped__"], name))
        return cast("Callable[..., Any]", dispatcher)

    def _first_call(self, key: tuple[Hashable, ...], args: tuple[Any, ...]) -> Callable[..., Any]:
        variant = self._variant(dict(zip(self.reader.roles, args, strict=True)))
        kept = [not isinstance(variant.get(name), Constexpr) for name in self.reader.roles]
        call = built(self._read(variant))
        self._calls[key] = call if all(kept) else lambda *args: call(*compress(args, kept))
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
