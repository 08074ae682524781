@T.prim_func
def main(A: T.Buffer((8,), "float32")):
    block = T.launch_thread("blockIdx.x", 2)
    for t in T.thread_binding(4, thread="threadIdx.x"):
        A[block * 4 + t] = 1

# Afterwards:
# @T.prim_func
# def main(A: T.Buffer((8,), "float32")):
#     for block, t in T.grid(2, 4):
#         A[block * 4 + t] = T.float32(1.0)
