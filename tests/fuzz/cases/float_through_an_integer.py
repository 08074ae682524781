# A small negative float that goes through an integer comes back as 0.0, which is not what truncating it gives.
from tscript import tir as T


@T.prim_func
def whole(x: T.Buffer((4,), "float32")):
    x[0] = T.Cast("float32", T.Cast("int32", -T.abs(x[0]) / 1000))
