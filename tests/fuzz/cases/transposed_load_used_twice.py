# Once the copy is forwarded, one load stands in two places of a nest that is transposed in tiles.
from tscript import tir as T


@T.prim_func
def main(A: T.Buffer((9, 11), "float32"), B: T.Buffer((11, 9), "float32")):
    turned = T.alloc_buffer((11, 9))
    for i, j in T.grid(11, 9):
        turned[i, j] = A[j, i]
    for i, j in T.grid(11, 9):
        B[i, j] = turned[i, j]
    for i, j in T.grid(11, 9):
        if turned[i, j] > T.float32(1.0):
            B[i, j] = T.float32(1.0)
