@T.prim_func
def main(A: T.Buffer((3, 5), "float32")):
    for i in range(3):
        A[i, 0] = 0
        for j in range(4):
            A[i, 0] += 1

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3, 5), "float32")):
#     for i in range(3):
#         A[i, 0] = T.float32(0.0)
#         A_acc: T.local[T.float32] = A[i, 0]
#         for j in range(4):
#             A_acc = A_acc + T.float32(1.0)
#         A[i, 0] = A_acc
