"""Bytes that are computed in 16 bits, and searches for an extreme that keep its place, against NumPy."""

import numpy as np
import pytest
from vectors.comparing import assert_agree, vector_nodes

OPTIONS = {"exact": True, "vector_bits": 256}
MEAN = """
@T.prim_func
def mean_{0}(A: T.Buffer(("n", 3), "uint8"), B: T.Buffer(("n",), "uint8")):
    for i in T.vectorized(A.shape[0]):
        total = 0
        for c in range(3):
            total += T.int32(A[i, c]) * {0}
        B[i] = T.min(total // {0} - 300, 255) if total > 400 * {0} else 7
"""
SEARCH = """
@T.prim_func
def search_{0}(A: T.Buffer(("n",), "float32"), out: T.Buffer((2,), "float32")):
    top = A[0]
    place = 0
    for i in T.vectorized(1, A.shape[0], annotations={{"tscript.vectors": 3}}):
        if A[i] {1} top:
            top = A[i]
            place = i
    out[0] = top
    out[1] = place
"""
SCRIPT = MEAN.format(85) + MEAN.format(86) + SEARCH.format("first", ">") + SEARCH.format("last", "<=")


@pytest.mark.parametrize(("weight", "lanes"), [(85, 16), (86, 8)])
def test_sums_are_narrowed_only_if_they_fit(weight, lanes):
    name, pixels = f"mean_{weight}", np.random.default_rng(0).integers(0, 256, (39, 3), "uint8")
    pixels[::5], total = 255, pixels.sum(axis=1, dtype=int)
    total[::5] = 765
    assert max(node.dtype.lanes for node in vector_nodes(SCRIPT, name, **OPTIONS)) == lanes
    found = assert_agree(SCRIPT, name, [pixels, np.zeros(39, "uint8")], **OPTIONS)[1]
    np.testing.assert_array_equal(found, np.where(total > 400, np.minimum(total - 300, 255), 7))


@pytest.mark.parametrize("count", [1, 6, 61])
def test_ties_go_as_in_order(count):
    for seed in range(4):
        values = np.random.default_rng(seed).integers(0, 9, count).astype("float32")
        values[3::7] = np.nan
        first = assert_agree(SCRIPT, "search_first", [values, np.zeros(2, "float32")], **OPTIONS)[1]
        last = assert_agree(SCRIPT, "search_last", [values, np.zeros(2, "float32")], **OPTIONS)[1]
        assert first.tolist() == [np.nanmax(values), np.nanargmax(values)]
        assert last.tolist() == [np.nanmin(values), count - 1 - np.nanargmin(values[::-1])]
