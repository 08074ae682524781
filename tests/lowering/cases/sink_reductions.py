@T.prim_func
def main(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5,), "float32")):
    for k, j in T.grid(3, 5):
        B[j] += A[k, j]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5,), "float32")):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(20) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(60):
#         Module.main_in_order(A, B)
#         T.ret()
#     for j, k in T.grid(5, 3):
#         B[j] = B[j] + A[k, j]
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5,), "float32")):
#     for k, j in T.grid(3, 5):
#         B[j] = B[j] + A[k, j]
