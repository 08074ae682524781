@T.prim_func
def main(A: T.Buffer((2, 3, 8), "int32"), B: T.Buffer((48,), "int32")):
    for n in range(48):
        B[n] = A[n // 24, n // 8 % 3, 7 - n % 8] + n % 5

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((2, 3, 8), "int32"), B: T.Buffer((48,), "int32")):
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(192) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(192):
#         Module.main_in_order(A, B)
#         T.ret()
#     for n, n_1, n_2 in T.grid(2, 3, 8):
#         B[n * 24 + n_1 * 8 + n_2] = A[n, n_1, 7 - n_2] + (n * 24 + n_1 * 8 + n_2) % 5
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((2, 3, 8), "int32"), B: T.Buffer((48,), "int32")):
#     for n in range(48):
#         B[n] = A[n // 24, n // 8 % 3, 7 - n % 8] + n % 5
