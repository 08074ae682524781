from tscript import tir as T


@T.prim_func
def main(A: T.Buffer((6, 8), "float32"), B: T.Buffer((2, 8), "float32")):
    for i in range(6):
        A[i, 0:8] = A[i, 0:8] * B[0, 0:8] + A[2, 0:8]
        B[1, 0:8] = B[1, 0:8] + A[i, 0:8]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((6, 8), "float32"), B: T.Buffer((2, 8), "float32")):
#     A_flat = T.decl_buffer((T.int64(48),), data=A.data)
#     B_flat = T.decl_buffer((T.int64(16),), data=B.data)
#     if T.reinterpret("int64", A.data) < T.reinterpret("int64", B.data) + T.int64(64) and T.reinterpret("int64", B.data) < T.reinterpret("int64", A.data) + T.int64(192):
#         Module.main_in_order(A, B)
#         T.ret()
#     B_flat_acc: T.local[T.float32x8] = B_flat[T.Ramp(T.int64(8), T.int64(1), 8)]
#     b_flat: T.float32x8 = B_flat[T.Ramp(T.int64(0), T.int64(1), 8)]
#     for i in range(6):
#         A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)] = A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)] * b_flat + A_flat[T.Ramp(T.int64(16), T.int64(1), 8)]
#         B_flat_acc = B_flat_acc + A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)]
#     B_flat[T.Ramp(T.int64(8), T.int64(1), 8)] = B_flat_acc
#
# @T.prim_func(private=True)
# def main_in_order(A: T.Buffer((6, 8), "float32"), B: T.Buffer((2, 8), "float32")):
#     A_flat = T.decl_buffer((T.int64(48),), data=A.data)
#     B_flat = T.decl_buffer((T.int64(16),), data=B.data)
#     for i in range(6):
#         A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)] = A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)] * B_flat[T.Ramp(T.int64(0), T.int64(1), 8)] + A_flat[T.Ramp(T.int64(16), T.int64(1), 8)]
#         B_flat[T.Ramp(T.int64(8), T.int64(1), 8)] = B_flat[T.Ramp(T.int64(8), T.int64(1), 8)] + A_flat[T.Ramp(T.Cast("int64", i) * T.int64(8), T.int64(1), 8)]
