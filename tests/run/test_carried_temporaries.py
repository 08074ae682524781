"""A temporary keeps its value from one iteration to the next, where a store to it may not happen."""

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

import tscript

# Each stores `i + 1` in `last` if `counts[i]` is positive, and otherwise leaves it alone.
STORES = {
    "under_while": """
        left = counts[i]
        while left > 0:
            last[0] = i + 1
            left -= 1""",
    "under_while_and_for": """
        left = counts[i]
        while left > 0:
            for j in range(4):
                last[j] = i + 1
            left -= 1""",
    "after_break": """
        while True:
            if counts[i] == 0:
                break
            last[0] = i + 1
            break""",
    "after_continue": """
        for j in range(4):
            if counts[i] == 0:
                continue
            last[j] = i + 1""",
    "in_an_empty_loop": """
        for j in range(counts[i]):
            last[0] = i + 1""",
}
SCRIPT = "".join(
    f"""
@T.prim_func
def {name}(counts: T.Buffer(("n",), "int32"), out: T.Buffer(("n",), "int32")):
    last = T.alloc_buffer((4,), "int32")
    for i in range(out.shape[0]):{store}
        out[i] = last[0]
"""
    for name, store in STORES.items()
)
SCRIPT += """
@T.prim_func
def in_overlapping_windows(counts: T.Buffer(("n",), "int32"), out: T.Buffer(("n",), "int32")):
    last = T.alloc_buffer((8,), "int32")
    for i in range(out.shape[0]):
        count: T.let = counts[i] % 4
        for k, j in T.grid(2, count):
            last[j + k] = i + 1
        for j in range(count + 1):
            out[i] = last[j]
"""


@in_every_engine
@pytest.mark.parametrize("name", [*STORES, "in_overlapping_windows"])
def test_a_skipped_store_leaves_the_earlier_value(engine, name):
    counts, out = np.array([2, 0, 0, 1, 0, 3, 0], "int32"), np.zeros(7, "int32")
    loaded(engine, SCRIPT)[name](counts, out)
    assert out.tolist() == [1, 1, 1, 4, 4, 6, 6]


def test_threads_get_their_own_copy_of_a_temporary_that_each_turn_of_a_while_writes_first():
    script = """
@T.prim_func
def f(x: T.Buffer(("n",), "int32")):
    half = T.alloc_buffer((1,), "int32")
    for i in T.parallel(x.shape[0]):
        while x[i] > 9:
            half[0] = x[i] // 2
            x[i] = half[0]
"""
    lowered = tscript.lower(tscript.parse(script), "check_promises").script()
    assert lowered.index("T.parallel") < lowered.index("T.alloc_buffer")
