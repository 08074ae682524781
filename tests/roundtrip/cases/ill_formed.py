# from tscript import tir as T

@T.prim_func(check_well_formed=False)
def doubled(a: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n * 2,))
    A[0] = T.float32(1.0)
