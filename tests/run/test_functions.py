"""Returns, calls between functions, views and threads of a GPU, with results worked out on paper."""

from functools import cache

import numpy as np
import pytest

import tscript

SCRIPT = """
@T.prim_func(private=True)
def total(row: T.Buffer(("n",), "int32", strides=("step",))) -> T.int64:
    result = T.int64(0)
    for i in range(row.shape[0]):
        result += row[i]
    return result

@T.prim_func
def column_totals(x: T.Buffer((2, 3), "int32"), out: T.Buffer((3,), "int64")):
    for j in range(3):
        column = T.decl_buffer((2,), "int32", data=x.data, strides=(3,), elem_offset=j)
        out[j] = total(column)

@T.prim_func(private=True)
def first_of_four(x: T.Buffer((4,), "int32")) -> T.int32:
    return x[0]

@T.prim_func
def first(x: T.Buffer(("n",), "int32")) -> T.int32:
    return first_of_four(x) if x.shape[0] >= 4 else -1

@T.prim_func
def gcd(a: T.int32, b: T.int32):
    while True:
        if b == 0:
            return a
        a, b = b, a % b

@T.prim_func
def stepped(start: T.int32, stop: T.int32, step: T.int32) -> T.int32:
    digits = 0
    for i in range(start, stop, step):
        digits = digits * 10 + i
    return digits

@T.prim_func
def nested_views(x: T.Buffer((4, 4), "int32")):
    for i in range(2):
        with T.block("outer"):
            half = T.match_buffer(x[2 * i : 2 * i + 2, 0:4], (2, 4), "int32")
            with T.block("inner"):
                corner = T.match_buffer(half[1, 2:4], (2,), "int32")
                corner[1] = i + 1

@T.prim_func
def launched(x: T.Buffer((6,), "int32")):
    thread = T.env_thread("threadIdx.x")
    with T.launch_thread(thread, 6):
        x[thread] = thread
    T.launch_thread(thread, 3)
    x[thread] *= 10
"""


@cache
def built():
    return tscript.build(tscript.parse(SCRIPT))


def test_a_strided_view_is_passed_with_its_sizes():
    out = np.zeros(3, "int64")
    built()["column_totals"](np.arange(6, dtype="int32").reshape(2, 3), out)
    assert out.tolist() == [3, 5, 7]


def test_a_call_checks_sizes_only_when_it_is_made():
    assert built()["first"](np.arange(7, 11, dtype="int32")) == 7
    assert built()["first"](np.arange(3, dtype="int32")) == -1
    with pytest.raises(ValueError, match=r"needs x.shape\[0\] to be 4, but it is 5"):
        built()["first"](np.arange(5, dtype="int32"))


def test_an_endless_loop_needs_no_return_after_it():
    assert built()["gcd"](84, 36) == 12


def test_steps_count_as_in_python():
    assert [built()["stepped"](*bounds) for bounds in ((1, 8, 3), (9, 2, -3), (5, 5, 1))] == [147, 963, 0]
    with pytest.raises(ValueError, match="step of a loop cannot be zero"):
        built()["stepped"](0, 1, 0)


def test_views_of_views_reach_their_source():
    x = np.zeros((4, 4), "int32")
    built()["nested_views"](x)
    assert x[:, 3].tolist() == [0, 1, 0, 2] and x.sum() == 3


def test_launches_run_as_loops():
    x = np.zeros(6, "int32")
    built()["launched"](x)
    assert x.tolist() == [0, 10, 20, 3, 4, 5]


@pytest.mark.parametrize(
    ("header", "body", "message"),
    [
        ("() -> T.int32", "return T.float32(1.5)", "declared as int32, but this is float32"),
        ("() -> T.int32", "return", "returns nothing"),
        ("(n: T.int32)", "if n > 0:\n        return 1\n    return 'one'", "an earlier return gives int32"),
        ("(n: T.int32)", "for i in range(n):\n        return i", "can reach its end"),
        ("()", "return T.Ramp(0, 1, 4)", "can return an integer, a float"),
        ("(x: T.Buffer((4,), 'int32'))", "f(T.alloc_buffer((5,), 'int32'))", r"shape\[0\] to be 4"),
        ("(x: T.Buffer((4,), 'int32'))", "f(T.alloc_buffer((4,), 'int8'))", "is int8 with 1 dimensions"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(header, body, message):
    with pytest.raises(tscript.ScriptError, match=message):
        tscript.lower(tscript.parse(f"@T.prim_func\ndef f{header}:\n    {body}\n"))
