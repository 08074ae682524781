"""A matrix product whose inner loops become a micro-kernel in C. `python matmul.py` checks it against NumPy."""

from pathlib import Path
from typing import Any

import numpy as np

import tscript
import tscript.testing
from tscript import tir as T

N = 256


@T.prim_func
def matmul(A: T.Buffer((N, N), "float32"), B: T.Buffer((N, N), "float32"), C: T.Buffer((N, N), "float32")):
    for io in T.parallel(N // 4):
        for ko, jo, i, j, k in T.grid(N // 64, N // 16, 4, 16, 64):
            with T.block("C"):
                vi = T.axis.spatial(N, io * 4 + i)
                vj = T.axis.spatial(N, jo * 16 + j)
                vk = T.axis.reduce(N, ko * 64 + k)
                with T.init():
                    C[vi, vj] = T.float32(0)
                C[vi, vj] += A[vi, vk] * B[vk, vj]


@T.prim_func
def update_desc(A: T.Buffer((4, "k"), "float32"), B: T.Buffer(("k", 16), "float32"), C: T.Buffer((4, 16), "float32")):
    for i, j, k in T.grid(4, 16, A.shape[1]):
        C[i, j] += A[i, k] * B[k, j]


@T.prim_func
def update_impl(a: T.handle, b: T.handle, c: T.handle):
    depth, sa, sb, sc = T.int32(), T.int32(), T.int32(), T.int32()
    A = T.match_buffer(a, (4, depth), "float32", strides=[sa, 1], offset_factor=1)
    B = T.match_buffer(b, (depth, 16), "float32", strides=[sb, 1], offset_factor=1)
    C = T.match_buffer(c, (4, 16), "float32", strides=[sc, 1], offset_factor=1)
    T.call_extern("void", "update_4x16", C.access_ptr("rw"), A.access_ptr("r"), B.access_ptr("r"), depth, sc, sa, sb)


if __name__ == "__main__":
    here = Path(__file__).parent
    in_c: dict[str, Any] = {"headers": [here / "micro_kernel.h"], "sources": [here / "micro_kernel.c"]}
    tscript.TensorIntrin.register("update_4x16", update_desc, update_impl)
    tscript.testing.assert_implements("update_4x16", **in_c)

    tensorized = tscript.tensorize(matmul, "C", "update_4x16")
    tensorized.show()
    a, b, c = np.random.default_rng(0).random((3, N, N), dtype=np.float32)
    tscript.build(tensorized, **in_c)["matmul"](a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    print("the tensorized matmul agrees with NumPy")
