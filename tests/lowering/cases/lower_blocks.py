@T.prim_func
def main(A: T.Buffer((2, 3), "float32"), B: T.Buffer((2,), "float32")):
    for i, k in T.grid(2, 3):
        with T.block("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            T.where(k != 1)
            with T.init():
                B[vi] = 0
            B[vi] += A[vi, vk]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((2, 3), "float32"), B: T.Buffer((2,), "float32")):
#     for i, k in T.grid(2, 3):
#         if k != 1:
#             vi: T.int32 = i
#             vk: T.int32 = k
#             if vk == 0:
#                 B[vi] = T.float32(0.0)
#             B[vi] = B[vi] + A[vi, vk]
