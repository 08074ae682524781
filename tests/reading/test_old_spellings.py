"""The spellings of TVM 0.8 to 0.13."""

import numpy as np
import pytest

import tscript
from tscript.testing import assert_roundtrip

HEAD = '@T.prim_func\ndef f(A: T.Buffer[(6,), "int32"]) -> None:\n    '


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ('x = T.var("int32")\n    with T.let(x, A[5] + 2):\n        A[4] = x', (6,)),
        ('x = T.var("int32")\n    A[4] = T.let(x, A[5], x + 2)', (6,)),
        (
            'p = T.buffer_var("int32", "global")\n    with T.let(p, A.data):\n        A[4] = T.load("int32", p, 5) + 2',
            (6,),
        ),
        ('T.preflattened_buffer(A, [2, 3], dtype="int32", data=A.data)\n    A[4] = A[5] + 2', (2, 3)),
    ],
)
def test_it_reads_as_the_form_of_today(body, shape):
    function, data = tscript.parse(HEAD + body), np.arange(6, dtype="int32").reshape(shape)
    tscript.interpret(function)["f"](data)
    assert data.ravel().tolist() == [0, 1, 2, 3, 7, 5]
    assert_roundtrip(function)


@pytest.mark.parametrize(
    ("body", "version", "today"),
    [
        ("T.store(A.data, 0, 1, True)", "0.11", "A[i] = value"),
        ('with T.block([6], "A") as [vi]:\n        A[vi] = 0', "0.8", "T.axis.remap"),
        ("k = T.reduce_axis(0, 6)", "0.11", "T.axis.reduce"),
        ('t = T.allocate([4], "int32", "global")\n    t[0] = 1', "0.9", "T.decl_buffer"),
        ('t = T.allocate([4], "int32", "global")\n    A[0] = t[0]', "0.9", "T.decl_buffer"),
    ],
)
def test_it_is_refused_with_its_version_and_the_form_of_today(body, version, today):
    with pytest.raises(tscript.ScriptError) as caught:
        tscript.parse(HEAD + body)
    assert f"TVM {version}" in str(caught.value) and today in caught.value.hint
