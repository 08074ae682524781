# 0.0 - 0.0 is 0.0, so subtracting from zero is not negating, even a value that cannot be -0.0.
from tscript import tir as T


@T.prim_func
def differences(n: T.Buffer((1,), "int32"), x: T.Buffer((3,), "float32")):
    x[0] = 0.0 - T.Cast("float32", n[0] // 2147483647)
    x[1] = 0.0 - T.abs(T.trunc(x[1] / 1e30))
    x[2] = -T.Cast("float32", n[0] // 2147483647) + 0.0
