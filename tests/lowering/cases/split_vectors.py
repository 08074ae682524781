@T.prim_func
def main(A: T.Buffer((17,), "float32")):
    A[1:17] = A[0:16] * 2

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((17,), "float32")):
#     part: T.float32x8 = A[T.Ramp(T.int64(0), T.int64(1), 8)] * T.Broadcast(T.float32(2.0), 8)
#     part_1: T.float32x8 = A[T.Ramp(T.int64(8), T.int64(1), 8)] * T.Broadcast(T.float32(2.0), 8)
#     A[T.Ramp(T.int64(1), T.int64(1), 8)] = part
#     A[T.Ramp(T.int64(9), T.int64(1), 8)] = part_1
