# Arithmetic that a pass does on a counter must not change the counter's type.
from tscript import tir as T


@T.prim_func
def complements(B: T.Buffer((250,), "int32")):
    for i in T.vectorized(T.uint8(250)):
        B[i] = T.if_then_else(i < T.uint8(200), 0, T.Cast("int32", ~i))
