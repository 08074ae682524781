"""Loads and stores of consecutive elements under a mask. The memory of lanes that are off is never touched."""

from __future__ import annotations

from string import Template

from tscript.backend_c.unit import Unit
from tscript.core import dtypes
from tscript.core.dtypes import DType

_PORTABLE = {
    "load": """\
    if (!__builtin_memcmp(&mask, &(const $V){$on}, sizeof mask)) return *(const $view *)start;
    $V value = {0};
    $lane_view spare = 0;
    for (int lane = 0; lane < $lanes; lane++)
        value[lane] = *(const $lane_view *)ts_or_spare(mask[lane], start + lane * sizeof spare, &spare);
    return value;""",
    "store": """\
    $lane_view spare;
    if (!__builtin_memcmp(&mask, &(const $V){$on}, sizeof mask)) *($view *)start = value;
    else for (int lane = 0; lane < $lanes; lane++)
        *($lane_view *)ts_or_spare(mask[lane], start + lane * sizeof spare, &spare) = value[lane];""",
}
_AVX2 = {
    "load": "    return ($V)__builtin_ia32_maskload$letter$width((const void *)start, (N)mask);",
    "store": "    __builtin_ia32_maskstore$letter$width((void *)start, (N)mask, (N)value);",
}
_AVX512 = {
    "load": "    return ($V)__builtin_ia32_loaddqu$mode${bits}_mask((const void *)start, (N){0}, $mask_register);",
    "store": "    __builtin_ia32_storedqu$mode${bits}_mask((void *)start, (N)value, $mask_register);",
}
# By the bits of a lane: its C type, and its letters in the names of builtins.
_LANES = {8: ("char", "b", "qi"), 16: ("short", "w", "hi"), 32: ("int", "d", "si"), 64: ("long long", "q", "di")}
_OR_SPARE = """\
TS_SUPPORT inline void *ts_or_spare(bool is_on, uintptr_t address, void *spare) {
    return (void *)((uintptr_t)spare ^ ((address ^ (uintptr_t)spare) & -(uintptr_t)is_on));
}"""
_HEADS = {
    "load": "TS_SUPPORT inline $V $name(uintptr_t start, $V mask) {",
    "store": "TS_SUPPORT inline void $name(uintptr_t start, $V mask, $V value) {",
}


def lanes_type(dtype: DType) -> DType:
    """The integers that carry both the bits of a vector and its mask."""
    return dtypes.dtype(f"int{dtype.bits}").like(dtype)


def or_spare(unit: Unit) -> str:
    """The name of a function that points a lane that is off at a spare element, with no branch to mispredict."""
    return unit.define("ts_or_spare", lambda: _OR_SPARE)


def masked(unit: Unit, action: str, dtype: DType) -> str:
    """The name of a function that does the `action` "load" or "store" on vectors of `lanes_type(dtype)`."""
    name, vector = f"ts_{action}_masked_{dtype.bits}x{dtype.lanes}", lanes_type(dtype)
    lane, letter, mode = _LANES[dtype.bits]

    def text() -> str:
        or_spare(unit)
        body = _PORTABLE[action]
        if dtype.bytes in (16, 32, 64):
            is_avx2 = dtype.bits >= 32 and dtype.bytes < 64
            features = ["AVX2"] if is_avx2 else ["AVX512DQ", "AVX512BW", "AVX512VL"]
            test = " && ".join(f"defined __{feature}__" for feature in features)
            operand = f"    typedef {lane} N __attribute__((vector_size({dtype.bytes})));"
            body = "\n".join([f"#if {test}", operand, (_AVX2 if is_avx2 else _AVX512)[action], "#else", body, "#endif"])
        return Template(f"{_HEADS[action]}\n{body}\n}}").substitute(
            name=name,
            V=unit.c_type(vector),
            view=unit.view_type(unit.c_type(vector)),
            lane_view=unit.view_type(unit.c_type(vector.element)),
            lanes=dtype.lanes,
            on=", ".join(["-1"] * dtype.lanes),
            letter=letter,
            width="256" if dtype.bytes == 32 else "",
            mode=mode,
            bits=dtype.bytes * 8,
            mask_register=f"__builtin_ia32_cvt{letter}2mask{dtype.bytes * 8}((N)mask)",
        )

    return unit.define(name, text)
