"""A matrix product on vectors and threads. `python examples/matmul.py` checks it against NumPy."""

import numpy as np

import tscript
from tscript import tir as T

N = 128


@T.prim_func
def matmul(A: T.Buffer((N, N), "float32"), B: T.Buffer((N, N), "float32"), C: T.Buffer((N, N), "float32")):
    for i in T.parallel(N):
        for k in range(N):
            for j in T.vectorized(N):
                with T.block("C"):
                    vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                    with T.init():
                        C[vi, vj] = T.float32(0)
                    C[vi, vj] += A[vi, vk] * B[vk, vj]


if __name__ == "__main__":
    a, b = np.random.default_rng(0).random((2, N, N), dtype=np.float32)
    c = np.empty((N, N), np.float32)
    tscript.build(matmul)["matmul"](a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    print(f"matmul agrees with NumPy: the largest difference is {np.abs(c - a @ b).max():.1e}")
