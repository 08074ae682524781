@T.prim_func
def main(A: T.Buffer((2, 3, 4), "float32"), B: T.Buffer((2,), "float32")):
    for i, j, k in T.grid(2, 3, 4):
        if j == 0 and k == 0:
            B[i] = 0
        B[i] += A[i, j, k]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((2, 3, 4), "float32"), B: T.Buffer((2,), "float32")):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(8) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(96):
#         Module.main_in_order(A, B)
#         T.ret()
#     for i in range(2):
#         if T.EQ(0, 0) and T.EQ(0, 0):
#             B[i] = T.float32(0.0)
#         for j, k in T.grid(3, 4):
#             B[i] = B[i] + A[i, j, k]
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((2, 3, 4), "float32"), B: T.Buffer((2,), "float32")):
#     for i, j, k in T.grid(2, 3, 4):
#         if j == 0 and k == 0:
#             B[i] = T.float32(0.0)
#         B[i] = B[i] + A[i, j, k]
