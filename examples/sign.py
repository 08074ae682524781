"""A function that returns a string. Try `tscript run examples/sign.py -2.5`."""

from tscript import tir as T


@T.prim_func
def sign(x: T.float32) -> T.string:
    if x < 0:
        T.ret("negative")
    return "not negative"
