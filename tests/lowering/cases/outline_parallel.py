@T.prim_func
def main(A: T.Buffer((4,), "float32"), x: T.float32):
    for i in T.parallel(4):
        if i > 1:
            if x > 2:
                continue
        A[i] = x

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4,), "float32"), x: T.float32):
#     for i in T.parallel(T.int64(4)):
#         Module.main_parallel(i, A.data, x)
#
# @T.prim_func(private=True)
# def main_parallel(i: T.int64, A: T.handle("float32"), x: T.float32):
#     A_1 = T.decl_buffer((4,), data=A)
#     if i > T.int64(1):
#         if x > T.float32(2.0):
#             T.ret()
#     A_1[i] = x
