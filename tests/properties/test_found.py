"""Faults that generated programs and TVM's prints have shown."""

import numpy as np
import pytest

import tscript


def test_a_shuffle_of_the_variable_of_a_vectorized_loop():
    func = tscript.parse("""
@T.prim_func
def f(A: T.Buffer((8,), "int32")):
    for i in T.vectorized(8):
        A[i] = T.Shuffle([T.Ramp(i, 10, 2)], [1])
""")
    tscript.build(func)["f"](values := np.zeros(8, "int32"))
    assert values.tolist() == list(range(10, 18))


def test_a_shape_names_a_later_parameter():
    func = tscript.parse('@T.prim_func\ndef f(A: T.Buffer(("n",), "int32"), n: T.int64):\n    A[n - 1] = 0')
    assert func.params[0].buffer.shape[0] is func.params[1].var


def test_an_option_of_a_type_is_a_plain_bool():
    with pytest.raises(tscript.ScriptError, match="True or False"):
        tscript.parse("@T.prim_func\ndef f(x: T.int32):\n    n = T.int32(is_size_var=x)")
