"""The tests of a pass of one's own. Run them with `pytest examples`."""

import numpy as np
from hypothesis import given, settings
from split_loops import split_loops

import tscript
from tscript.passes import For, walk
from tscript.testing import assert_roundtrip, functions


@settings(max_examples=200, deadline=None, derandomize=True)
@given(functions())
def test_the_result_is_well_formed_and_reads_back(func):
    assert_roundtrip(split_loops(func))


def test_the_result_computes_the_same():
    prefix_sums = tscript.parse("""
@T.prim_func
def prefix_sums(a: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n,), "int32")
    for i in range(n):
        if i > 0:
            A[i] += A[i - 1]
""")
    assert isinstance(prefix_sums, tscript.PrimFunc)
    split = split_loops(prefix_sums)
    assert sum(isinstance(node, For) for node in walk(split)) == 2
    function = tscript.build(split)["prefix_sums"]
    for size in range(10):
        values = np.arange(size, dtype="int32")
        function(values)
        np.testing.assert_array_equal(values, np.arange(size).cumsum())
