# from tscript import tir as T

@T.prim_func
def collatz(start: T.int64) -> T.string:
    assert start > T.int64(0), "ValueError: start must be positive"
    value: T.local[T.int64] = start
    for step in range(100, 0, -1):
        while value % T.int64(2) == T.int64(0):
            value = value // T.int64(2)
        if value == T.int64(1):
            T.ret("reached \"one\"\n\x00é")
        elif step == 1:
            break
        else:
            value = value * T.int64(3) + T.int64(1)
            continue
    T.ret("gave up")
