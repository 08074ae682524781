"""The Machine that a build's options stand for."""

from __future__ import annotations

import platform
from dataclasses import replace
from functools import cache

from tscript.core.diagnostics import BuildError
from tscript.core.options import NATIVE, Options
from tscript.machine.caches import Caches, host_caches
from tscript.machine.records import Machine
from tscript.machine.toolchain import Compiler, find_compiler

MINIATURE = "miniature"  # a CPU to lower for, on which tiles and threads pay at sizes that the interpreter can run

_FEATURE_MACROS = {
    "sse2": "__SSE2__",
    "ssse3": "__SSSE3__",
    "avx2": "__AVX2__",
    "fma": "__FMA__",
    "f16c": "__F16C__",
    "avxvnni": "__AVXVNNI__",
    "avx512f": "__AVX512F__",
    "avx512bw": "__AVX512BW__",
    "avx512vnni": "__AVX512VNNI__",
    "neon": "__ARM_NEON",
    "dotprod": "__ARM_FEATURE_DOTPROD",
    "i8mm": "__ARM_FEATURE_MATMUL_INT8",
}
_AVX2 = frozenset(("sse2", "ssse3", "avx2", "fma", "f16c"))
# The x86-64 levels 1, 3 and 4, with the smaller caches among the CPUs that have them.
_TYPICAL = {
    128: Machine(frozenset(("sse2",)), 128, Caches(32 << 10, 256 << 10)),
    256: Machine(_AVX2, 256, Caches(32 << 10, 512 << 10)),
    512: Machine(_AVX2 | {"avx512f", "avx512bw"}, 512, Caches(32 << 10, 1 << 20)),
}
_NEON_CACHES = Caches(64 << 10, 512 << 10)
_MINIATURE_CACHES = Caches(256, 1 << 10)
_ARCHITECTURE_MACROS = {"x86_64": "__x86_64__", "aarch64": "__aarch64__"}


def typical_machine(vector_bits: int) -> Machine:
    """An x86-64 CPU with vectors of this width, which is the same wherever tscript runs."""
    return _TYPICAL[vector_bits]


def machine_for(options: Options) -> Machine:
    """The target of the options' compiler and CPU. Lowering needs no compiler: without one, it is a typical CPU."""
    if options.cpu == MINIATURE:
        return replace(machine_for(replace(options, cpu=NATIVE)), caches=_MINIATURE_CACHES, task_work=16)
    try:
        compiler = find_compiler(options.compiler, options.cpu)
    except BuildError:
        return typical_machine(options.vector_bits)
    return _target(compiler, options.vector_bits, options.cpu == NATIVE)


@cache
def _target(compiler: Compiler, vector_bits: int, is_native: bool) -> Machine:
    if vector_bits > compiler.vector_bits:
        return typical_machine(vector_bits)
    features = frozenset(name for name, macro in _FEATURE_MACROS.items() if compiler.defines(macro))
    caches = _NEON_CACHES if "neon" in features else typical_machine(compiler.vector_bits).caches
    # A cross compiler has no native CPU.
    is_host = is_native and compiler.defines(_ARCHITECTURE_MACROS.get(platform.machine(), ""))
    return Machine(features, vector_bits, host_caches(caches) if is_host else caches)
