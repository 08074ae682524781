from tscript import tir as T


@T.prim_func
def vectors(A: T.Buffer(64), B: T.Buffer(64), i: T.int32):
    B[0:8:2] = A[i : i + 4] * 2.0
    pair = T.Shuffle([A[0:4], B[4:8]], [0, 7])
    B[8:10] = pair
    mask = T.get_active_lane_mask("boolx4", i, 64)
    B.vstore([T.Ramp(i, 1, 4)], A.vload([T.Ramp(i, 1, 4)], predicate=mask), predicate=mask)
    B[0 : 4 * T.vscale()] = T.Broadcast(1.0, 4 * T.vscale())
