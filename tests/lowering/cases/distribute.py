@T.prim_func
def main(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32"), C: T.Buffer((4, 4), "float32")):
    for i in range(4):
        for j in range(4):
            C[i, j] = 0
        for k, j in T.grid(4, 4):
            C[i, j] += A[i, k] * B[k, j]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32"), C: T.Buffer((4, 4), "float32")):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", C.data) + T.int64(64) and T.reinterpret("int64", C.data) < T.reinterpret("int64", A.data) + T.int64(64) or T.reinterpret("int64", B.data) < T.reinterpret("int64", C.data) + T.int64(64) and T.reinterpret("int64", C.data) < T.reinterpret("int64", B.data) + T.int64(64):
#         Module.main_in_order(A, B, C)
#         T.ret()
#     for i, j in T.grid(4, 4):
#         C[i, j] = T.float32(0.0)
#     for i, k, j in T.grid(4, 4, 4):
#         C[i, j] = C[i, j] + A[i, k] * B[k, j]
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32"), C: T.Buffer((4, 4), "float32")):
#     for i in range(4):
#         for j in range(4):
#             C[i, j] = T.float32(0.0)
#         for k, j in T.grid(4, 4):
#             C[i, j] = C[i, j] + A[i, k] * B[k, j]
