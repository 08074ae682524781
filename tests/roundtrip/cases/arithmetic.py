# from tscript import tir as T

@T.prim_func
def arithmetic(A: T.Buffer((16,), "int32"), F: T.Buffer((8,), "float32"), i: T.int32, j: T.int32, wide: T.int64):
    A[0] = 5 * (i % 2) - (j - i) // 3
    A[1] = T.Add(1, 2) + T.Mul(i, 1) + T.Div(i, j) + T.truncmod(i, j)
    A[2] = T.shift_left(i, 2) + ((i ^ j) & 7 | 1)
    A[3] = T.Cast("int32", wide + T.Cast("int64", i))
    A[4] = 1 if i < 0 else 2 if i < j else 3
    A[5] = T.Select(not i < j and (i == 2 or j != 3), T.min(i, j), T.Max(1, 2))
    F[0] = F[1] * T.float32(0.0) + T.float32(-0.0) / F[2] - T.float32("nan")
    F[1] = T.exp(T.float32(1e-45)) + T.Cast("float32", T.float16(0.1)) + T.float32("-inf")
