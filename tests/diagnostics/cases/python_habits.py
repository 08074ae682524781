from tscript import tir as T


@T.prim_func
def whole_buffer(A: T.Buffer(4), out: T.Buffer(1)):
    out = A[0] + 1  # error: `out` is a buffer, so it cannot be assigned // `out[...] = ...`


@T.prim_func
def python_builtin(x: T.float32):
    return pow(x, x)  # error: Python's `pow` cannot be used // `T.pow`


@T.prim_func
def long_sum(n: T.int32):
    return sum(i for i in range(n))  # error: found a loop that counts at run time // `for` statement


@T.prim_func
def text(n: T.int32):
    return "n = " + n  # error: not string // f-string


@T.prim_func
def truth(n: T.int32):
    return n or 1  # error: `or` takes bools // x != 0


@T.prim_func
def remainder(x: T.float32):
    return x % 2  # error: `%` takes integers // T.fmod


@T.prim_func
def in_range(n: T.int32):
    return n in range(4)  # error: `in` does not work // compare with the bounds


@T.prim_func
def recursive(n: T.int32):
    return recursive(n - 1) if n else 0  # error: needs values // annotate the result


@T.prim_func
def last_counter(A: T.Buffer(4)):
    i = 0
    for i in range(4):
        if A[i] < 0:
            break
    return i  # error: `i` was also the counter of a loop // another name


@T.prim_func
def assigned_again(A: T.Buffer(4)):
    i = 0
    for i in range(4):
        A[i] = 0
    i = 2
    return i


@T.prim_func
def value_of_a_macro(A: T.Buffer(4)):
    @T.inline
    def square(v):
        A[0] = v * v

    A[1] = square(A[1])  # error: expected a value, found None // a lambda


@T.prim_func
def past_a_byte(A: T.Buffer(4, "uint8")):
    return A[0] < 256  # error: 256 does not fit uint8 // cast that to a wider one


@T.prim_func
def letter(word: T.string):
    return word[0]  # error: string cannot be indexed // pass its bytes as an array


@T.prim_func
def looked_up(n: T.int32):
    return {1: 2}[n]  # error: a dict cannot be indexed // an array with an element for each key
