"""The options of `lower` and `build`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    exact: bool = False  # no fused multiply-add, regrouping or vector math
    checked: bool = True  # check the accesses that are not proved in range
    vector_bits: int = 128  # the target's vector width; the driver fills in this machine's
