from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def forms(A: T.Buffer(("m", "m + 1"), "float32"), bits: T.i32):
    T.func_attr({"tirx.noalias": True, "tir.older": 1})
    m = T.int32()
    total = T.f32(0)
    scratch: T.float32[4]
    fixed: T.let = T.LShift(bits, 1) | T.BitwiseNot(bits)
    for i in T.serial(m, unroll=True):
        total += A[i, fixed]
    halves = T.decl_buffer((2,), "float16", data=T.ptr_byte_offset(scratch.data, 4, "float16"), scope="local")
    T.ptx.add.rn.f32(scratch[0], total, halves[0])
    T.metal.simdgroup_store(scratch.data, 0, A.data, 8, 8, 8, False)
    T.s_tir.cp_async_raw.legacy(scratch.data, 0, A.data, 0, 16, dtype="float32")
