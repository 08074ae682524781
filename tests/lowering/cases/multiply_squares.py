@T.prim_func
def main(A: T.Buffer((4,), "float32")):
    for i in range(4):
        A[i] = (A[i] - 1) ** 2

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4,), "float32")):
#     base = T.float32()
#     for i in range(4):
#         A[i] = T.Let(base * base, where={base: A[i] - T.float32(1.0)})
