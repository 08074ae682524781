from tscript import tir as T


@T.prim_func
def main(A: T.Buffer((17, 8), "float32")):
    total: T.local[T.float32x8] = A[16, 0:8]
    for k in range(16):
        total = total + A[k, 0:8]
    A[16, 0:8] = total

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((17, 8), "float32")):
#     A_flat = T.decl_buffer((T.int64(136),), data=A.data)
#     total: T.local[T.float32x8] = A_flat[T.Ramp(T.int64(128), T.int64(1), 8)]
#     total_odd: T.local[T.float32x8] = T.Broadcast(T.float32(-0.0), 8)
#     for k in range(8):
#         total = total + A_flat[T.Ramp(T.Cast("int64", k * 2) * T.int64(8), T.int64(1), 8)]
#         total_odd = total_odd + A_flat[T.Ramp(T.Cast("int64", k * 2 + 1) * T.int64(8), T.int64(1), 8)]
#     total = total + total_odd
#     A_flat[T.Ramp(T.int64(128), T.int64(1), 8)] = total
