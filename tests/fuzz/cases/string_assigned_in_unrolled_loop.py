# The copies of an unrolled statement must each get the variables that a later pass adds to it.
from tscript import tir as T


@T.prim_func
def dashes(s: T.string) -> T.string:
    text: T.local[T.string] = s
    for i in T.unroll(2):
        text = text + "-"
    return text
