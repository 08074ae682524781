"""Steps keep the results at the edges: no iterations, negative counts, steps, narrow counters, views and wrapping."""

import numpy as np
import pytest
from schedule.programs import assert_keeps_results, program, take

import tscript

RANGES = [
    "n",
    "2, n",
    "n, 3",
    "n - 1, -1, -1",
    "1, n, 3",
    "n, 0, -2",
    "5, 2",
    "T.int8(-128), T.int8(127)",
    "T.uint8(250), T.uint8(255)",
    "T.uint32(4294967290), T.uint32(4294967295)",
    "T.uint64(2**64 - 6), T.uint64(2**64 - 1)",
    "2147483640, 2147483647",
    "2147483647, n - 2147483640",
    "T.int64(2**63 - 7), T.int64(2**63 - 1)",
    "A[0]",
]
# Each body tells the order of its iterations, or at least that each ran once.
TERM = 'T.Cast("int32", i)'
IN_ORDER = f"A[0] = A[0] * 3 + {TERM}"
STEPS = {
    "sch.split(i, [None, 4])": IN_ORDER,
    "sch.split(i, [3, None, 2])": IN_ORDER,
    "sch.tile(i, 4)": IN_ORDER,
    "sch.peel(i, 2)": IN_ORDER,
    "sch.peel(i, -2)": IN_ORDER,
    "sch.cut(i, [4, 'n - 2', 2147483645])": IN_ORDER,
    "sch.loop_partition(i, [2, None])": IN_ORDER,
    "sch.loop_partition(i, [None, 2])": IN_ORDER,
    "sch.shift(i, 3)": IN_ORDER,
    "sch.blockize(j)": f"for j in range(2): {IN_ORDER}",
    "sch.fuse(i, j)": f"for j in range(n - 3, 3): {IN_ORDER} + j",
    "sch.reorder(j, i)": f"for j in range(n): B[j] = B[j] * 3 + {TERM}",
    "sch.distribute(i)": f"t = B[0] + {TERM}\n    {IN_ORDER} + t",
    "sch.expand(i, 't')": f"t = A[0] + {TERM}\n    A[0] = t * 3",
    "sch.hoist(i)": f"{IN_ORDER} + B[n]",
    "sch.promote(i)": f"B[n] = B[n] * 3 + {TERM}",
    "sch.unswitch(i)": f"if B[n] > 0: {IN_ORDER}",
    "sch.rfactor_within(i, i)": f"B[n] += {TERM}",
    "sch.precompute(i, 'B[1] * 2', i)": f"{IN_ORDER} + B[1] * 2",
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_on_every_kind_of_range(step):
    refused = []
    for bounds in RANGES:
        sch = tscript.Schedule(func := program(f"for i in range({bounds}):\n    {STEPS[step]}"))
        try:
            take(step, sch)
        except tscript.ScheduleError:
            refused.append(bounds)
        else:
            assert_keeps_results(func, sch.mod)
    assert RANGES[0] not in refused
    assert len(refused) <= 6, refused


P = 'P = T.alloc_buffer((4, 8), "int32")\n'
FILL = P + "for i, j in T.grid(4, 8): P[i, j] = M[i, j] * 2\n"
CASES = [
    ("for i, j, k in T.grid(2, 2, 8): B[k] += M[i, k] + j", "sch.prefetch(k, i, 'M'); sch.reorder(k, j)"),
    ("for i in range(n - 1, -1, -2):\n    t = A[i]\n    for j in range(n): t = t * 2 + j\n    B[i] = t", "sch.jam(i)"),
    ("for i in range(T.min(n, 8)):\n    t = A[i]\n    for j in range(3): t += j\n    B[i] = t", "sch.jam(i, True)"),
    ("for i in range(n): B[i] = A[i]\nfor j in range(2, 6): C[j] = B[j - 1]", "sch.merge(i, j)"),
    ("for i in range(8): B[i] = A[i]\nfor j in range(7): C[j] = B[j + 1]", "sch.merge(i, sch.shift(j, 1))"),
    ("for i, j in T.grid(3, 7): M[i + 1, j] = M[i, j + 1]", "sch.reorder(sch.skew(j, i), i)"),
    ("for i in range(n):\n    for j in range(i, n): B[j] = B[j] * 2 + i", "sch.reorder(j, i)"),
    ("for i, j in T.grid(4, 8): B[M[i, j] % 8] += 1", "sch.rfactor_within(i, i)"),
    (FILL + "for k in range(30): N[k // 8, k % 8] = P[k % 4, k // 4]", "sch.reverse_compute_inline('N')"),
    (FILL + "for k in range(8): B[k] = T.if_then_else(k < n, P[1, k], 0)", "sch.reverse_compute_inline('B')"),
    (
        P + "for i in range(32): P[i // 8, i % 8] = i\nfor k in range(n): B[k] = P[k % 4, k]",
        "sch.compute_inline('P')",
    ),
    (FILL + "for k in range(n): B[k] = P[k % 4, 7 - k]", "sch.compute_at('P', k)"),
    (
        P
        + "for i in range(4):\n    for j in range(8): P[0, j] = M[i, j]\n    for k in range(8): N[i, k] = P[0, k // 2]",
        "sch.compute_at('P', k); sch.parallel(i)",
    ),
    (
        P + "if A[0] > 0: P[0, 0] = 1\nelse: P[0, 0] = 2\nB[0] = P[0, 0]",
        "sch.cache_write(sch.get_block('P', nth=0), 0, 'local')",
    ),
    ("for i in range(0, n, 3): B[i] += A[i]", "sch.cache_write('B', 0, 'local')"),
    ("for i in range(8):\n    if A[i] > 0: B[i] = 1", "sch.cache_write('B', 0, 'local')"),
    ("for i in range(n): B[i] = A[i]\nfor j in range(8): C[j] = A[j]", "sch.cache_read('B', 'A', 'local', ['C'])"),
    (
        """
for k in range(T.int8(8)):
    with T.block("B"):
        vk = T.axis.reduce(8, k)
        with T.init(): B[0] = 5
        total = B[0] + A[vk]
        B[0] = total
""",
        "sch.rfactor(k, 0)",
    ),
]


@pytest.mark.parametrize(("body", "steps"), CASES, ids=[steps for _, steps in CASES])
def test_a_step_that_is_easy_to_get_wrong(body, steps):
    take(steps, sch := tscript.Schedule(func := program(body)))
    assert not tscript.structural_equal(sch.mod["main"], func)
    assert_keeps_results(func, sch.mod)


@pytest.mark.parametrize("n", [-1, 0, 3, 8])
def test_only_the_partial_results_that_were_started_are_combined(n):
    sch = tscript.Schedule(program("for i in range(T.min(n, 8)): B[0] += A[i]"))
    take("sch.rfactor_within(i, i)", sch)
    vectors, matrices = np.arange(1, 25, dtype="int32").reshape(3, 8), np.zeros((2, 4, 8), "int32")
    tscript.interpret(sch.mod)["main"](*vectors, *matrices, n)
    assert vectors[1, 0] == 9 + sum(range(1, n + 1))
