"""Text that TVM gives a meaning which is easy to miss."""

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

import tscript

MATH = """
@T.prim_func
def f(A: T.Buffer((3,), "int32"), B: T.Buffer((3,), "float32"), C: T.Buffer((3,), "int32")):
    for i in range(3):
        B[i] = T.exp(A[i] % 3) / 2
        C[i] = T.sqrt(A[i])
"""
LATER_SIZE = """
from tvm.script import tirx as T
m, n = TypeVar("m"), TypeVar("n")
@T.prim_func(s_tir=True)
def f(A: T.Buffer(("n + m",), "int32"), B: T.Buffer((n,), "int32"), m: T.int64):
    for i in range(n):
        B[i] = A[i + m]
"""
TILE = """
@T.prim_func
def f(A: T.Buffer((2, 4, 4), "int8"), B: T.Buffer((16,), "int8"), C: T.Buffer((4, 2), "int8")):
    B[0:16] = A.vload([1, 0, 0], "int8x16")
    C.vstore([1, 0], A.vload([0, 3, 0], "int8x4"))
"""


@in_every_engine
def test_math_of_an_integer_is_a_float(engine):
    a, b, c = np.array([1, 2, 46340**2 - 1], "int32"), np.zeros(3, "float32"), np.zeros(3, "int32")
    loaded(engine, MATH)["f"](a, b, c)
    np.testing.assert_allclose(b, np.exp(a % 3) / 2, rtol=1e-6)
    assert c.tolist() == [1, 1, 46339]


def test_math_that_must_be_an_integer_is_cut_with_a_warning():
    with pytest.warns(tscript.ScriptWarning, match="cut to an integer"):
        function = tscript.parse('@T.prim_func\ndef f(A: T.Buffer(4, "int32"), n: T.int32):\n  return A[T.sqrt(n)]')
    assert tscript.interpret(function)["f"](np.array([5, 6, 7, 8], "int32"), 8) == 7
    assert tscript.structural_equal(tscript.parse(function.script()), function)


@in_every_engine
def test_a_size_may_name_a_later_parameter(engine):
    b = np.zeros(2, "int32")
    loaded(engine, LATER_SIZE)["f"](np.arange(5, dtype="int32"), b, 3)
    assert b.tolist() == [3, 4]


@in_every_engine
def test_a_vector_spans_the_rows_of_a_tile(engine):
    a, b, c = np.arange(32, dtype="int8").reshape(2, 4, 4), np.zeros(16, "int8"), np.zeros((4, 2), "int8")
    loaded(engine, TILE)["f"](a, b, c)
    assert b.tolist() == list(range(16, 32))
    assert c.tolist() == [[0, 0], [12, 13], [14, 15], [0, 0]]


@pytest.mark.parametrize("dialect", ["classic", "tirx"])
@pytest.mark.parametrize("text", [MATH, LATER_SIZE, TILE], ids=["math", "later size", "tile"])
def test_each_prints_back(text, dialect):
    function = tscript.parse(text)
    tscript.assert_structural_equal(tscript.parse(function.script(dialect)), function)
