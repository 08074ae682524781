from tscript import tir as T


@T.prim_func
def mismatch(i: T.int32, wide: T.int64):
    return T.Add(i, wide)  # error: one type, not int32 and int64 // T.Cast("int32", ...)


@T.prim_func
def narrowing(A: T.Buffer(4)):
    total = 0
    for i in range(4):
        total += A[i]  # error: `total` is int32, so storing float32 // `total = T.float32(0)`


@T.prim_func
def rank(A: T.Buffer((4, 4))):
    A[0, 0, 0] = 1  # error: `A` has 2 dimensions, but is given 3 indices


@T.prim_func
def too_large(A: T.Buffer(4, "int8")):
    A[0] = 300  # error: 300 does not fit int8


@T.prim_func
def ambiguous(i: T.int32):
    return i / 2  # error: `/` on two integers is ambiguous // `float(a) / b`


@T.prim_func
def never(x: T.int32 | T.string):
    return isinstance(x, T.float32)  # error: is never float32


@T.prim_func
def not_narrowed(x: T.int32 | T.string):
    if isinstance(x, T.int32):
        print(x)
    return x + 1  # error: not int32 | string


@T.prim_func
def python_type(count: list):  # error: expected a type
    pass
