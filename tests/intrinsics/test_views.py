"""The address of a matched view is that of its first element, however little of its layout it declares."""

import numpy as np
import pytest

import tscript

VIEWS = tscript.parse("""
@T.prim_func
def plain(X: T.Buffer((8, 8), "int32")):
    V = T.match_buffer(X[3, 5:7], (2,), "int32")
    first = T.decl_buffer((2,), "int32", data=V.data)
    first[1] = 1

@T.prim_func
def nested(X: T.Buffer((8, 8), "int32")):
    V = T.match_buffer(X[2:6, 4:8], (4, 4), "int32")
    W = T.match_buffer(V[1, 1:3], (2,), "int32", offset_factor=1)
    first = T.decl_buffer((2,), "int32", data=W.access_ptr("w"))
    first[1] = 1

@T.prim_func
def nested_strides(X: T.Buffer((8, 8), "int32")):
    V = T.match_buffer(X[1:5, 4:8], (4, 4), "int32", offset_factor=1)
    W = T.match_buffer(V[1:3, 1:3], (2, 2), "int32", strides=["s", 1], offset_factor=1)
    whole = T.decl_buffer((64,), "int32", data=W.data)
    whole[W.elem_offset + W.strides[0] + 1] = 1
""")


@pytest.mark.parametrize("engine", [tscript.build, tscript.interpret])
def test_each_reaches_the_same_element(engine):
    for name, function in engine(VIEWS).items():
        function(x := np.zeros((8, 8), "int32"))
        assert np.argwhere(x).tolist() == [[3, 6]], name
