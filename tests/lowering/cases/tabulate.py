@T.prim_func
def main(S: T.Buffer((4,), "float32"), B: T.Buffer((8, 4), "float32")):
    for i, j in T.grid(8, 4):
        scale = T.sqrt(S[j])
        B[i, j] = B[i, j] * (1 / (scale + 1)) + T.sqrt(T.abs(B[0, j]))
        B[i, j] += T.sqrt(S[j])

# Afterwards:
# @T.prim_func
# def main(S: T.Buffer((4,), "float32"), B: T.Buffer((8, 4), "float32")):
#     # with T.block("root"):
#     if T.reinterpret("int64", S.data) < T.reinterpret("int64", B.data) + T.int64(128) and T.reinterpret("int64", B.data) < T.reinterpret("int64", S.data) + T.int64(16):
#         Module.main_in_order(S, B)
#         T.ret()
#     table = T.alloc_buffer((4,))
#     for j in range(4):
#         table[j] = T.sqrt(S[j])
#     table_1 = T.alloc_buffer((4,))
#     for j in range(4):
#         table_1[j] = T.float32(1.0) / (table[j] + T.float32(1.0))
#     for i, j in T.grid(8, 4):
#         scale: T.float32 = table[j]
#         B[i, j] = B[i, j] * table_1[j] + T.sqrt(T.fabs(B[0, j]))
#         B[i, j] = B[i, j] + table[j]
#
# @T.prim_func(private=True)
# def main_in_order(S: T.Buffer((4,), "float32"), B: T.Buffer((8, 4), "float32")):
#     for i, j in T.grid(8, 4):
#         scale: T.float32 = T.sqrt(S[j])
#         B[i, j] = B[i, j] * (T.float32(1.0) / (scale + T.float32(1.0))) + T.sqrt(T.fabs(B[0, j]))
#         B[i, j] = B[i, j] + T.sqrt(S[j])
