"""The elements of a constant tensor, which stay bytes beside the IR."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tscript.core import dtypes
from tscript.core.dtypes import DType

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NUMPY_TYPES = {"bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64"}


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

    def numpy(self) -> NDArray[Any]:
        """A read-only view. A type that NumPy lacks, such as bfloat16, gives its bits as unsigned integers."""
        import numpy as np

        name = str(self.dtype)
        if name not in _NUMPY_TYPES:
            name = f"uint{self.dtype.bits}"
        return np.frombuffer(self.content, np.dtype(name).newbyteorder("<")).reshape(self.shape)
