"""The elements of a constant tensor, which stay bytes beside the IR."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import DType

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_TYPES = {"bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64"}
_STRUCT_CODES = {"bool": "?", "float16": "e", "float32": "f", "float64": "d"}
_STRUCT_CODES |= {"int8": "b", "int16": "h", "int32": "i", "int64": "q"}
_STRUCT_CODES |= {"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"}

# TVM's serialized tensor: a magic number, a reserved word, the device, the rank, and DLPack's code, bits and lanes.
# The sizes, the count of bytes and the elements follow.
_HEADER = struct.Struct("<QQiiiBBH")
_MAGIC, _CPU = 0xDD5E40F096B4A13F, 1
SERIALIZED_PREFIX = "P6G0lvBAXt0"  # the magic number in Base64
_DLPACK_CODES = (
    *("int", "uint", "float", "handle", "bfloat", "complex", "bool", "float8_e3m4", "float8_e4m3"),
    *("float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"),
)


@dataclass(frozen=True)
class TensorData:
    """A tensor's elements, row-major and little-endian. Two are equal if their types, shapes and bits are."""

    dtype: DType
    shape: tuple[int, ...]
    content: bytes = field(repr=False)

    def __post_init__(self) -> None:
        bits = 8 if self.dtype.kind == "bool" else self.dtype.bits
        expected = -(-math.prod(self.shape) * bits * self.dtype.lanes // 8)
        if len(self.content) != expected:
            raise ValueError(
                f"a {self.dtype} tensor of shape {self.shape} has {expected} bytes, not {len(self.content)}"
            )

    @classmethod
    def of(cls, array: NDArray[Any]) -> TensorData:
        """A copy of a NumPy array."""
        little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
        return cls(dtypes.dtype(array.dtype.name), array.shape, little_endian.tobytes())

    @classmethod
    def of_numbers(cls, dtype: DType, shape: tuple[int, ...], numbers: Sequence[float]) -> TensorData:
        if dtype.name not in _STRUCT_CODES:
            raise ValueError(f"a constant of {dtype} cannot be written as numbers")
        try:
            elements = numbers if dtype.kind in ("float", "bool") else map(int, numbers)
            return cls(dtype, shape, struct.pack(f"<{len(numbers)}{_STRUCT_CODES[dtype.name]}", *elements))
        except (struct.error, OverflowError):
            raise ValueError(f"an element of this constant does not fit {dtype}") from None

    def numbers(self) -> tuple[float, ...] | None:
        """The elements, if Python's `struct` has their type."""
        code = _STRUCT_CODES.get(self.dtype.name)
        return None if code is None else struct.unpack(f"<{math.prod(self.shape)}{code}", self.content)

    @classmethod
    def deserialized(cls, blob: bytes) -> TensorData:
        """From the bytes that TVM saves. Raises ValueError if they are damaged."""
        try:
            *_, rank, code, bits, lanes = _HEADER.unpack_from(blob)
            *shape, _ = struct.unpack_from(f"<{rank + 1}Q", blob, _HEADER.size)
            family = _DLPACK_CODES[code]
            is_bool = family == "bool" or (family, bits) == ("uint", 1)  # the latter before TVM 0.23
            dtype = dtypes.dtype("bool" if is_bool else family if "_" in family else f"{family}{bits}")
        except (struct.error, IndexError, ScriptError):
            raise ValueError("a tensor's header is cut short, or names an unknown type") from None
        return cls(dtype.with_lanes(lanes), tuple(shape), blob[_HEADER.size + 8 * (rank + 1) :])

    def serialized(self) -> bytes:
        dtype, rank = self.dtype, len(self.shape)
        name = dtype.element.name
        code = _DLPACK_CODES.index(name if name in _DLPACK_CODES else name.rstrip("0123456789"))
        header = _HEADER.pack(_MAGIC, 0, _CPU, 0, rank, code, dtype.bits, dtype.lanes)
        return b"".join([header, struct.pack(f"<{rank + 1}Q", *self.shape, len(self.content)), self.content])

    def numpy(self) -> NDArray[Any]:
        """A read-only view. A type that NumPy lacks, such as bfloat16, gives its bits as unsigned integers."""
        import numpy as np

        name = str(self.dtype)
        if name not in _NUMPY_TYPES:
            name = f"uint{self.dtype.bits}"
        return np.frombuffer(self.content, np.dtype(name).newbyteorder("<")).reshape(self.shape)
