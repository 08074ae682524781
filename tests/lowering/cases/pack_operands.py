from tscript import tir as T


@T.prim_func
def main(A: T.Buffer((12, 8), "float32"), B: T.Buffer((8, 16), "float32"), C: T.Buffer((12, 16), "float32")):
    for panel in T.parallel(2):
        for i, k in T.grid(12, 8):
            for j in T.vectorized(8):
                C[i, panel * 8 + j] += A[i, k] * B[k, panel * 8 + j]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((12, 8), "float32"), B: T.Buffer((8, 16), "float32"), C: T.Buffer((12, 16), "float32")):
#     # with T.block("root"):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", C.data) + T.int64(768) and T.reinterpret("int64", C.data) < T.reinterpret("int64", A.data) + T.int64(384) or T.reinterpret("int64", B.data) < T.reinterpret("int64", C.data) + T.int64(768) and T.reinterpret("int64", C.data) < T.reinterpret("int64", B.data) + T.int64(512):
#         Module.main_in_order(A, B, C)
#         T.ret()
#     for panel in T.parallel(2):
#         B_panel = T.alloc_buffer((8, 8))
#         for k in range(8):
#             for j in T.vectorized(8):
#                 B_panel[k, j] = B[k, panel * 8 + j]
#         for i, k in T.grid(12, 8):
#             for j in T.vectorized(8):
#                 C[i, panel * 8 + j] = C[i, panel * 8 + j] + A[i, k] * B_panel[k, j]
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((12, 8), "float32"), B: T.Buffer((8, 16), "float32"), C: T.Buffer((12, 16), "float32")):
#     for panel, i, k, j in T.grid(2, 12, 8, 8):
#         C[i, panel * 8 + j] = C[i, panel * 8 + j] + A[i, k] * B[k, panel * 8 + j]
