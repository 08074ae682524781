@T.prim_func
def main(A: T.Buffer((14,), "float32")):
    for outer in range(2):
        for i in T.vectorized(8):
            if outer * 8 + i < 14:
                A[outer * 8 + i] *= 2

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((14,), "float32")):
#     for outer in range(T.int64(2)):
#         for i in T.unroll(T.int64(1)):
#             if outer * T.int64(8) + i * T.int64(8) < T.int64(14) and outer * T.int64(8) + (i * T.int64(8) + T.int64(7)) < T.int64(14):
#                 A[T.Ramp(outer * T.int64(8) + i * T.int64(8), T.int64(1), 8)] = A[T.Ramp(outer * T.int64(8) + i * T.int64(8), T.int64(1), 8)] * T.Broadcast(T.float32(2.0), 8)
#             else:
#                 for i_1 in range(T.int64(8)):
#                     if outer * T.int64(8) + (i * T.int64(8) + i_1) < T.int64(14):
#                         A[outer * T.int64(8) + (i * T.int64(8) + i_1)] = A[outer * T.int64(8) + (i * T.int64(8) + i_1)] * T.float32(2.0)
