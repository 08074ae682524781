@T.prim_func
def main(A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32"), C: T.Buffer(("n",), "int32")):
    for i in range(40):
        B[i] = T.if_then_else(3 * i < 16, A[(i - 2) % 40], A[T.min(i + 1, 39)])
    for i in range(C.shape[0]):
        for k in range(3):
            if 0 <= i + k - 1 < C.shape[0]:
                C[i] += k

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32"), C_handle: T.handle):
#     n = T.int32()
#     C = T.match_buffer(C_handle, (n,), "int32")
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(160) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(160) or T.reinterpret("int64", A.data) < T.Cast("int64", n) * T.int64(4) + T.reinterpret("int64", C.data) and T.reinterpret("int64", C.data) < T.reinterpret("int64", A.data) + T.int64(160) or T.reinterpret("int64", B.data) < T.Cast("int64", n) * T.int64(4) + T.reinterpret("int64", C.data) and T.reinterpret("int64", C.data) < T.reinterpret("int64", B.data) + T.int64(160):
#         Module.main_in_order(A, B, C)
#         T.ret()
#     for i in range(T.int64(6)):
#         B[i] = A[T.Cast("int64", (T.Cast("int32", i) - 2) % 40)]
#     for i in range(T.int64(32)):
#         B[i + T.int64(6)] = A[i + T.int64(7)]
#     for i in range(T.int64(2)):
#         B[i + T.int64(38)] = A[T.int64(39)]
#     for i in range(T.min(T.int64(1), T.Cast("int64", n))):
#         for k in range(T.int64(3)):
#             if T.int64(0) <= i + k - T.int64(1) and i + k - T.int64(1) < T.Cast("int64", n):
#                 C[i] = T.Cast("int32", k) + C[i]
#     for i in range(T.Cast("int64", n) - T.int64(2)):
#         for k in range(T.int64(3)):
#             C[i + T.int64(1)] = T.Cast("int32", k) + C[i + T.int64(1)]
#     for i in range(T.Cast("int64", n) - T.max(T.int64(1), T.Cast("int64", n) - T.int64(1))):
#         for k in range(T.int64(3)):
#             if T.Cast("int64", n) + i + k - T.int64(2) < T.Cast("int64", n):
#                 C[T.Cast("int64", n) + i - T.int64(1)] = T.Cast("int32", k) + C[T.Cast("int64", n) + i - T.int64(1)]
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((40,), "int32"), B: T.Buffer((40,), "int32"), C_handle: T.handle):
#     n = T.int32()
#     C = T.match_buffer(C_handle, (n,), "int32")
#     for i in range(40):
#         B[i] = T.if_then_else(i * 3 < 16, A[(i - 2) % 40], A[T.min(i + 1, 39)])
#     for i, k in T.grid(n, 3):
#         if 0 <= i + k - 1 and i + k - 1 < n:
#             C[i] = k + C[i]
