@T.prim_func
def main(A: T.Buffer((9,), "float32")):
    for i in range(8, 0, -2):
        A[i] = A[i - 1]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((9,), "float32")):
#     start: T.int32 = 8
#     stop: T.int32 = 0
#     for i in range(((T.Cast("int64", stop) - T.Cast("int64", start)) * T.int64(-1) + T.int64(1)) // T.int64(2)):
#         i_1: T.int32 = T.Cast("int32", T.Cast("int64", start) + i * T.int64(-2))
#         A[i_1] = A[i_1 - 1]
