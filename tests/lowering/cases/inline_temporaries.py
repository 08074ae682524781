@T.prim_func
def main(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5, 3), "float32")):
    twice = T.alloc_buffer((3, 5))
    for i, j in T.grid(3, 5):
        twice[i, j] = A[i, j] * 2
    for i, j in T.grid(5, 3):
        B[i, j] = twice[j, i] + 1

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5, 3), "float32")):
#     # with T.block("root"):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(60) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(60):
#         Module.main_in_order(A, B)
#         T.ret()
#     twice = T.alloc_buffer((3, 5))
#     for i, j in T.grid(5, 3):
#         B[i, j] = A[j, i] * T.float32(2.0) + T.float32(1.0)
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((3, 5), "float32"), B: T.Buffer((5, 3), "float32")):
#     # with T.block("root"):
#     twice = T.alloc_buffer((3, 5))
#     for i, j in T.grid(3, 5):
#         twice[i, j] = A[i, j] * T.float32(2.0)
#     for i, j in T.grid(5, 3):
#         B[i, j] = twice[j, i] + T.float32(1.0)
