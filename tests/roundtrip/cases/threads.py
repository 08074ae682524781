from tvm.script import tir as T


@T.prim_func
def block_sum(A: T.Buffer((2, 32), "float32")):
    tx = T.env_thread("threadIdx.x")
    with T.launch_thread(tx, 32):
        A[0, tx] = 0.0
    T.launch_thread(tx, 32)
    row = T.launch_thread("blockIdx.x", 2)
    total = T.decl_buffer((1,), scope="local")
    with T.attr(T.comm_reducer(lambda x, y: x + y, [T.float32(0)]), "reduce_scope", T.reinterpret("handle", T.uint64(0))):
        T.tvm_thread_allreduce(T.uint32(1), A[row, tx], True, total[0], tx)
    T.tvm_storage_sync("shared")
