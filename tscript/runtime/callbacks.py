"""Python functions that scripts call, and the way back of what they raise."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, overload

from tscript.interpreter.faults import exception_named
from tscript.runtime.pytorch import IS_TENSOR, check_tensor

F = TypeVar("F", bound=Callable[..., Any])

# An exception crosses C as an FFI error, which has only a kind and a message. The exception waits here under the
# error's address. Not all are claimed, as when two iterations of a parallel loop fail, so the oldest are dropped.
_MOST_IN_FLIGHT = 64
_in_flight: dict[int, tuple[Any, BaseException]] = {}
_lock = threading.Lock()


def _guarded(callback: Callable[..., Any]) -> Callable[..., Any]:
    from tvm_ffi.core import Error

    def call(*args: Any) -> Any:
        try:
            result = callback(*args)
            if IS_TENSOR[type(result)]:
                check_tensor(result, False, "the result of a callback")
            return as_argument(result)
        except BaseException as raised:
            error = Error(type(raised).__name__, str(raised), "")
            with _lock:
                _in_flight[error.__chandle__()] = error, raised
                if len(_in_flight) > _MOST_IN_FLIGHT:
                    del _in_flight[next(iter(_in_flight))]
            raise _Carrier(error) from None

    return call


class _Carrier(Exception):
    """`tvm_ffi` raises the error that an exception carries under this name, in place of making one."""

    def __init__(self, error: Any) -> None:
        self.__tvm_ffi_error__ = error


def is_numpy_bool(value: object) -> bool:
    """`tvm_ffi` would pass one as an opaque object."""
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].bool_)


def as_argument(value: Any) -> Any:
    """A value for a `T.handle` parameter, or one that a callback returns."""
    if is_numpy_bool(value):
        return bool(value)
    return _guarded(value) if callable(value) and not hasattr(value, "__chandle__") else value


def original_exception(rebuilt: Exception) -> BaseException:
    """What a callback raised, or the built-in exception that an error names. `tvm_ffi` knows only a few classes."""
    error = getattr(rebuilt, "__tvm_ffi_error__", None)
    if error is None:
        return rebuilt
    with _lock:
        if waiting := _in_flight.pop(error.__chandle__(), None):
            return waiting[1]
    if type(rebuilt).__name__ == error.kind:
        return rebuilt
    named = exception_named(error.kind)
    return named(error.message) if named else RuntimeError(f"{error.kind}: {error.message}")


@overload
def register_func(name: str, function: F, *, override: bool = False) -> F: ...
@overload
def register_func(name: str, *, override: bool = False) -> Callable[[F], F]: ...
def register_func(name: str, function: Any = None, *, override: bool = False) -> Any:
    """Put a function in TVM-FFI's registry, for `T.call_packed(name, ...)`. Without one, this is a decorator."""
    import tvm_ffi

    if not isinstance(name, str):
        raise TypeError('register_func takes a name first, as in `@register_func("my.function")`')

    def register(function: F) -> F:
        if not callable(function):
            raise TypeError(f"`{name}` must be registered as a function, not as {type(function).__name__}")
        if not override and get_global_func(name, allow_missing=True) is not None:
            raise ValueError(f"a function is already registered as `{name}`: pass override=True to replace it")
        tvm_ffi.register_global_func(name, as_argument(function), override=override)
        return function

    return register if function is None else register(function)


def get_global_func(name: str, allow_missing: bool = False) -> Callable[..., Any] | None:
    """A function of TVM-FFI's registry."""
    import tvm_ffi

    function = tvm_ffi.get_global_func(name, allow_missing=True)
    if function is None and not allow_missing:
        raise ValueError(f"no function is registered as `{name}`")
    return function
