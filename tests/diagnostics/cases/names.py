from tscript import tir as T

SIZE = compute_size()


@T.prim_func
def typo(A: T.Buffer(4)):
    for i in T.paralel(4):  # error: there is no `T.paralel` // did you mean `T.parallel`?
        A[i] = 0


@T.prim_func
def other_dialect():
    with T.sblock("b"):  # error: there is no `T.sblock` in the classic dialect // here it is `T.block`
        pass


@T.prim_func
def leaked(A: T.Buffer(4)):
    for i in range(4):
        last = i
    A[last] = 0  # error: `last` is not defined here // starts before that block


@T.prim_func
def several(A: T.Buffer((rows, columns), dtype)):  # error: `several` lacks `SIZE`, `columns`, `dtype` and `rows`
    A[0, 0] = SIZE


@T.prim_func
def python():
    open("file")  # error: Python's `open` cannot be used


@T.prim_func
def unqualified(x: T.float32):
    return sqrt(x)  # error: `sqrt` is not defined // write `T.sqrt`
