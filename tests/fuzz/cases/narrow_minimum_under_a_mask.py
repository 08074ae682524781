# With AVX-512, gcc 12 crashed on the masked minimum of the last lanes, whose operand was on the stack.
from tscript import tir as T


@T.prim_func
def least(A: T.Buffer(("m", 3), "int16"), out: T.Buffer((2,), "int16")):
    for i in range(A.shape[0]):
        left = 1
        while left > 0:
            left = 0
            out[1] = T.min(out[1], A[i, 0])
