from tscript import tir as T


@T.prim_func
def outer_variable(A: T.Buffer((4, 4))):
    for i, j in T.grid(4, 4):
        with T.block():
            vi = T.axis.spatial(4, i)
            A[vi, j] = 0  # error: cannot use the outer loop's `j` // give it an axis


@T.prim_func
def stray_break():
    break  # error: `break` is outside any loop


@T.prim_func
def no_block(A: T.Buffer(4)):
    T.reads(A[0])  # error: T.reads belongs inside `with T.block(...)`


@T.prim_func
def moving_size(p: T.handle("float32")):
    n = 4
    view = T.decl_buffer(n, data=p)  # error: the layout of `view` uses `n`, which is assigned again
    n = 8


@T.prim_func
def conflict():
    with T.block():
        T.block_attr({"level": 1})
        T.block_attr({"level": 2})  # error: 'level' is set twice


@T.prim_func
def no_result(x: T.int32) -> None:
    if x < 0:
        return
    return x  # error: returns a value of type int32, but the function is annotated `-> None` // type of its result


@T.prim_func
def no_result_spelled_as_in_tvm(A: T.Buffer(4)) -> None:
    T.ret(A[0])  # error: annotated `-> None`
