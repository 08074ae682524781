"""An index wraps at the width of its type, as any integer does, and is checked and compared as what it wraps to."""

from itertools import product

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

NARROW = """
@T.prim_func
def accumulated(A: T.Buffer((600,), "int32"), n: T.int32, k: T.int32):
    for i in range(n):
        A[k] = A[k] + A[T.uint8(k)]

@T.prim_func
def forwarded(A: T.Buffer((600,), "int32"), n: T.int32, k: T.int32):
    A[k] = 0
    total = A[T.uint8(k)]
    for i in range(n):
        total += 1
    A[k] = total

@T.prim_func
def carried(A: T.Buffer((600,), "int32"), n: T.int32, k: T.int32):
    for i in range(n * 20):
        A[i + 257] = A[T.uint8(i + 256)] + A[i + 256]
"""


@in_every_engine
def test_two_indices_differ_if_one_wraps(engine):
    for name in "accumulated", "forwarded":
        loaded(engine, NARROW, checked=False)[name](found := np.ones(600, "int32"), 10, 300)
        assert (found[300], found.sum()) == (11, 610), name
    loaded(engine, NARROW, checked=False)["carried"](found := np.ones(600, "int32"), 10, 0)
    assert found[256:457].tolist() == list(range(1, 202))


INDICES = {
    "product": ("int64", "i * s + t"),
    "two_loops": ("int64", "i * s + j * t"),
    "both_counters": ("int64", "i * j * s + t"),
    "narrow_product": ("int32", "i * s * 65536 + j + t + t"),
    "narrow_under_a_condition": ("int32", "i * s + j + t"),
}
HOISTED = "".join(
    f"""
@T.prim_func
def {name}(A: T.Buffer(("n",), "int64"), B: T.Buffer((5, 3), "int64"), s: T.{dtype}, t: T.{dtype}):
    for i in range(5):
        if {"i % 4 == 0" if "condition" in name else True}:
            for j in range(3):
                B[i, j] = A[{index}]
"""
    for name, (dtype, index) in INDICES.items()
)
HOISTED += """
@T.prim_func
def between(A: T.Buffer(("n",), "int64"), start: T.int64, stop: T.int64, s: T.int64):
    for i in range(start, stop):
        A[(i - start) * s] += 1

@T.prim_func
def lanes(A: T.Buffer(("n",), "int64"), B: T.Buffer((2, 4), "int64"), s: T.int64):
    for i in range(2):
        B[i, 0:4] = A[T.Ramp(T.int64(i), s, 4)]
"""


@in_every_engine
@pytest.mark.parametrize("name", INDICES)
def test_a_check_before_the_loops_agrees_with_a_check_of_each_access(engine, name):
    dtype, index = INDICES[name]
    function, limits, source = loaded(engine, HOISTED)[name], np.iinfo(dtype), np.arange(64)
    values = 0, 1, -1, 7, 65536, limits.max // 2 + 1, limits.max // 2 + 2, limits.max, limits.min, limits.min + 1
    rows = slice(None, None, 4 if "condition" in name else 1)
    i, j = np.indices((5, 3), dtype)[:, rows]
    for s, t in product(values, repeat=2):
        expected, found = eval(index, {"i": i, "j": j, "s": s, "t": t}), np.zeros((5, 3), "int64")
        if ((expected >= 0) & (expected < 64)).all():
            function(source, found, s, t)
            np.testing.assert_array_equal(found[rows], expected)
        else:
            with pytest.raises(IndexError):
                function(source, found, s, t)


@in_every_engine
def test_counts_and_lanes_whose_ends_wrap(engine):
    module, memory = loaded(engine, HOISTED), np.zeros(64, "int64")
    module["between"](memory, 5, -(2**63), 1)
    module["between"](memory, 2**63 - 3, 2**63 - 1, 63)
    assert np.flatnonzero(memory).tolist() == [0, 63]
    for start, stop, step in (-(2**63), 2**63 - 1, -1), (-(2**63), 2**63 - 1, 1), (0, 2**60 + 1, 16):
        with pytest.raises(IndexError):
            module["between"](memory, start, stop, step)
    with pytest.raises(IndexError):
        module["lanes"](memory, np.zeros((2, 4), "int64"), (2**64 + 2) // 3)


CONDITIONAL = """
@T.prim_func
def rows(keep: T.Buffer(("h", "w"), "int32"), out: T.Buffer(("n",), "int32"), stride: T.int32):
    h, w = keep.shape
    for i, j in T.grid(h, w):
        if keep[i, j] > 0:
            out[i * stride * w + j] += keep[i, j]

@T.prim_func
def arms(x: T.Buffer(("m",), "int32"), out: T.Buffer(("n",), "int32"), rare: T.Buffer(("k",), "int32")):
    for i in range(x.shape[0]):
        if x[i] > 5:
            out[i] = 2
            rare[i] = 1
        elif x[i] > 0:
            out[i] = 1
        else:
            out[i] = -1
            rare[0] = 0

@T.prim_func
def narrowed(x: T.Buffer(("m",), "int32"), out: T.Buffer(("n",), "int32")):
    for i in range(x.shape[0]):
        if x[i] > 0:
            out[i] = i
        else:
            out[i] = -i
        x[i] = out[T.uint8(i)]
"""


@in_every_engine
def test_an_index_that_only_huge_arguments_make_wrap(engine):
    rows, keep = loaded(engine, CONDITIONAL)["rows"], np.array([[1, 0, 2, 3], [4, 5, 0, 6]], "int32")
    for stride, expected in (1, [1, 0, 2, 3, 4, 5, 0, 6]), (2**30, [5, 5, 2, 9, 0, 0, 0, 0]):  # 2**30 * 4 wraps to 0
        rows(keep, out := np.zeros(8, "int32"), stride)
        assert out.tolist() == expected


@in_every_engine
def test_only_a_store_that_every_arm_makes_is_checked_ahead(engine):
    arms, x = loaded(engine, CONDITIONAL)["arms"], np.array([7, 3, -1, 2], "int32")
    arms(x, out := np.zeros(4, "int32"), np.zeros(1, "int32"))
    assert out.tolist() == [2, 1, -1, 1]
    with pytest.raises(IndexError, match="out"):
        arms(x, np.zeros(3, "int32"), np.zeros(4, "int32"))
    loaded(engine, CONDITIONAL)["narrowed"](x := np.ones(300, "int32"), np.zeros(300, "int32"))
    assert x.tolist() == [i % 256 for i in range(300)]
