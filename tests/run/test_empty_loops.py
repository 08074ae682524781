"""A loop whose count is zero or negative does nothing, however the optimiser has divided that count."""

from itertools import product

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

SIGNATURE = 'A: T.Buffer((24, 24), "int32"), B: T.Buffer((24, 24), "int32"), m: T.int32, n: T.int32'
# Each is Python too, which gives the expected result.
BODIES = {
    "transposed": """
    for i in range(1, m - 1):
        for j in range(1, n - 1):
            B[i, j] = A[j, i]""",
    "multiplied": """
    for i in range(m):
        for j in range(n):
            for k in range(m + n - 18):
                B[i, j] += A[i, k] * A[k, j]""",
    "summed": """
    for i in range(m):
        for j in range(n):
            B[i, 0] += A[i, j]""",
    "streamed": """
    for k in range(m):
        for j in range(n):
            B[0, j] += A[k, j]""",
    "clamped": """
    for i in range(m):
        for j in range(n):
            B[i, j] = A[i, max(j - 1, 0)] + A[i, min(j + 1, 23)]""",
    "divided": """
    for k in range(m * 8):
        B[k // 8, k % 8] = A[k // 8, k % 8]""",
    "started": """
    for i in range(m):
        for j in range(n):
            if j == 0:
                B[i, 0] = 5
            B[i, 0] += A[i, j]""",
}
SCRIPT = "".join(f"@T.prim_func\ndef {name}({SIGNATURE}):{body}\n" for name, body in BODIES.items())


@in_every_engine
@pytest.mark.parametrize("name", BODIES)
def test_only_the_iterations_that_exist_are_run(engine, name):
    reference = compile(f"if True:{BODIES[name]}", name, "exec")
    source = np.arange(1, 577, dtype="int32").reshape(24, 24)
    for m, n in product((-9, -1, 0, 1, 2, 19), repeat=2):
        found, expected = np.zeros((2, 3, 24, 24), "int32")  # with a margin on each side
        exec(reference, {"A": source, "B": expected[1], "m": m, "n": n})
        loaded(engine, SCRIPT)[name](source, found[1], m, n)
        np.testing.assert_array_equal(found, expected, err_msg=f"{m=} {n=}")
