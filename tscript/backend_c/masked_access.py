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
    for (int lane = 0; lane < $lanes; lane++)
        if (mask[lane]) value[lane] = ((const $lane_view *)start)[lane];
    return value;""",
    "store": """\
    if (!__builtin_memcmp(&mask, &(const $V){$on}, sizeof mask)) *($view *)start = value;
    else for (int lane = 0; lane < $lanes; lane++)
        if (mask[lane]) (($lane_view *)start)[lane] = value[lane];""",
}
_AVX2 = {
    "load": "    return ($V)__builtin_ia32_maskload$letter$width((const void *)start, (N)mask);",
    "store": "    __builtin_ia32_maskstore$letter$width((void *)start, (N)mask, (N)value);",
}
_AVX512 = {
    "load": "    return ($V)__builtin_ia32_loaddqu${mode}512_mask((const void *)start, (N){0}, $bits);",
    "store": "    __builtin_ia32_storedqu${mode}512_mask((void *)start, (N)value, $bits);",
}
_HEADS = {
    "load": "TS_SUPPORT inline $V $name(uintptr_t start, $V mask) {",
    "store": "TS_SUPPORT inline void $name(uintptr_t start, $V mask, $V value) {",
}


def lanes_type(dtype: DType) -> DType:
    """The integers that carry both the bits of a vector and its mask."""
    return dtypes.dtype(f"int{dtype.bits}").like(dtype)


def masked(unit: Unit, action: str, dtype: DType) -> str:
    """The name of a function that does the `action` "load" or "store" on vectors of `lanes_type(dtype)`."""
    name, vector, is_long = f"ts_{action}_masked_{dtype.bits}x{dtype.lanes}", lanes_type(dtype), dtype.bits == 64
    letter = "q" if is_long else "d"

    def text() -> str:
        body = _PORTABLE[action]
        if dtype.bits >= 32 and dtype.bytes in (16, 32, 64):
            feature, native = ("__AVX512DQ__", _AVX512) if dtype.bytes == 64 else ("__AVX2__", _AVX2)
            operand = f"    typedef {'long long' if is_long else 'int'} N __attribute__((vector_size({dtype.bytes})));"
            body = "\n".join([f"#ifdef {feature}", operand, native[action], "#else", body, "#endif"])
        return Template(f"{_HEADS[action]}\n{body}\n}}").substitute(
            name=name,
            V=unit.c_type(vector),
            view=unit.view_type(unit.c_type(vector)),
            lane_view=unit.view_type(unit.c_type(vector.element)),
            lanes=dtype.lanes,
            on=", ".join(["-1"] * dtype.lanes),
            letter=letter,
            width="256" if dtype.bytes == 32 else "",
            mode="di" if is_long else "si",
            bits=f"__builtin_ia32_cvt{letter}2mask512((N)mask)",
        )

    return unit.define(name, text)
