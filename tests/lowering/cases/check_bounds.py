@T.prim_func
def main(A: T.Buffer(("n",), "float32"), B: T.Buffer(("m",), "float32"), where: T.Buffer(("n",), "uint8")):
    for i in range(A.shape[0]):
        A[i] = B[i] + B[where[i] % 1] + T.if_then_else(i > 0, A[i - 1], 0)

# Afterwards:
# @T.prim_func
# def main(A_handle: T.handle, B_handle: T.handle, where_handle: T.handle):
#     n = T.int32()
#     m = T.int32()
#     A = T.match_buffer(A_handle, (n,))
#     B = T.match_buffer(B_handle, (m,))
#     where = T.match_buffer(where_handle, (n,), "uint8")
#     if 0 < n:
#         T.checked_index(T.int64(0), T.Cast("int64", m), "main, line 4: B")
#     if 0 < n:
#         T.checked_index(T.Cast("int64", n) - T.int64(1), T.Cast("int64", m), "main, line 4: B")
#     for i in range(n):
#         A[i] = B[i] + B[0] + T.if_then_else(i > 0, A[i - 1], T.float32(0.0))
