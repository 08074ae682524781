@T.prim_func
def main(B: T.Buffer((40,), "int32")):
    for i in range(40):
        B[i] = T.if_then_else(3 * i < 16, i, T.if_then_else(2 * i >= 63, 7, -i))

# Afterwards:
# @T.prim_func
# def main(B: T.Buffer((40,), "int32")):
#     for i in T.vectorized(T.int64(6)):
#         B[i] = T.Cast("int32", i) if i * T.int64(3) < T.int64(16) else 7 if i * T.int64(2) >= T.int64(63) else T.Cast("int32", i) * -1
#     for i in T.vectorized(T.int64(26)):
#         B[i + T.int64(6)] = T.Cast("int32", i + T.int64(6)) if (i + T.int64(6)) * T.int64(3) < T.int64(16) else 7 if (i + T.int64(6)) * T.int64(2) >= T.int64(63) else T.Cast("int32", i + T.int64(6)) * -1
#     for i in T.vectorized(T.int64(8)):
#         B[i + T.int64(32)] = T.Cast("int32", i + T.int64(32)) if (i + T.int64(32)) * T.int64(3) < T.int64(16) else 7 if (i + T.int64(32)) * T.int64(2) >= T.int64(63) else T.Cast("int32", i + T.int64(32)) * -1
