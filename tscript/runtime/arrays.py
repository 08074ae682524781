"""Passing, with no copy, the arrays that `tvm_ffi` refuses: read-only ones, and NumPy's of ml_dtypes."""

from __future__ import annotations

import ctypes
from typing import Any

import tvm_ffi

from tscript.core.dtypes import NOT_IN_NUMPY, DType

_READ_ONLY_FLAG = 1
_BY_NAME = {dtype.name: dtype for dtype in NOT_IN_NUMPY}


class _ManagedTensor(ctypes.Structure):
    """The start of DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


_capsule_contents = ctypes.PYFUNCTYPE(ctypes.POINTER(_ManagedTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def needs_conversion(value: Any) -> bool:
    """Whether this is an array that does not export itself in the way that `tvm_ffi` asks."""
    if not hasattr(type(value), "__dlpack__") or hasattr(type(value), "__dlpack_c_exchange_api__"):
        return False
    try:
        value.__dlpack__()
    except BufferError:
        return True
    return False


def as_tensor(array: Any, written: bool, place: str, *, holds: DType | None = None) -> Any:
    """`holds` is a type that NumPy lacks, whose bits are in an array of any type as wide."""
    holds = holds or _BY_NAME.get(str(getattr(array, "dtype", "")))
    try:
        capsule = (array.view(f"uint{holds.bits}") if holds else array).__dlpack__(max_version=(1, 0))
    except BufferError as error:
        kind = ValueError if "stride" in str(error) else TypeError
        raise kind(f"{place} cannot be passed: {error}") from None
    tensor = _capsule_contents(capsule, b"dltensor_versioned").contents
    if written and tensor.flags & _READ_ONLY_FLAG:
        raise ValueError(f"{place} is read-only, but the function writes it") from None
    if holds:
        tensor.code = holds.dlpack_code
    return tvm_ffi.from_dlpack(capsule)
