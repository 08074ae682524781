@T.prim_func
def main(A: T.Buffer((9,), "float32")):
    for i in T.vectorized(8):
        A[i + 1] = A[i] + 1
    for i in T.vectorized(4):
        A[2 * i] = A[2 * i + 1]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((9,), "float32")):
#     for i in range(8):
#         A[i + 1] = A[i] + T.float32(1.0)
#     for i in T.vectorized(4):
#         A[i * 2] = A[i * 2 + 1]
