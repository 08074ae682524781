"""Strides, rows and gathers in vectorized loops: their results, and that they move whole vectors."""

import shutil

import numpy as np
import pytest
from vectors.comparing import assert_agree, widened

from tscript import ops
from tscript.nodes import Call, Load, Store
from tscript.nodes.traversal import walk

OPTIONS = {"exact": True, "vector_bits": 256}
KERNEL = """
@T.prim_func
def {name}_{dtype}(A: T.Buffer(("n", {width}), "{dtype}"), B: T.Buffer(("n", {width}), "{dtype}")):
    for i in T.vectorized(A.shape[0]):
        {body}
"""
BODIES = {
    "pairs": (2, "B[i, 1] = A[i, 0] - A[i, 1]\n        B[i, 0] = B[i, 0] + B[i, 1]"),
    "triples": (3, "for c in range(3):\n            B[i, c] = A[i, 2 - c] + B[i, c]"),
    "quads": (4, "for c in range(4):\n            B[i, c] = A[i, c] - A[A.shape[0] - 1 - i, 1]"),
    "gaps": (3, "B[i, 0] = A[i, 2]\n        B[i, 2] = T.Cast(A.dtype, T.int32(A[i, 0]) + T.int32(A[i, 2]) >> 1)"),
    "rows": ('"m"', "for j in range(1, A.shape[1]):\n            B[i, j] = B[i, j - 1] + A[i, j]"),
}
CASES = [(name, dtype) for name in BODIES for dtype in ("float32", "int16")]
CASES += [("triples", "uint8"), ("gaps", "uint8"), ("quads", "float64"), ("rows", "float64"), ("pairs", "float16")]
SCRIPT = "".join(KERNEL.format(name=n, dtype=t, width=BODIES[n][0], body=BODIES[n][1]) for n, t in CASES)
SCRIPT += """
@T.prim_func
def gather(table: T.Buffer(("m",), "float32"), at: T.Buffer(("n",), "int32"), out: T.Buffer(("n",), "float32")):
    for i in T.vectorized(at.shape[0]):
        out[i] = table[at[i]] if at[i] >= 0 else table[i % 2]
"""


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_results(name, dtype):
    width, random = 11 if name == "rows" else BODIES[name][0], np.random.default_rng(0)
    for n in 32, 45:
        assert_agree(SCRIPT, f"{name}_{dtype}", [*random.integers(0, 100, (2, n, width)).astype(dtype)], **OPTIONS)


@pytest.mark.parametrize("name", ["pairs", "triples", "quads", "rows"])
def test_whole_vectors_are_stored(name):
    nodes = list(walk(widened(SCRIPT, **OPTIONS)[f"{name}_float32"].body))
    indices = [node.indices[0] for node in nodes if isinstance(node, Store) and node.predicate is None]
    strides = [index.args[1] for index in indices if isinstance(index, Call) and index.op is ops.RAMP]
    contiguous = sum(getattr(stride, "value", None) == 1 for stride in strides)
    assert contiguous == {"pairs": 2, "triples": 3, "quads": 4, "rows": 8 + 4}[name]  # the last rows go in fours
    assert any(isinstance(node, Load) and node.dtype.is_vector for node in nodes)


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_a_gather_with_either_compiler():
    script = SCRIPT[SCRIPT.rindex("@T") :]
    table, at = np.arange(5, dtype="float32") * 1.5, np.arange(19, dtype="int32") % 7 - 2
    for compiler in "", "clang":
        found = assert_agree(script, "gather", [table, at, np.zeros(19, "float32")], compiler=compiler, **OPTIONS)
        np.testing.assert_array_equal(found[2], table[np.where(at >= 0, at, np.arange(19) % 2)])


MASKED = """
@T.prim_func
def {0}(A: T.Buffer(("n",), "{0}"), at: T.Buffer(("n",), "int64"),
        B: T.Buffer(("n", 2), "{0}"), C: T.Buffer(("m",), "{0}")):
    for i in T.vectorized(A.shape[0]):
        if A[i] > 50 and i % 3 != 1:
            C[i] = T.max(A[i], C[i])
    for i in T.vectorized(A.shape[0]):
        if A[i] > 20:
            B[i, 1] = T.min(B[i, 0], C[at[i]])
"""


@pytest.mark.parametrize("compiler", [name for name in ("gcc", "clang") if shutil.which(name)])
def test_lanes_that_are_off_touch_nothing(compiler):
    dtypes, random = ("uint8", "int16", "float32"), np.random.default_rng(0)
    script = "".join(map(MASKED.format, dtypes))
    for dtype in dtypes:
        A = np.concatenate([random.integers(0, 100, 150), np.zeros(41)]).astype(dtype)  # `C` ends before these zeros
        at = np.where(A > 20, random.integers(0, 150, 191), 2**40)
        B, C = (random.integers(0, 100, shape).astype(dtype) for shape in ((191, 2), 150))
        assert_agree(script, dtype, [A, at, B, C], compiler=compiler, exact=True)
