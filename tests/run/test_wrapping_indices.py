"""An index wraps at the width of its type, as any integer does, and is checked and compared as what it wraps to."""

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
