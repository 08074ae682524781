@T.prim_func
def main(A: T.Buffer((3,), "float32")):
    for i in T.unroll(2):
        A[i + 1] = A[i]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3,), "float32")):
#     with T.scope():
#         A[T.Add(T.int64(0), T.int64(1))] = A[T.int64(0)]
#     with T.scope():
#         A[T.Add(T.int64(1), T.int64(1))] = A[T.int64(1)]
