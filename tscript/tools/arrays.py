"""Arrays on their way from a command line to a kernel, and back.

NumPy has no bfloat16 or float8, so such an array holds plain bytes, as `np.save` writes one of `ml_dtypes`. The
metadata of its dtype says which type they are.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tscript.core.dtypes import BFLOAT16, COMPUTED, NOT_IN_NUMPY, DType
from tscript.ops.float8 import FLOAT8
from tscript.tools.errors import Misuse

Array = np.ndarray[Any, Any]
_BFLOAT16_DIGITS, _LEAST_NORMAL_EXPONENT = 8, -125  # as `frexp` counts them


def _numpy_type(wanted: DType) -> np.dtype[Any]:
    if wanted not in COMPUTED:
        raise Misuse(f"NumPy has no {wanted}, so call this function from Python")
    return np.dtype(f"V{wanted.bytes}", metadata={"holds": wanted}) if wanted in NOT_IN_NUMPY else np.dtype(wanted.name)


def _held(array: Array) -> DType | None:
    return array.dtype.metadata.get("holds") if array.dtype.metadata else None


def zeros(shape: tuple[int, ...], wanted: DType) -> Array:
    try:
        return np.zeros(shape, _numpy_type(wanted))
    except (ValueError, MemoryError) as error:
        raise Misuse(f"no array of the shape {shape} can be made: {error}") from None


def loaded(path: str) -> Array:
    """From a .npy file, in C's order and this machine's byte order."""
    with open(path, "rb") as file:
        try:
            array: Array = np.lib.format.read_array(file)
        except Exception as error:  # NumPy evaluates the header, so a damaged one may raise anything
            raise Misuse(f"{path} cannot be read: {error}") from None
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def loaded_as(path: str, wanted: DType) -> Array:
    """Only for a type that NumPy lacks may the file hold another type, float32, which is rounded."""
    numpy_type, array = _numpy_type(wanted), loaded(path)
    if wanted in NOT_IN_NUMPY and array.dtype == np.float32:
        return _rounded(array, wanted)
    if array.dtype != numpy_type:
        raise Misuse(f"{path} holds {array.dtype}")
    return array.view(numpy_type)


def from_lists(nested: object, wanted: DType, checked: Callable[[float], float]) -> Array:
    numpy_type, items = _numpy_type(wanted), np.array(nested, dtype=object)
    if not all(isinstance(item, int | float) for item in items.ravel()):
        raise Misuse("the list must hold only numbers, in rows of one length")
    numbers = [checked(item) for item in items.ravel()]
    if wanted in NOT_IN_NUMPY:
        return _rounded(np.array(numbers), wanted).reshape(items.shape)
    with np.errstate(over="ignore"):  # a float rounds to infinity, as a scalar does
        return np.array(numbers, numpy_type).reshape(items.shape)


def _rounded(values: Array, wanted: DType) -> Array:
    """Once, to the nearest, with ties to even."""
    if wanted is BFLOAT16:
        bits = _bfloat16_bits(values)
    else:
        bits = np.fromiter(map(FLOAT8[wanted].encode, values.ravel().tolist()), np.uint8)
    return bits.view(_numpy_type(wanted)).reshape(values.shape)


def _bfloat16_bits(values: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        exact = values.astype(np.float64).ravel()
        last_place = np.maximum(np.frexp(exact)[1], _LEAST_NORMAL_EXPONENT) - _BFLOAT16_DIGITS
        rounded = np.ldexp(np.rint(np.ldexp(exact, -last_place)), last_place).astype(np.float32)
    bits: Array = (rounded.view(np.uint32) >> 16).astype(np.uint16)
    return bits


def for_a_call(array: Array) -> object:
    """What a kernel takes in its place. It has the same memory."""
    if not (holds := _held(array)):
        return array
    from tscript.runtime.arrays import as_tensor

    return as_tensor(array, False, "an array", holds=holds)


def as_numbers(tensor: Any) -> Array:
    """An output, to be shown or saved. A type that NumPy lacks becomes float32, which holds each value exactly."""
    if not isinstance(tensor, np.ndarray):
        if str(tensor.dtype) in map(str, NOT_IN_NUMPY):
            raise Misuse(f"NumPy cannot take a returned tensor of {tensor.dtype}, so call this function from Python")
        return np.from_dlpack(tensor)
    if not (holds := _held(tensor)):
        return tensor
    if holds in FLOAT8:
        return np.asarray(np.array(list(map(FLOAT8[holds].decode, range(256))), np.float32)[tensor.view(np.uint8)])
    bits: Array = tensor.view(np.uint16).ravel().astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor.shape)
