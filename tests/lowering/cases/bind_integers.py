@T.prim_func
def main(A: T.Buffer((6,), "int32"), B: T.Buffer((6,), "int32")):
    carried = 0
    for i in range(6):
        at = 2 * i - 3
        if at < 0:
            at = 0
        elif at > 5:
            at = 5
        carried += A[at]
        B[i] = carried

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((6,), "int32"), B: T.Buffer((6,), "int32")):
#     carried: T.local[T.int32] = 0
#     for i in range(6):
#         at: T.int32 = 2 * i - 3
#         at_1: T.int32 = 0 if at < 0 else 5 if at > 5 else at
#         carried = carried + A[at_1]
#         B[i] = carried
