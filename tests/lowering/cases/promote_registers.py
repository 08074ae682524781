@T.prim_func
def main(A: T.Buffer((4, 8), "float32")):
    total = T.alloc_buffer((8,))
    for j in T.vectorized(8):
        total[j] = 0
    for i in range(4):
        for j in T.vectorized(8):
            total[j] += A[i, j]
    for j in T.vectorized(8):
        A[0, j] = total[j]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4, 8), "float32")):
#     A_flat = T.decl_buffer((T.int64(32),), data=A.data)
#     total_0: T.local[T.float32x8]
#     total_0 = T.Broadcast(T.float32(0.0), 8)
#     for i in range(T.int64(4)):
#         total_0 = total_0 + A_flat[T.Ramp(i * T.int64(8), T.int64(1), 8)]
#     A_flat[T.Ramp(T.int64(0), T.int64(1), 8)] = total_0
