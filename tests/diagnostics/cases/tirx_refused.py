from tvm.script import tirx as T


@T.prim_func
def tiles(A: T.Buffer(4), B: T.Buffer(4)):
    T.tile.copy(A, B)  # error: `T.tile` belongs to tirx's tile primitives


@T.prim_func
def layouts():
    A = T.alloc_buffer(4, layout=T.TileLayout(T.S[4]))  # error: `T.TileLayout` belongs to tirx's layouts


@T.prim_func
def scopes():
    T.device_entry()  # error: `T.device_entry` belongs to tirx's execution scopes


@T.prim_func
def classic():
    x = T.allocate([4], "float32")  # error: no `T.allocate` in the tirx dialect // that is the classic spelling
