from tvm.script import tir as S


@S.prim_func
def größe(T: S.Buffer(4, "int32"), range: S.int32, Module: S.int32):
    for i in S.serial(range):
        first = i
        for i in S.serial(first):
            T[i] = first + Module
