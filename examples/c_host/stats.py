"""A kernel for a C program, which needs no Python to run.

tscript build stats.py -o stats.c
cc -O2 main.c stats.c -o stats -lm -pthread && ./stats
"""

from tscript import tir as T


@T.prim_func
def describe(name: T.string, values: T.Buffer(("n",), "float32")) -> T.string:
    n = values.shape[0]
    assert n > 0, f"ValueError: {name} has no values"
    total = T.float32(0)
    for i in range(n):
        total = total + values[i]
    return f"{name}: {n} values, mean {total / T.Cast('float32', n):.2f}"
