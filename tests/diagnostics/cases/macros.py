from tscript import tir as T


@T.macro
def clear(A, count=4):
    A[index] = count  # error: `index` is not defined


@T.macro
def nothing(A):
    pass


@T.prim_func
def hygiene(A: T.Buffer(4)):
    for index in range(4):
        clear(A)


@T.prim_func
def arguments():
    clear()  # error: missing a required argument: 'A' // it takes (A, count)


@T.prim_func
def value(A: T.Buffer(4)):
    result = nothing(A)  # error: this gives no value for `result` // a macro has no result
