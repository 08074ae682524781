@T.prim_func
def main(A: T.Buffer((20,), "float32")):
    total = T.float32(0)
    for i in range(20):
        total = T.max(total, A[i])
    return total

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((20,), "float32")) -> T.float32:
#     # with T.block("root"):
#     total: T.local[T.float32] = T.float32(0.0)
#     count: T.int64 = T.int64(20)
#     if count >= T.int64(8):
#         total_lanes = T.alloc_buffer((2, 8))
#         total_lanes[T.int64(0), T.Ramp(T.int64(0), T.int64(1), 8)] = T.Broadcast(total, 8)
#         total_lanes[T.int64(1), T.Ramp(T.int64(0), T.int64(1), 8)] = T.Broadcast(total, 8)
#         for i in range(count // T.int64(16)):
#             for i_1 in T.vectorized(T.int64(8)):
#                 total_lanes[T.int64(0), i_1] = T.max(total_lanes[T.int64(0), i_1], A[i * T.int64(16) + i_1])
#             for i_1 in T.vectorized(T.int64(8)):
#                 total_lanes[T.int64(1), i_1] = T.max(total_lanes[T.int64(1), i_1], A[i * T.int64(16) + T.int64(8) + i_1])
#         for i in range(count % T.int64(16) // T.int64(8)):
#             for i_1 in T.vectorized(T.int64(8)):
#                 total_lanes[T.int64(0), i_1] = T.max(total_lanes[T.int64(0), i_1], A[count // T.int64(16) * T.int64(16) + i * T.int64(8) + i_1])
#         lanes: T.float32x8 = T.max(total_lanes[T.int64(0), T.Ramp(T.int64(0), T.int64(1), 8)], total_lanes[T.int64(1), T.Ramp(T.int64(0), T.int64(1), 8)])
#         lanes_1: T.float32x4 = T.max(T.Shuffle([lanes], [0, 1, 2, 3]), T.Shuffle([lanes], [4, 5, 6, 7]))
#         lanes_2 = T.max(T.Shuffle([lanes_1], [0, 1]), T.Shuffle([lanes_1], [2, 3]))
#         total = T.max(total, T.max(T.Shuffle([lanes_2], [0]), T.Shuffle([lanes_2], [1])))
#     for i in range(count % T.int64(8)):
#         total = T.max(total, A[count // T.int64(8) * T.int64(8) + i])
#     T.ret(total)
