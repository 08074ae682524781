from tscript import ir as I
from tscript import tir as T


@I.ir_module
class Module:
    @T.prim_func(private=True)
    def clipped(x: T.int32, most: T.int32) -> T.int32:
        if x > most:
            return most
        half = x // 2
        return half + half

    @T.prim_func
    def main(A: T.Buffer((8,), "int32")):
        for i in range(8):
            A[i] = Module.clipped(A[i], i)

# Afterwards:
# @T.prim_func(private=True)
# def clipped(x: T.int32, most: T.int32) -> T.int32:
#     if x > most:
#         T.ret(most)
#     half: T.int32 = x // 2
#     T.ret(half + half)
#
# @T.prim_func
# def main(A: T.Buffer((8,), "int32")):
#     x = T.int32()
#     most = T.int32()
#     half = T.int32()
#     for i in range(8):
#         A[i] = T.Let(T.Let(T.if_then_else(x > most, most, T.Let(half + half, where={half: x // 2})), where={most: i}), where={x: A[i]})
