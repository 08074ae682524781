# Counts of a short loop's counter become vectors of constants, which the C compiler folds.
from tscript import tir as T


@T.prim_func
def main(last: T.Buffer((3,), "int32"), narrow: T.Buffer((6,), "int32"), wide: T.Buffer((8,), "int64")):
    for i in range(5):
        last[T.min(i, 1)] = T.popcount(i)
    for i in range(6):
        narrow[i] = T.popcount(i + 5)
    for i in range(8):
        wide[i] = T.popcount(T.Cast("int64", i) - T.int64(3))
