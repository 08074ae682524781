"""`loose=True` overlooks what TVM adds when it prints, and nothing else."""

import pytest

from tscript import assert_structural_equal, parse, structural_equal

WRITTEN = """
@T.prim_func
def f(A: T.Buffer((16,), "float32"), B: T.Buffer((16,), "float32"), m: T.int32, n: T.int32):
    T.func_attr({"target": T.target("cuda -arch=sm_80", host="llvm")})
    for i in range(1, n):
        for j in T.parallel(m + n + 1 + 1):
            with T.block("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi] = A[vj + 1] * T.float32(2)
"""
TARGET = """{"arch": "sm_80", "host": {"keys": ["cpu"], "kind": "llvm", "tag": ""}, "keys": ["cuda", "gpu"],
    "kind": "cuda", "max_num_threads": 1024, "tag": "", "thread_warp_size": 32}"""
PRINTED = f"""
@T.prim_func
def f(A: T.Buffer((16,), "float32"), B: T.Buffer((16,), "float32"), m: T.int32, n: T.int32):
    T.func_attr({{"target": T.target({TARGET})}})
    for i in range(1, 1 + (n - 1)):
        for j in T.parallel(n + m + 2):
            with T.block("B"):
                vi = T.axis.spatial((1, 1 + (n - 1)), i)
                vj = T.axis.spatial(n + m + 2, j)
                T.reads(A[vj + 1])
                T.writes(B[vi])
                B[vi] = A[vj + 1] * T.float32(2.0)
"""


def test_a_script_equals_what_tvm_would_print():
    assert not structural_equal(parse(WRITTEN), parse(PRINTED))
    assert_structural_equal(parse(WRITTEN), parse(PRINTED), loose=True)
    assert_structural_equal(parse(PRINTED), parse(WRITTEN), loose=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("vj + 1", "vj + 2"),
        ("vj + 1", "1 + vj"),
        ("B[vi] =", "B[vj] ="),
        ("float32(2)", "float32(3)"),
        ('(16,), "float32"), m', '(16,), "float64"), m'),
        ("(16,)", "(17,)"),
        ("range(1, n)", "range(1, n + 1)"),
        ("range(1, n)", "range(1, m)"),
        ("range(1, n)", "range(2, n)"),
        ("range(1, n)", "range(1, n, 2)"),
        ("range(1, n)", "range(1, T.int64(n))"),
        ("T.parallel", "T.serial"),
        ('"SS"', '"SR"'),
        ("sm_80", "sm_70"),
        (" -arch=sm_80", ""),
        ("sm_80", "sm_80 -max_num_threads=512"),
        (', host="llvm"', ""),
        ('"llvm"', '"c"'),
        ('"llvm"', '"llvm -mtriple=wasm32-unknown-unknown"'),
    ],
)
def test_a_real_change_is_still_a_difference(old, new):
    assert old in WRITTEN
    assert not structural_equal(parse(WRITTEN.replace(old, new)), parse(PRINTED), loose=True)
