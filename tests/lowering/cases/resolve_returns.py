@T.prim_func
def main(n: T.int32):
    if n > 0:
        return n
    return T.int64(-1)

# Afterwards:
# @T.prim_func
# def main(n: T.int32) -> T.int64:
#     if n > 0:
#         T.ret(T.Cast("int64", n))
#     T.ret(T.int64(-1))
