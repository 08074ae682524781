from tvm.script import tir as T


@T.prim_func
def legacy(A: T.Buffer[(4, 4), "float32"], p: T.Ptr[T.int32], b: T.handle) -> None:
    n = T.var("int32")
    B = T.match_buffer(b, [n], strides=["s"])
    staged = T.buffer_decl((4,))
    T.realize(staged[0:4], "global")
    table = T.allocate_const([1, 2, 3], "int32", [3])
    T.evaluate(T.call_extern("use", table, p, dtype="int32"))
    staged[0] = T.load("float32", A.data, 5) + T.exp(B[0], dtype="float32")
    with T.LetStmt(n + 1) as following:
        B[following] = staged[0]
    x = T.int32()
    B[0] = T.Let(x * x, where={x: n + 2})
