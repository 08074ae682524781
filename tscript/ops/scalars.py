"""Numbers as each dtype holds them: wrapping, rounding, casts and bit patterns."""

import math
import struct
from collections.abc import Callable
from functools import cache

from tscript.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, DType
from tscript.ops.float8 import FLOAT8

Number = int | float

_PACKING = {FLOAT16: struct.Struct("<e"), FLOAT32: struct.Struct("<f"), FLOAT64: struct.Struct("<d")}
LARGEST = {
    FLOAT16: 65504.0,
    BFLOAT16: math.ldexp(255, 120),
    FLOAT32: math.ldexp(2**24 - 1, 104),
    FLOAT64: math.ldexp(2**53 - 1, 971),
} | {dtype: form.largest for dtype, form in FLOAT8.items()}


def wrap(value: int, dtype: DType) -> int:
    if dtype.kind == "bool":
        return int(value != 0)
    value &= (1 << dtype.bits) - 1
    return value - (1 << dtype.bits) if dtype.kind == "int" and value >> dtype.bits - 1 else value


def round_to(value: float, dtype: DType) -> float:
    """The nearest value of a float type, ties to even."""
    if dtype is BFLOAT16:
        return _round_to_bfloat16(value)
    if form := FLOAT8.get(dtype):
        return form.decode(form.encode(value))
    packing = _PACKING.get(dtype, _PACKING[FLOAT64])
    try:
        rounded: float = packing.unpack(packing.pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded


def _round_to_bfloat16(value: float) -> float:
    if not math.isfinite(value):
        return value
    spacing = math.ldexp(1, max(math.frexp(value)[1] - 8, -133))
    size = round(abs(value) / spacing) * spacing
    return math.copysign(size if size <= LARGEST[BFLOAT16] else math.inf, value)


def fit(value: Number, dtype: DType) -> Number:
    """An exact result, as its type holds it."""
    return round_to(value, dtype) if dtype.kind == "float" else wrap(int(value), dtype)


def convert(value: Number, target: DType) -> Number:
    """A cast. Integers wrap; a float is truncated, saturates, and gives 0 for NaN."""
    if target.kind == "bool":
        return int(value != 0)
    if target.kind == "float":
        return round_to(_sticky(value) if isinstance(value, int) and target is FLOAT32 else float(value), target)
    if isinstance(value, float):
        least, greatest = target.limits
        return 0 if math.isnan(value) else int(max(least, min(greatest, value)))
    return wrap(value, target)


def _sticky(value: int) -> float:
    """A double that rounds to float32 as `value` does: the bits that it drops are kept as its last one."""
    dropped = max(abs(value).bit_length() - 53, 0)
    kept = abs(value) >> dropped | (abs(value) & (1 << dropped) - 1 != 0)
    return math.copysign(math.ldexp(kept, dropped), value)


def to_bytes(value: Number, dtype: DType) -> bytes:
    if dtype is BFLOAT16:
        return _PACKING[FLOAT32].pack(value)[2:]
    if form := FLOAT8.get(dtype):
        return bytes([form.encode(value)])
    if dtype.kind == "float":
        return _PACKING[dtype].pack(value)
    return int(value).to_bytes(dtype.bytes, "little", signed=dtype.kind == "int")


def from_bytes(raw: bytes, dtype: DType) -> Number:
    if form := FLOAT8.get(dtype):
        return form.decode(raw[0])
    if dtype is BFLOAT16:
        raw, dtype = b"\0\0" + raw, FLOAT32
    if dtype.kind == "float":
        return float(_PACKING[dtype].unpack(raw)[0])
    return wrap(int.from_bytes(raw, "little"), dtype)


def working_type(dtype: DType) -> DType:
    """The float type in which math on `dtype` is done."""
    return FLOAT32 if dtype.kind == "float" and dtype.bits <= 32 else FLOAT64


@cache
def libm(name: str, dtype: DType, arity: int = 1) -> Callable[..., float]:
    """The C library's own function: its last bit is part of what an exact build means."""
    import ctypes

    is_single = working_type(dtype) is FLOAT32
    real = ctypes.c_float if is_single else ctypes.c_double
    function = ctypes.CDLL(None)[f"{name}f" if is_single else name]
    function.restype, function.argtypes = real, [real] * arity
    return function
