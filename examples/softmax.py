"""Sizes that come from the arguments. Try `tscript run examples/softmax.py '[[1, 2, 3], [0, 0, 0]]'`."""

from tscript import tir as T


@T.prim_func
def softmax(x: T.handle, y: T.handle):
    rows, columns = T.int32(), T.int32()
    X = T.match_buffer(x, (rows, columns), "float32")
    Y = T.match_buffer(y, (rows, columns), "float32")
    for i in T.parallel(rows):
        largest = T.min_value("float32")
        for j in range(columns):
            largest = T.max(largest, X[i, j])
        total = T.float32(0)
        for j in range(columns):
            Y[i, j] = T.exp(X[i, j] - largest)
            total += Y[i, j]
        for j in range(columns):
            Y[i, j] /= total
