"""A kernel for each planner, with the primitives that it must take. The arrays are those of `SIGNATURE`."""

from textwrap import dedent, indent

import tscript

MATRICES = ", ".join(f'{name}: T.Buffer(("n", "n"), "int32")' for name in "ABC")
SIGNATURE = f'{MATRICES}, x: T.Buffer(("n",), "int32"), y: T.Buffer(("n",), "int32"), steps: T.int32'
TILES = "plan_vectors: tile precompute vectorize jam unroll"

KERNELS = {
    "rows of a product": (
        """
        for i in range(n):
            for k in range(n):
                a = A[i, k]
                for j in range(n):
                    C[i, j] += a * B[j, k]
        """,
        ["sink_reductions: forward reorder", "promote_sums: promote", TILES],
    ),
    "an upper triangle, mirrored": (
        """
        for i in range(n):
            for j in range(i, n):
                C[i, j] = 0
                for k in range(n):
                    C[i, j] += A[k, i] * A[k, j]
                C[j, i] = C[i, j]
        """,
        ["restore_triangles: shift", f"{TILES} cut"],
    ),
    "a product in a parallel loop, and its row sums": (
        """
        for i in T.parallel(n):
            for j in range(n):
                total = 0
                for k in range(n):
                    total += A[i, k] * B[k, j]
                C[i, j] = total
            for j in range(n):
                y[i] += C[i, j] * C[i, n - 1 - j]
        """,
        ["separate_contractions: tile distribute", TILES],
    ),
    "a product of bytes": (
        """
        for i, j, k in T.grid(n, n, n):
            C[i, j] += (A[i, k] & 15) * T.int32(T.int8(B[j, k]))
        """,
        ["plan_vectors: vectorize"],
    ),
    "a window over channels": (
        """
        for i, j, c, d in T.grid(n - 2, n, n, 3):
            C[i, j] += A[i + d, c] * B[c, j]
        """,
        ["order_terms: rfactor_order"],
    ),
    "sums of columns": ("for i, j in T.grid(n, n): y[j] += A[i, j]", ["plan_vectors: jam vectorize"]),
    "a transpose": ("for i, j in T.grid(n, n): C[i, j] = A[j, i]", ["plan_vectors: tile vectorize"]),
    "the first largest": (
        """
        for i in range(n):
            top = A[i, 0]
            place = 0
            for j in range(n):
                if A[i, j] > top:
                    top = A[i, j]
                    place = j
            y[i] = place
        """,
        ["plan_vectors: rfactor_lanes", "plan_threads: parallel_if"],
    ),
    "a while and an assert": (
        """
        for i in range(n):
            assert x[i] < 100
            value = T.float32(x[i])
            turns = 0
            while value < 50 and turns < 20:
                value = value * value + 1
                turns += 1
            y[i] = turns
        """,
        ["plan_vectors: vectorize", "plan_threads: parallel_if"],
    ),
    "rows from a table, under a condition": (
        """
        for i, j in T.grid(n, n):
            if x[i] >= 0:
                C[i, j] = A[x[i] % n, j] * y[i]
        """,
        ["hoist_invariants: unswitch hoist", "plan_vectors: vectorize"],
    ),
    "a histogram": (
        "for i, j in T.grid(n, n): y[T.abs(A[i, j]) % n] += 1",
        ["copy_sums: version tile rfactor_within parallel"],
    ),
    "shortest paths": (
        "for k, i, j in T.grid(n, n, n): C[i, j] = T.min(C[i, j], C[i, k] + C[k, j])",
        ["cut_pivots: cut", "plan_vectors: vectorize", "hoist_loads: hoist"],
    ),
    "sweeps": (
        """
        for t in range(steps):
            for i, j in T.grid(n - 2, n):
                B[i + 1, j] = A[i, j] - A[i + 2, j]
            for i, j in T.grid(n - 2, n):
                A[i + 1, j] = B[i, j] + B[i + 2, j] + t
        """,
        ["tile_in_time: tile_time"],
    ),
    "flat sweeps": (
        """
        for t in range(steps):
            for i in range(n - 1):
                y[i] += x[i + 1] - x[i]
            for i in range(1, n):
                x[i] += y[i] - y[i - 1]
        """,
        ["tile_in_time: tile tile_time"],
    ),
    "a table of neighbours": (
        "for i, j in T.grid(n - 1, n - 1): C[i + 1, j + 1] = T.min(C[i, j + 1], C[i + 1, j]) + A[i, j]",
        ["follow_wavefronts: tile skew reorder parallel"],
    ),
    "a temporary, and a clamped border": (
        """
        P = T.alloc_buffer((n, n), "int32")
        for i, j in T.grid(n, n):
            P[i, j] = A[i, j] * 3
        for i, j in T.grid(n, n):
            C[i, j] = P[i, j] + B[i, T.max(j - 1, 0)]
        """,
        ["inline_temporaries: inline", "cut_borders: cut"],
    ),
    "neighbours that wrap around": (
        """
        for i in range(n):
            up = (i + n - 1) % n
            for j in range(n):
                left = (j + n - 1) % n
                C[i, j] = A[up, left] + A[i, (j + 1) % n]
        """,
        ["cut_borders: cut", "plan_vectors: vectorize"],
    ),
    "running totals of rows": (
        """
        for i in range(1, n):
            total = 0
            for j in range(n):
                total += A[i, j]
                C[i, j] = C[i - 1, j] + total
        """,
        ["unroll_long: annotate"],
    ),
    "rows that are centred": (
        """
        for i, j in T.grid(n, n):
            y[i] += A[i, j]
        for i, j in T.grid(n, n):
            C[i, j] = A[i, j] - y[i]
        """,
        ["merge_neighbours: merge"],
    ),
    "roots of the columns": (
        "for i, j in T.grid(n, n): C[i, j] = A[i, j] * T.int32(T.sqrt(T.float32(j)))",
        ["tabulate: precompute"],
    ),
    "an error that is passed on": (
        """
        for j in range(n - 1):
            y[j] = x[j] // 4
            x[j + 1] += x[j] - y[j] * 4
        """,
        ["carry_recurrences: carry"],
    ),
    "a factorisation, row by row": (
        """
        for i in range(n):
            for j in range(i + 1):
                total = A[i, j]
                for k in range(j):
                    total -= C[i, k] * C[j, k]
                C[i, j] = total if i == j else total - C[j, j]
        """,
        ["turn_substitutions: reorder cut"],
    ),
    "an echo": (
        """
        for j in range(n):
            if j >= y[0] & 31:
                x[j] += x[j - (y[0] & 31)]
        """,
        ["strip_lags: hoist version tile", "plan_vectors: vectorize"],
    ),
    "a product whose sum is scaled": (
        """
        for i, j in T.grid(n, n):
            total = 0
            for k in range(n):
                total += A[i, k] * B[k, j]
            total *= x[j]
            C[i, j] = total
        """,
        [TILES],
    ),
    "a flat index under a condition": (
        """
        w = steps & 3
        for i, j in T.grid(n // 4, w):
            if A[i, j] > 0:
                x[i * w + j] = A[i, j]
        """,
        ["plan_threads: parallel_if"],
    ),
    "an enlarged row": ("for j in range(n // 8 * 8): y[j] = x[j // 8]", ["split_divided: tile"]),
    "stages": (
        """
        for stage in range(3):
            for group, j in T.grid(n // 8 * (4 >> stage), 1 << stage):
                y[(group << (stage + 1)) + j] += y[(group << (stage + 1)) + j + (1 << stage)]
        """,
        ["write_out_stages: peel"],
    ),
}


def kernel(body, name="main", decorator="@T.prim_func"):
    lines = indent(f"n = x.shape[0]\n{dedent(body).strip()}", "    ")
    return tscript.parse(f"{decorator}\ndef {name}({SIGNATURE}):\n{lines}\n")
