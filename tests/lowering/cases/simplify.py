@T.prim_func
def main(A: T.Buffer((4, 4), "float32")):
    for i, j in T.grid(4, 4):
        fused = i * 4 + j
        unused = A[0, 0]
        if fused < 16:
            A[fused // 4, fused % 4] = T.float32(2) * T.sqrt(T.float32(4))

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4, 4), "float32")):
#     for i, j in T.grid(4, 4):
#         A[i, j] = T.float32(4.0)
