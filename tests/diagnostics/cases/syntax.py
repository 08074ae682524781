from tscript import tir as T


@T.prim_func
def colon(i: T.int32):
    if i < 2  # error: expected `:`, found the end of the line
        pass


@T.prim_func
def comparison(i: T.int32):
    if i = 2:  # error: found `=` // compare with `==`
        pass


@T.prim_func
def operand(i: T.int32):
    return i +  # error: expected a value, found the end of the line


@T.prim_func
def foreign():
    del x  # error: `del` is Python that a script cannot use


@T.prim_func
def indented(i: T.int32):
    j = i
      k = j  # error: this line is indented, but no block starts above it


@T.prim_func
def character(i: T.int32):
    return i − 1  # error: (minus sign) cannot stand here
