"""The one record that passes consult about the target."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tscript.core.dtypes import INT8, INT16, UINT8, DType
from tscript.machine.caches import Caches


class DotProduct(NamedTuple):
    """An instruction that adds, to each int32 lane, the exact sum of `terms` products of adjacent narrow elements."""

    name: str
    left: DType
    right: DType

    @property
    def terms(self) -> int:
        return 32 // self.left.bits


# By the feature that brings them, the fastest first.
_DOT_PRODUCTS = (
    ({"avxvnni", "avx512vnni"}, DotProduct("vpdpbusd", UINT8, INT8)),
    ({"dotprod"}, DotProduct("sdot", INT8, INT8)),
    ({"dotprod"}, DotProduct("udot", UINT8, UINT8)),
    ({"i8mm"}, DotProduct("usdot", UINT8, INT8)),
    ({"avxvnni", "avx512vnni"}, DotProduct("vpdpwssd", INT16, INT16)),
    ({"sse2"}, DotProduct("pmaddwd", INT16, INT16)),
)


@dataclass(frozen=True)
class Machine:
    """It only guides choices: whatever is lowered for one machine builds, and is right, on any other."""

    features: frozenset[str]  # such as "avx2" or "neon"; `targets.py` lists them
    vector_bits: int
    caches: Caches
    task_work: int = 150_000  # scalar operations that pay for waking a thread: some ten microseconds of vector code

    def has(self, *features: str) -> bool:
        """Whether it has any of these."""
        return not self.features.isdisjoint(features)

    def lanes(self, dtype: DType) -> int:
        """How many elements of this type fill a vector register."""
        return self.vector_bits // max(dtype.element.bits, 8)

    @property
    def vector_registers(self) -> int:
        return 32 if self.has("avx512f", "neon") else 16

    @property
    def has_fma(self) -> bool:
        return self.has("fma", "neon")

    @property
    def has_masks(self) -> bool:
        """Whether it has mask registers, so that a load or a store under a mask costs what a plain one does."""
        return self.has("avx512f")

    @property
    def has_masked_memory(self) -> bool:
        """Whether one instruction loads or stores 32-bit and 64-bit lanes under a mask, if slowly."""
        return self.has("avx2")

    @property
    def has_gathers(self) -> bool:
        return self.has("avx2")

    @property
    def dot_products(self) -> tuple[DotProduct, ...]:
        """The fastest first."""
        return tuple(instruction for features, instruction in _DOT_PRODUCTS if self.has(*features))
