@T.prim_func
def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[i] * 2

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(32) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(32) and T.reinterpret("int64", A.data) != T.reinterpret("int64", B.data):
#         Module.main_in_order(A, B)
#         T.ret()
#     for i in range(8):
#         B[i] = A[i] * T.float32(2.0)
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
#     for i in range(8):
#         B[i] = A[i] * T.float32(2.0)
