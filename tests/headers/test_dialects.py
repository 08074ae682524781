"""Headers that the compiler reads and libclang does not."""

import shutil

import numpy as np
import pytest

import tscript

ATOMIC = """
#include <stdatomic.h>
static inline int bump(int *count) { return atomic_fetch_add((atomic_int *)count, 2); }
"""
ARM = """
#include <arm_neon.h>
#include <arm_sve.h>
static inline float neon_sum(const float *p) { float32x4x2_t v = vld2q_f32(p); return vaddvq_f32(v.val[0]); }
static inline svfloat32_t twice(svfloat32_t v) { return svadd_x(svptrue_b32(), v, v); }
static inline float sve_sum(const float *p) { return svaddv(svptrue_b32(), twice(svld1(svptrue_b32(), p))); }
typedef float32x4_t four;
float neon_pointer(four *v);
float sve_pointer(svfloat32_t *v);
#define renamed neon_pointer
"""
CROSS = "aarch64-linux-gnu-gcc"


def calling(name, result, dtype):
    head = f'@T.prim_func\ndef f(A: T.Buffer((64,), "{dtype}")):'
    return tscript.parse(f'{head}\n    T.ret(T.call_extern("{result}", "{name}", A.data))')


def test_an_inline_function_may_use_atomics(tmp_path):
    (header := tmp_path / "count.h").write_text(ATOMIC)
    counts = np.full(64, 5, "int32")
    assert tscript.build(calling("bump", "int32", "int32"), headers=[header])["f"](counts) == 5 and counts[0] == 7
    header.write_text(f"{ATOMIC}mystery_t broken(void);\n")
    with pytest.raises(tscript.ScriptError, match="mystery_t") as caught:
        tscript.build(calling("bump", "int32", "int32"), headers=[header])
    assert caught.value.line == 4


@pytest.mark.skipif(not shutil.which(CROSS), reason=f"needs {CROSS}")
def test_a_header_may_use_neon_and_sve(tmp_path):
    (header := tmp_path / "arm.h").write_text(ARM)
    options = {"headers": [header], "compiler": CROSS, "cpu": "armv8.2-a+sve"}
    for name in ("neon_sum", "sve_sum"):
        tscript.export(calling(name, "float32", "float32"), tmp_path / "k.c", **options)
        assert f"({name})(" in (tmp_path / "k.c").read_text()
    for name in ("renamed", "sve_pointer"):  # libclang reads both as taking an `int *`
        with pytest.raises(tscript.ScriptError, match="a type that only the compiler knows"):
            tscript.export(calling(name, "float32", "int32"), tmp_path / "k.c", **options)
