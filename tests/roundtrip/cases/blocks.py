# from tscript import tir as T

@T.prim_func
def row_sums(A: T.Buffer((16, 32), "float32"), B: T.Buffer((16,), "float32")):
    T.func_attr({"tir.noalias": True})
    # with T.block("root"):
    squares = T.alloc_buffer((16, 32))
    for outer in T.parallel(5):
        for inner in range(4):
            with T.block("square"):
                row = T.axis.spatial(16, outer * 4 + inner)
                T.where(outer * 4 + inner < 16)
                T.reads(A[row, 0:32])
                T.writes(squares[row, 0:32])
                T.block_attr({"tile": [4, 8]})
                line = T.match_buffer(A[row, 0:32], (32,), offset_factor=1)
                for k in T.vectorized(32):
                    squares[row, k] = line[k] * line[k]
    for i, k in T.grid(16, 32):
        with T.block("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = T.float32(0.0)
            B[vi] = B[vi] + squares[vi, vk]
