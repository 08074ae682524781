"""Loads of elements at a vector of offsets, by one instruction where the CPU has it."""

from __future__ import annotations

from string import Template

from tscript.backend_c.masked_access import lanes_type
from tscript.backend_c.unit import Unit
from tscript.core.dtypes import DType

# By the bits of an offset, the bits of an element and the lanes: what it needs, and its names in gcc and in clang.
# Fewer lanes than eight are as fast one by one.
_BUILTINS = {
    (32, 32, 8): ("__AVX2__", "gathersiv8si", "gatherd_d256"),
    (32, 32, 16): ("__AVX512DQ__", "gathersiv16si"),
    (32, 64, 8): ("__AVX512DQ__", "gathersiv8di"),
    (64, 32, 8): ("__AVX512DQ__ && defined __AVX512VL__", "gatherdiv16si"),
    (64, 64, 8): ("__AVX512DQ__", "gatherdiv8di"),
}
_TEXT = """\
TS_VECTOR $V $name(uintptr_t start, $O offsets, $V mask) {
    typedef $element N __attribute__((vector_size(sizeof mask), unused));
    typedef $offset P __attribute__((vector_size(sizeof offsets), unused));
#if 0
$native
#else
    $V value = {0};
    for (int lane = 0; lane < $lanes; lane++)
        if (mask[lane]) value[lane] = *(const $view *)(start + (uintptr_t)offsets[lane] * $size);
    return value;
#endif
}"""
_NATIVE = """\
#elif defined {feature} && __has_builtin(__builtin_ia32_{builtin})
    return ($V)__builtin_ia32_{builtin}((N){{0}}, (const void *)start, (P)offsets, $on, $size);"""


def has_gather(unit: Unit, offsets: DType, dtype: DType) -> bool:
    is_native = offsets.kind == "int" and (offsets.bits, dtype.bits, dtype.lanes) in _BUILTINS
    return is_native and unit.machine.has_gathers and max(dtype.bytes, offsets.bytes) * 8 <= unit.machine.vector_bits


def gather(unit: Unit, offsets: DType, dtype: DType) -> str:
    """The name of a function that gives a vector of `lanes_type(dtype)`. Lanes that are off read nothing."""
    name, vector = f"ts_gather_{dtype.bits}x{dtype.lanes}_by_{offsets.bits}", lanes_type(dtype)
    feature, *builtins = _BUILTINS[offsets.bits, dtype.bits, dtype.lanes]
    native = "\n".join(_NATIVE.format(feature=feature, builtin=builtin) for builtin in builtins)
    words, letter = {32: "int", 64: "long long"}, "q" if dtype.bits == 64 else "d"

    def text() -> str:
        return Template(_TEXT.replace("$native", native)).substitute(
            name=name,
            V=unit.c_type(vector),
            O=unit.c_type(offsets),
            view=unit.view_type(unit.c_type(vector.element)),
            element=words[dtype.bits],
            offset=words[offsets.bits],
            lanes=dtype.lanes,
            size=dtype.element.bytes,
            on="(N)mask" if feature == "__AVX2__" else f"__builtin_ia32_cvt{letter}2mask{dtype.bytes * 8}((N)mask)",
        )

    return unit.define(name, text)
