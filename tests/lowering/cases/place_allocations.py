@T.prim_func
def main(A: T.Buffer((3, 5), "float32")):
    total = T.alloc_buffer((3,))
    for i in range(3):
        total[i] = 0
        for j in range(5):
            total[i] += A[i, j]
    for i, j in T.grid(3, 5):
        A[i, j] -= total[i]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3, 5), "float32")):
#     # with T.block("root"):
#     total = T.alloc_buffer((3,))
#     for i in range(3):
#         total[i] = T.float32(0.0)
#         for j in range(5):
#             total[i] = total[i] + A[i, j]
#     for i, j in T.grid(3, 5):
#         A[i, j] = A[i, j] - total[i]
