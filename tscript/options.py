"""The options of `lower` and `build`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from tscript.diagnostics import did_you_mean, listed

VECTOR_WIDTHS = (128, 256, 512)


@dataclass(frozen=True)
class Options:
    exact: bool = False  # no fused multiply-add, regrouping or vector math
    checked: bool = True  # check the accesses that are not proved in range
    vector_bits: int = 128  # the target's vector width; the driver fills in this machine's

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """Options from a user's keywords, which are checked."""
        defaults = {field.name: field.default for field in fields(cls)}
        for name, value in given.items():
            if name not in defaults:
                advice = did_you_mean(name, defaults) or f"there are {listed(defaults)}"
                raise TypeError(f"there is no option `{name}`; {advice}")
            if type(value) is not type(defaults[name]):
                raise TypeError(f"the option `{name}` must be of type {type(defaults[name]).__name__}, not {value!r}")
        options = cls(**given)
        if options.vector_bits not in VECTOR_WIDTHS:
            raise ValueError(
                f"`vector_bits` must be {listed(map(str, VECTOR_WIDTHS), 'or')}, not {options.vector_bits}"
            )
        return options
