"""Sums of narrow products are exact at the ends of their types, by whatever instruction."""

import itertools
import platform

import numpy as np
import pytest
from vectors.comparing import assert_agree, vector_nodes

import tscript
from tscript import ops

PAIRS = [("uint8", "int8"), ("int8", "uint8"), ("int8", "int8"), ("uint8", "uint8"), ("int16", "int16")]
PAIRS += [("int16", "uint8")]
ALONG = """
@T.prim_func
def along_{0}_{1}(A: T.Buffer(("n",), "{0}"), B: T.Buffer(("n",), "{1}"), out: T.Buffer((1,), "int32")):
    total = 1
    for k in T.vectorized(A.shape[0]):
        a = T.int32(A[k])
        total += a * T.int32(B[k])
    out[0] = total
"""
SCRIPT = "".join(itertools.starmap(ALONG.format, PAIRS))
SCRIPT += """
@T.prim_func
def nibbles(Q: T.Buffer(("n",), "uint8"), X: T.Buffer((2, "n"), "int8"), out: T.Buffer((1,), "int32")):
    total = 0
    for k in T.vectorized(Q.shape[0]):
        total += (T.int32(Q[k] & 15) - 8) * T.int32(X[0, k]) + T.int32(Q[k] >> 4) * T.int32(X[1, k])
    out[0] = total

@T.prim_func
def across(A: T.Buffer((4,), "uint8"), B: T.Buffer(("n", 4), "int8"), out: T.Buffer(("n",), "int32")):
    for j in T.vectorized(B.shape[0]):
        for t in range(4):
            out[j] += T.int32(A[t]) * T.int32(B[j, t])

@T.prim_func
def named(A: T.Buffer((4,), "uint8"), B: T.Buffer(("n", 4), "int8"), out: T.Buffer(("n",), "int32")):
    for j in T.vectorized(B.shape[0]):
        out[j] = T.dp4a(A[0:4], B[j, 0:4], out[j])
"""
TARGETS = [{"vector_bits": 256}] + [{"vector_bits": 128, "cpu": "x86-64"}] * (platform.machine() == "x86_64")


def extremes(dtype, count, seed):
    """Long runs of each end, which would saturate a narrow sum, and then anything."""
    info, random = np.iinfo(dtype), np.random.default_rng(seed)
    ends = np.repeat([info.min, info.max] * 2 if seed else [info.min] * 2 + [info.max] * 2, 8)
    return np.concatenate([ends, random.integers(info.min, info.max, count - 32, endpoint=True)]).astype(dtype)


def result(name, args, options):
    assert any(getattr(node, "op", None) is ops.DOT_PRODUCT for node in vector_nodes(SCRIPT, name, **options))
    return assert_agree(SCRIPT, name, args, **options)[-1].tolist()


@pytest.mark.parametrize("options", TARGETS, ids=str)
def test_sums_along_the_loop(options):
    for left, right in PAIRS:
        a, b = extremes(left, 103, 0), extremes(right, 103, 1)
        expected = (1 + a.astype("int64") @ b).astype("int32")
        assert result(f"along_{left}_{right}", [a, b, np.zeros(1, "int32")], options) == [expected]
    q, x = extremes("uint8", 103, 0), np.stack([extremes("int8", 103, 1)] * 2)
    expected = (q.astype(int) % 16 - 8) @ x[0] + q.astype(int) // 16 @ x[1]
    assert result("nibbles", [q, x, np.zeros(1, "int32")], options) == [expected]


@pytest.mark.parametrize("options", TARGETS, ids=str)
@pytest.mark.parametrize("name", ["across", "named"])
def test_sums_in_each_lane(name, options):
    a, b = np.array([255, 255, 0, 201], "uint8"), extremes("int8", 76, 0).reshape(19, 4)
    assert result(name, [a, b, np.ones(19, "int32")], options) == (1 + b.astype(int) @ a).tolist()


INTRINSICS = """
@T.prim_func
def words(a: T.uint32, b: T.int32) -> T.int32:
    return T.dp4a(a, b) + T.dot_product(T.reinterpret("uint8x4", a), T.reinterpret("int8x4", b), 0) * 1000

@T.prim_func
def fused(x: T.float32) -> T.float32:
    square = T.call_llvm_pure_intrin("float32", "llvm.fmuladd", T.uint32(3), x, x, T.float32(-1))
    return T.call_llvm_pure_intrin("float32", "llvm.fabs", square)
"""


@pytest.mark.parametrize("engine", [tscript.interpret, lambda module: tscript.build(module, exact=True)])
def test_intrinsics(engine):
    module = engine(tscript.parse(INTRINSICS))
    assert module["words"](0xFF000201, 0x0207FD05) == (5 - 6 - 2) + (5 - 6 + 510) * 1000
    assert module["fused"](1 - 2**-13) == 2**-12 - 2**-26


def test_operands_that_do_not_fit_are_refused():
    with pytest.raises(tscript.ScriptError, match="not int8x4, int16x2 and int32"):
        tscript.parse(INTRINSICS.replace('"int8x4"', '"int16x2"').replace('"uint8x4"', '"int8x4"'))
    with pytest.raises(tscript.ScriptError, match=r"T\.dp4a cannot be built"):
        tscript.build(tscript.parse(INTRINSICS.replace("dp4a(a, b)", "dp4a(a, 1.5)")))
