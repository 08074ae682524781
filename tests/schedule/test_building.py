"""A scheduled program is built as its author meant, or with a warning."""

import numpy as np
import pytest

import tscript
from tscript.building import jobs
from tscript.nodes import Allocate, AllocBuffer, For, LoopKind, Store
from tscript.nodes.traversal import statements
from tscript.tools.check import build_faults

SCALE = """
@T.prim_func
def main(A: T.Buffer((64, 64), "int32"), B: T.Buffer((64,), "int32"), C: T.Buffer((64, 64), "int32")):
    for i, j in T.grid(64, 64):
        C[i, j] = A[i, j] * B[j]
"""


@pytest.mark.parametrize("is_parallel_first", [False, True])
def test_a_cache_under_a_parallel_loop_shrinks_and_is_private(is_parallel_first):
    sch = tscript.Schedule(tscript.parse(SCALE))
    i, (tile, _) = sch.get_loop("i"), sch.split(sch.get_loop("j"), [None, 8])
    steps = [lambda: sch.compute_at(sch.cache_read("C", "B", "local"), tile), lambda: sch.parallel(i)]
    for step in steps[:: -1 if is_parallel_first else 1]:
        step()
    body = tscript.lower(sch.mod, after="check_promises")["main"].body
    (threads,) = (stmt for stmt in statements(body) if isinstance(stmt, For) and stmt.kind is LoopKind.PARALLEL)
    (cache,) = (stmt for stmt in statements(threads) if isinstance(stmt, AllocBuffer | Allocate))
    assert int(cache.buffer.shape[0]) <= 8
    a, c = np.arange(64 * 64, dtype="int32").reshape(64, 64), np.zeros((64, 64), "int32")
    tscript.build(sch.mod)["main"](a, a[1].copy(), c)
    np.testing.assert_array_equal(c, a * a[1])


@pytest.mark.parametrize(("limit", "stores"), [(0, 1), (3, 1), (4, 4), (11, 4), (12, 12), (512, 12)])
def test_loops_within_the_limit_of_an_unroll_pragma_are_written_out(limit, stores):
    func = tscript.parse("""
@T.prim_func
def main(A: T.Buffer((9, 3, 4), "int32")):
    for i in T.parallel(9):
        for j, k in T.grid(3, 4):
            A[i, j, k] = A[i, 2 - j, 3 - k] * 3 + 1
""")
    sch = tscript.Schedule(func)
    sch.annotate(sch.get_loop("i"), "pragma_auto_unroll_max_step", limit)
    lowered = tscript.lower(sch.mod, after="unroll", optimize=False)
    assert sum(isinstance(stmt, Store) for stmt in statements(lowered["main"])) == stores
    got, want = (np.arange(108, dtype="int32").reshape(9, 3, 4) for _ in range(2))
    tscript.interpret(lowered)["main"](got)
    tscript.interpret(func)["main"](want)
    np.testing.assert_array_equal(got, want)


def kernel(loop, body, name="main"):
    return f"""
@T.prim_func
def {name}(A: T.Buffer(("n",), "int32"), step: T.int32):
    for i in {loop}:
        {body}
"""


@pytest.mark.parametrize(
    ("loop", "body", "message"),
    [
        ("T.parallel(1, len(A))", "A[i] += A[i - 1]", "in order, against its schedule: its iterations may meet in `A`"),
        ("T.vectorized(1, len(A))", "A[i] += A[i - 1]", "in order, against its schedule"),
        ("T.vectorized(len(A))", "print(i)", "without vectors"),
        ("T.parallel(0, len(A), step=step)", "A[i] = 1", "in order: its count is not known ahead"),
        ("T.unroll(len(A))", "A[i] = 1", "did not unroll the loop over `i`: its count is not a constant"),
    ],
)
def test_a_promise_that_is_not_kept_is_a_warning_of_check(loop, body, message):
    with pytest.warns(tscript.ScriptWarning, match=message) as warned:
        assert build_faults(tscript.parse(kernel(loop, body)), {}) == []
    assert [each.message.span.line for each in warned] == [4]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loop", ["T.parallel(len(A))", "T.vectorized(len(A))", "T.unroll(4)", "range(len(A))"])
def test_one_that_is_kept_is_not(loop):
    assert build_faults(tscript.parse(kernel(loop, "A[i] += step")), {}) == []


@pytest.mark.parametrize("others", [0, 2])
def test_every_build_warns_though_it_is_cached_or_made_by_workers(others, monkeypatch):
    monkeypatch.setattr(jobs, "core_count", lambda: 2)
    text = kernel("T.parallel(1, len(A))", "A[i] += A[i - 1]")
    text += "".join(kernel("range(len(A))", f"A[i] += {n}", f"other_{n}") for n in range(others))
    for _ in range(2):
        with pytest.warns(tscript.ScriptWarning, match="ran the loop over `i` in order") as warned:
            tscript.build(tscript.parse(text))["main"](values := np.ones(4, "int32"), 0)
        assert (len(warned), values.tolist()) == (1, [1, 2, 3, 4])
