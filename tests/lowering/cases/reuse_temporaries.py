from tscript import tir as T


@T.prim_func
def main(A: T.Buffer(("n",), "int32")):
    n = A.shape[0]
    X = T.alloc_buffer((n,), "int32")
    Y = T.alloc_buffer((n,), "int32")
    Z = T.alloc_buffer((n,), "int32")
    for i in T.parallel(n):
        X[i] = A[i] + 1
    for i in T.parallel(n):
        Y[i] = X[n - 1 - i] * 2
    for i in T.parallel(n):
        Z[i] = Y[n - 1 - i] - 3
    for i in T.parallel(n):
        A[i] = Z[n - 1 - i]

# Afterwards:
# @T.prim_func
# def main(A_handle: T.handle):
#     n = T.int32()
#     A = T.match_buffer(A_handle, (n,), "int32")
#     # with T.block("root"):
#     X = T.alloc_buffer((n,), "int32")
#     for i_tile in T.parallel((T.Cast("int64", n) + T.int64(1023)) // T.int64(1024)):
#         for i in T.vectorized(T.min(T.Cast("int64", n) - i_tile * T.int64(1024), T.int64(1024))):
#             X[i_tile * T.int64(1024) + i] = A[i_tile * T.int64(1024) + i] + 1
#     Y = T.alloc_buffer((n,), "int32")
#     for i_tile in T.parallel((T.Cast("int64", n) + T.int64(1023)) // T.int64(1024)):
#         for i in T.vectorized(T.min(T.Cast("int64", n) - i_tile * T.int64(1024), T.int64(1024))):
#             Y[i_tile * T.int64(1024) + i] = X[T.Cast("int64", n) - i_tile * T.int64(1024) - i - T.int64(1)] * 2
#     for i_tile in T.parallel((T.Cast("int64", n) + T.int64(1023)) // T.int64(1024)):
#         for i in T.vectorized(T.min(T.Cast("int64", n) - i_tile * T.int64(1024), T.int64(1024))):
#             X[i_tile * T.int64(1024) + i] = Y[T.Cast("int64", n) - i_tile * T.int64(1024) - i - T.int64(1)] - 3
#     for i_tile in T.parallel((T.Cast("int64", n) + T.int64(1023)) // T.int64(1024)):
#         for i in T.vectorized(T.min(T.Cast("int64", n) - i_tile * T.int64(1024), T.int64(1024))):
#             A[i_tile * T.int64(1024) + i] = X[T.Cast("int64", n) - i_tile * T.int64(1024) - i - T.int64(1)]
