"""What a wrong index, a false promise or overlapping arguments give: an error, or the result of running in order."""

from functools import cache

import numpy as np
import pytest
from run.kernels import KERNELS, SOFTMAX

import tscript
from tscript import ops
from tscript.nodes import Call, For
from tscript.nodes.traversal import walk

SCRIPT = """
@T.prim_func
def gather(x: T.Buffer(("m",), "int32"), at: T.Buffer(("n",), "int32"), out: T.Buffer(("n",), "int32")):
    for i in T.vectorized(out.shape[0]):
        out[i] = x[at[i]]

@T.prim_func
def scatter(at: T.Buffer(("n",), "int32"), out: T.Buffer(("m",), "int32")):
    for i in T.parallel(at.shape[0]):
        out[at[i]] = i

@T.prim_func
def copy(x: T.Buffer(("m",), "int32"), out: T.Buffer(("n",), "int32")):
    for i in range(out.shape[0]):
        out[i] = x[i]

@T.prim_func
def search(x: T.Buffer((4,), "int32"), limit: T.int32) -> T.int32:
    for i in range(limit):
        if x[i] < 0:
            return i
    return -1

@T.prim_func
def past_a_view(x: T.Buffer((8,), "int32"), i: T.int32) -> T.int32:
    tail = T.decl_buffer((8,), "int32", data=x.data, elem_offset=4)
    return tail[i]

@T.prim_func
def false_promises(x: T.Buffer((64,), "int32"), total: T.Buffer((1,), "int32")):
    for i in T.vectorized(63):
        x[i + 1] += x[i]
    for i in T.parallel(64):
        total[0] += x[i]

@T.prim_func
def histogram(at: T.Buffer((64,), "int32"), counts: T.Buffer((4,), "int32")):
    for i in T.vectorized(64):
        counts[at[i]] += 1

@T.prim_func
def shared_scratch(x: T.Buffer((64,), "int32"), out: T.Buffer((64,), "int32")):
    previous = T.alloc_buffer((65,), "int32")
    previous[0] = -1
    for i in T.parallel(64):
        previous[i + 1] = x[i]
        out[i] = previous[i]

@T.prim_func
def increment(x: T.Buffer(("n",), "int32"), out: T.Buffer(("n",), "int32")):
    for i in range(x.shape[0]):
        out[i] = x[i] + 1

@T.prim_func
def compensated(x: T.Buffer(("n",), "float32")) -> T.float32:
    total = T.float32(0)
    lost = T.float32(0)
    for i in range(x.shape[0]):
        term = x[i] - lost
        larger = total + term
        lost = (larger - total) - term
        total = larger
    return total
"""


@cache
def built():
    return tscript.build(tscript.parse(SCRIPT))


def ints(values):
    return np.array(values, "int32")


@pytest.mark.parametrize("bad", [-1, 40, 2**31 - 1])
def test_a_bad_index_in_the_data_is_an_error_from_lanes_and_threads(bad):
    at = np.arange(40, dtype="int32")
    at[21] = bad
    with pytest.raises(IndexError, match=rf"gather, line 5: x: index {bad} "):
        built()["gather"](at.copy(), at, np.zeros_like(at))
    with pytest.raises(IndexError, match=rf"scatter, line 10: out: index {bad} "):
        built()["scatter"](at, np.zeros_like(at))


def test_a_check_before_the_loop_fails_only_if_the_loop_would():
    out = ints([0, 0, 0])
    built()["copy"](ints([1, 2, 3, 4]), out)
    assert out.tolist() == [1, 2, 3]
    built()["copy"](ints([]), ints([]))
    with pytest.raises(IndexError, match="x: index 2 "):
        built()["copy"](ints([1, 2]), out)


def test_a_loop_that_ends_early_is_checked_only_as_far_as_it_runs():
    assert built()["search"](ints([1, -1, 1, 1]), 100) == 1
    with pytest.raises(IndexError):
        built()["search"](ints([1, 1, 1, 1]), 100)


def test_a_view_is_checked_against_its_memory():
    x = np.arange(8, dtype="int32")
    assert built()["past_a_view"](x, 3) == 7
    with pytest.raises(IndexError, match="the memory under tail"):
        built()["past_a_view"](x, 4)


def test_an_access_that_is_sure_to_fail_is_refused_at_its_line():
    text = '@T.prim_func\ndef f(x: T.Buffer((4,), "int32")):\n    for i in range(4):\n        x[i] = x[i - 1]\n'
    with pytest.raises(tscript.ScriptError, match="the index -1 is out of range") as caught:
        tscript.build(tscript.parse(text))
    assert caught.value.line == 4


@pytest.mark.parametrize(
    "statement",
    [
        "for i in range(n):\n        x[(i + 1) % n] = x[n - 1 - i]",
        "for i in range(n):\n        x[i] = x[T.max(T.min(i + 2, n - 1), 0)] + x[i // 3]",
        "for i in range(n - 1, 0, -2):\n        x[i] = x[i - 1]",
        "for f in range(n * m):\n        y[f // m, f % m] = 0",
        "for i, j in T.grid(n, m):\n        if j < n and i + 1 < n:\n            y[i, j] = x[j] + x[i + 1]",
        "for i in range(n):\n        for j in range(i):\n            x[j] += x[i - j]",
    ],
)
def test_usual_indices_need_no_check(statement):
    header = '@T.prim_func\ndef f(n: T.int64, m: T.int64, x: T.Buffer((n,), "int32"), y: T.Buffer((n, m), "int32")):\n'
    lowered = tscript.lower(tscript.parse(f"{header}    {statement}\n"), "simplify_indices")
    assert "checked_index" not in lowered.script()


@pytest.mark.parametrize("kernel", [*KERNELS, SOFTMAX], ids=lambda kernel: kernel.name)
def test_no_check_is_left_inside_the_loops_of_a_kernel(kernel):
    lowered = tscript.lower(tscript.parse(kernel.text("float32", symbolic=True)), "check_bounds")
    loops = [node for node in walk(lowered) if isinstance(node, For)]
    assert not [node for node in walk(loops) if isinstance(node, Call) and node.op is ops.CHECKED_INDEX]


def test_false_promises_run_in_order():
    x, total = np.ones(64, "int32"), ints([0])
    built()["false_promises"](x, total)
    assert (x.tolist(), total[0]) == (list(range(1, 65)), 64 * 65 // 2)
    counts = ints([0, 0, 0, 0])
    built()["histogram"](x % 4, counts)
    assert counts.tolist() == [16] * 4
    out = np.zeros_like(x)
    built()["shared_scratch"](x, out)
    assert out.tolist() == [-1, *range(1, 64)]


def test_overlapping_arguments_give_the_result_of_running_in_order():
    memory = np.zeros(200_001, "int32")
    built()["increment"](memory[:-1], memory[1:])
    np.testing.assert_array_equal(memory, np.arange(200_001))
    built()["increment"](memory, memory)
    np.testing.assert_array_equal(memory, np.arange(1, 200_002))


def test_a_compensated_sum_is_not_regrouped():
    x = np.array([2**24] + [0.25] * 1000, "float32")
    assert built()["compensated"](x) == 2**24 + 250
