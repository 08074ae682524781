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
#     for i in T.parallel(n):
#         X[i] = A[i] + 1
#     Y = T.alloc_buffer((n,), "int32")
#     for i in T.parallel(n):
#         Y[i] = X[n - i - 1] * 2
#     for i in T.parallel(n):
#         X[i] = Y[n - i - 1] - 3
#     for i in T.parallel(n):
#         A[i] = X[n - i - 1]
