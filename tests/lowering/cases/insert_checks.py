@T.prim_func
def main(a: T.int32, b: T.int32):
    assert b != 1000, "ValueError: too large"
    return a // 4 + a % (b | 1)

# Afterwards:
# @T.prim_func
# def main(a: T.int32, b: T.int32) -> T.int32:
#     assert b != 1000, ("ValueError", ["main, line 3: too large"])
#     T.ret(a // 4 + a % T.checked_divisor(T.bitwise_or(b, 1), "main, line 4"))
