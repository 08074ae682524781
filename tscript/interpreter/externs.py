"""Calls out of the script: into the C library, and into the FFI's functions."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import tvm_ffi

from tscript.core.dtypes import FLOAT32, FLOAT64, VOID, DType
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.memory import Pointer, foreign
from tscript.interpreter.values import Opaque, from_host, to_host, untyped_pointer, wrong_kind


@cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _c_type(dtype: DType, name: str) -> Any:
    if dtype.is_vector or (dtype.kind == "float" and dtype.bits < 32):
        raise CannotInterpret(f"the interpreter cannot pass a {dtype} to or from the C function `{name}`")
    if dtype.is_number:
        return np.ctypeslib.as_ctypes_type(dtype.name)
    return None if dtype is VOID else ctypes.c_void_p


def call_c(name: str, types: Sequence[DType], result: DType, *values: Any) -> Any:
    try:
        function = _process()[name]
    except AttributeError:
        raise CannotInterpret(f"the interpreter cannot run `{name}`: the C library has no such function") from None
    if name.endswith("printf"):
        types = [FLOAT64 if dtype is FLOAT32 else dtype for dtype in types]  # as C promotes what follows a `...`
    function.restype, function.argtypes = _c_type(result, name), [_c_type(dtype, name) for dtype in types]
    passed = [value if dtype.is_number else untyped_pointer(value) for value, dtype in zip(values, types, strict=True)]
    pointers = [value for value in passed if isinstance(value, Pointer)]
    for pointer in pointers:
        pointer.memory.escape()
    answer = function(*[value.address if isinstance(value, Pointer) else value for value in passed])
    if result.kind != "handle":
        return answer
    # A result that points into an argument must keep its memory alive.
    for pointer in pointers:
        if 0 <= (answer or 0) - pointer.memory.address < len(pointer.memory.raw):
            return pointer.moved(answer - pointer.address)
    return foreign(answer or 0)


def adopt_string(value: Any) -> str:
    address = untyped_pointer(value).address
    if not address:
        raise ValueError("T.adopt_string was given a null pointer")
    text = ctypes.string_at(address)
    _process().free(ctypes.c_void_p(address))
    return text.decode()


def call_packed(callee: Any, *args: Any) -> Any:
    if isinstance(callee, str):
        function = tvm_ffi.get_global_func(callee, allow_missing=True)
        if function is None:
            raise ValueError(f"no function is registered as `{callee}`")
    elif isinstance(callee, Opaque) and callable(callee.given):
        function = tvm_ffi.convert(callee.given)
    else:
        raise wrong_kind(callee, "a function or its name", "what T.call_packed calls")
    return from_host(function(*map(to_host, args)))
