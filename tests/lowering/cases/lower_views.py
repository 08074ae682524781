@T.prim_func
def main(A: T.Buffer((4, 8), "float32")):
    for i in range(4):
        with T.block("row"):
            row = T.match_buffer(A[i, 2:6], (4,), offset_factor=1)
            row[1] = row[0] + T.Cast("float32", row.elem_offset)

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((4, 8), "float32")):
#     for i in range(4):
#         row = T.decl_buffer((4,), data=A.data, strides=(T.int64(1),), elem_offset=T.Cast("int64", i) * T.int64(8) + T.int64(2))
#         A[i, T.int64(2) + T.checked_index(T.int64(1), T.int64(4), "main, line 6: row")] = A[i, T.int64(2) + T.checked_index(T.int64(0), T.int64(4), "main, line 6: row")] + T.Cast("float32", T.Cast("int32", T.Cast("int64", i) * T.int64(8) + T.int64(2)))
