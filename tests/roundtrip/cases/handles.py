# from tscript import tir as T

@T.prim_func(private=True)
def handles(opaque: T.handle, raw: T.handle("void"), indirect: T.handle("handle"), shared: T.handle("int8", "shared")):
    first: T.handle("float32") = T.tvm_struct_get(opaque, 0, 1, "handle")
    view = T.decl_buffer((4,), data=first)
    with T.allocate([4, 2], "float32", "local") as scratch:
        flat = T.Buffer((8,), data=scratch, scope="local")
        flat[0] = view[0]
    T.call_extern("int32", "consume", raw, indirect, shared, T.address_of(view[1]))
