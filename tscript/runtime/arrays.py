"""Passing, with no copy, the arrays that `tvm_ffi` refuses: read-only ones, and NumPy's of bfloat16."""

from __future__ import annotations

import ctypes
from typing import Any

import tvm_ffi

_READ_ONLY_FLAG, _BFLOAT_CODE = 1, 4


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


def as_tensor(array: Any, written: bool, place: str, *, is_bfloat16: bool = False) -> Any:
    """With `is_bfloat16`, an array of any 16-bit type holds the bits."""
    is_bfloat16 |= str(getattr(array, "dtype", "")) == "bfloat16"
    try:
        capsule = (array.view("uint16") if is_bfloat16 else array).__dlpack__(max_version=(1, 0))
    except BufferError as error:
        kind = ValueError if "stride" in str(error) else TypeError
        raise kind(f"{place} cannot be passed: {error}") from None
    tensor = _capsule_contents(capsule, b"dltensor_versioned").contents
    if written and tensor.flags & _READ_ONLY_FLAG:
        raise ValueError(f"{place} is read-only, but the function writes it") from None
    if is_bfloat16:
        tensor.code = _BFLOAT_CODE
    return tvm_ffi.from_dlpack(capsule)
