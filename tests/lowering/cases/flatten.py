@T.prim_func
def main(A: T.Buffer((3, 5), "float32")):
    last = T.decl_buffer((5,), data=A.data, elem_offset=10)
    last[1] = A[1, 2]

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((3, 5), "float32")):
#     A_flat = T.decl_buffer((T.int64(15),), data=A.data)
#     last = T.decl_buffer((5,), data=A.data, elem_offset=10)
#     last_flat = T.decl_buffer((T.int64(15),), data=A.data)
#     last_flat[T.checked_index(T.int64(11), T.int64(15), "main, line 4: the memory under last")] = A_flat[T.int64(7)]
