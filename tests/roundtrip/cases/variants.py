from tscript import tir as T


@T.prim_func
def describe(x: T.int32 | T.string | None) -> T.string:
    if x is None:
        return "nothing"
    if isinstance(x, T.int32) and x > 9:
        return f"{x + 1:4d}"
    return x + "!" if isinstance(x, str) else "small"
