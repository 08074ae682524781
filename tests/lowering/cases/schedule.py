@T.prim_func
def main(A: T.Buffer((20,), "float32")):
    total = T.float32(0)
    for i in range(20):
        total = T.max(total, A[i])
    return total

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((20,), "float32")) -> T.float32:
#     total: T.local[T.float32] = T.float32(0.0)
#     for i in T.vectorized(T.int64(20), annotations={"tscript.vectors": 2}):
#         total = T.max(total, A[i])
#     T.ret(total)
