"""A newcomer's matmul as a fraction of the speed of NumPy's OpenBLAS, over shapes, dtypes, layouts and kinds of size.

Both run in turn in this process. Set TSCRIPT_THREADS and OPENBLAS_NUM_THREADS alike to try another thread count.
"""

import os
import time
from functools import cache, partial
from itertools import product
from statistics import geometric_mean

import numpy as np
from worker import best_seconds

import tscript

SHAPES = [(200, 200, 200), (512, 512, 512), (1024, 1024, 1024), (2048, 2048, 2048), (333, 517, 271), (1001, 999, 1003),
          (2048, 200, 200), (200, 2048, 200), (200, 200, 2048)]  # fmt: skip
SCRIPT = """
@T.prim_func
def main(A: T.Buffer((M, K), DTYPE), B: T.Buffer((N, K) if TRANSPOSED else (K, N), DTYPE), C: T.Buffer((M, N), DTYPE)):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            C[i, j] = 0
            for k in range(A.shape[1]):
                C[i, j] += A[i, k] * (B[j, k] if TRANSPOSED else B[k, j])
"""
_BLAS_SPINS = 0.15  # seconds for which its idle threads keep their cores
_ROUNDS = 3  # a shared host slows either side by half for tenths of a second at a time


@cache
def built(sizes: tuple[int | str, ...], dtype: str, transposed: bool) -> object:
    names = dict(zip("MNK", sizes, strict=True)) | {"DTYPE": dtype, "TRANSPOSED": transposed}
    return tscript.build(tscript.parse(SCRIPT, extra_vars=names))["main"]


def main() -> None:
    if "OPENBLAS_CORETYPE" in os.environ:
        raise SystemExit("unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which keep OpenBLAS from its best kernels")
    random, fractions = np.random.default_rng(0), []
    print(f"{'M x N x K':20}{'dtype':9}{'B':12}{'GFLOP/s':>8}{'fixed':>8}{'symbolic':>10}")
    for (m, n, k), dtype, transposed in product(SHAPES, ("float32", "float64"), (False, True)):
        a, b = (random.uniform(-1, 1, shape).astype(dtype) for shape in ((m, k), (n, k) if transposed else (k, n)))
        ours, theirs = np.empty((2, m, n), dtype)
        functions = [built(sizes, dtype, transposed) for sizes in ((m, n, k), ("m", "n", "k"))]
        rounds = []
        for _ in range(_ROUNDS):
            rounds.append([best_seconds(partial(np.matmul, a, b.T if transposed else b, out=theirs), 0.2)])
            time.sleep(_BLAS_SPINS)
            for function in functions:
                rounds[-1].append(best_seconds(partial(function, a, b, ours), 0.2))
                np.testing.assert_allclose(ours, theirs, atol=1e-3)
        blas, *seconds = np.min(rounds, axis=0)
        fractions += [blas / each for each in seconds]
        layout = "transposed" if transposed else "plain"
        rate = 2e-9 * m * n * k / blas
        print(
            f"{f'{m} x {n} x {k}':20}{dtype:9}{layout:12}{rate:8.0f}{fractions[-2]:8.2f}{fractions[-1]:10.2f}",
            flush=True,
        )
    print(f"of OpenBLAS: {geometric_mean(fractions):.2f} in the geometric mean, {min(fractions):.2f} at worst")


if __name__ == "__main__":
    main()
