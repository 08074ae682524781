"""The 8-bit float formats, as tables of their 256 values."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from tscript.core.dtypes import OLD_FLOAT8S, DType, dtype


class Specials(Enum):
    """Which bit patterns are not numbers."""

    IEEE = auto()  # the greatest exponent holds infinity and NaN
    FINITE = auto()  # no infinity; all ones is NaN
    ONE_ZERO = auto()  # no infinity; the pattern of -0 is NaN
    SCALE = auto()  # only powers of two, with no sign and no zero; all ones is NaN


@dataclass(frozen=True)
class Float8:
    mantissa_bits: int
    bias: int
    specials: Specials

    @cached_property
    def sizes(self) -> list[float]:
        """What the patterns with no sign stand for, up to the greatest finite one and then one more."""
        if self.specials is Specials.SCALE:
            return [math.ldexp(1, bits - self.bias) for bits in range(256)]
        one = 1 << self.mantissa_bits
        count = {Specials.IEEE: 128 - one, Specials.FINITE: 127, Specials.ONE_ZERO: 128}[self.specials]
        return [
            math.ldexp(bits % one + one * (bits >= one), max(bits // one, 1) - self.bias - self.mantissa_bits)
            for bits in range(count + 1)
        ]

    @property
    def largest(self) -> float:
        return self.sizes[-2]

    def decode(self, bits: int) -> float:
        overflow = len(self.sizes) - 1
        if self.specials is Specials.SCALE:
            return self.sizes[bits] if bits < overflow else math.nan
        if self.specials is Specials.ONE_ZERO and bits == 0x80:
            return math.nan
        size, sign = bits & 0x7F, -1 if bits & 0x80 else 1
        if size < overflow:
            return math.copysign(self.sizes[size], sign)
        return math.copysign(math.inf if self.specials is Specials.IEEE and size == overflow else math.nan, sign)

    def encode(self, value: float) -> int:
        """The nearest, with ties to even. What is too large becomes infinity, or NaN where there is none."""
        sizes, size, is_scale = self.sizes, abs(value), self.specials is Specials.SCALE
        if is_scale and not value > 0:
            return 0xFF
        bits = len(sizes) - 1 if math.isnan(value) else min(bisect_left(sizes, size), len(sizes) - 1)
        middle = (sizes[bits - 1] + sizes[bits]) / 2
        if bits and (size < middle or (size == middle and bits % 2 and not is_scale)):
            bits -= 1
        if math.isnan(value) and self.specials is Specials.IEEE:
            bits |= 1 << self.mantissa_bits - 1
        is_signed = math.copysign(1, value) < 0 and (bits or self.specials is not Specials.ONE_ZERO)
        return bits | 0x80 if is_signed else bits


_BY_NAME = {
    "e3m4": Float8(4, 3, Specials.IEEE),
    "e4m3": Float8(3, 7, Specials.IEEE),
    "e4m3b11fnuz": Float8(3, 11, Specials.ONE_ZERO),
    "e4m3fn": Float8(3, 7, Specials.FINITE),
    "e4m3fnuz": Float8(3, 8, Specials.ONE_ZERO),
    "e5m2": Float8(2, 15, Specials.IEEE),
    "e5m2fnuz": Float8(2, 16, Specials.ONE_ZERO),
    "e8m0fnu": Float8(0, 127, Specials.SCALE),
}
FLOAT8: dict[DType, Float8] = {dtype(f"float8_{name}"): form for name, form in _BY_NAME.items()}
FLOAT8 |= {old: FLOAT8[new] for old, new in OLD_FLOAT8S.items()}
