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


class Tensor:
    """A tensor that a function returns: a proxy for the FFI's, which `np.asarray` also takes with no copy."""

    __slots__ = ("_tensor",)

    def __init__(self, tensor: tvm_ffi.Tensor) -> None:
        self._tensor = tensor

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. Only the FFI can make an instance of a subclass of its own tensor."""
        return type(self._tensor)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tensor, name)

    def __repr__(self) -> str:
        return repr(self._tensor)

    def __tvm_ffi_object__(self) -> tvm_ffi.Tensor:
        return self._tensor

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        return np.array(np.from_dlpack(self._tensor), dtype, copy=copy)


def as_numpy(tensor: tvm_ffi.Tensor) -> Any:
    """A type that NumPy lacks stays a tensor."""
    import numpy as np

    return Tensor(tensor) if str(tensor.dtype).startswith(("bfloat", "float8")) else np.from_dlpack(tensor)
