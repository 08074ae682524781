"""What one call costs: of a built function, a kernel and a generic kernel; through tvm_ffi, ctypes, and Numba if any.

    python benchmarks/calls.py

Exits 1 if a call of a built function or of a kernel costs more than 1.5 times the bare one.
"""

import ctypes
import importlib.util
import sys
import timeit

import numpy as np

import tscript
from tscript import tir as T

GREATEST_RATIO = 1.5
ROUNDS, CALLS = 60, 10_000


@T.prim_func
def scalar(x: T.int32) -> T.int32:
    return x + 1


@T.prim_func
def arrays(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32"), C: T.Buffer((4,), "float32")):
    for i in range(4):
        C[i] = A[i] + B[i]


@T.jit
def any_scalar(x):
    return x + 1


@T.jit
def any_arrays(a, b, c):
    for i in range(4):
        c[i] = a[i] + b[i]


def through_ctypes(path):
    """The plain C entries, with the checks of arrays that NumPy offers."""
    library, array = ctypes.CDLL(str(path)), np.ctypeslib.ndpointer("float32", shape=(4,), flags="C")
    library.kernel_scalar.argtypes = [ctypes.c_int32, ctypes.POINTER(ctypes.c_int32), ctypes.c_void_p]
    library.kernel_arrays.argtypes = [array, array, array, ctypes.c_void_p]
    increment, add, result = library.kernel_scalar, library.kernel_arrays, ctypes.c_int32()
    return lambda x: increment(x, result, None) or result.value, lambda a, b, c: add(a, b, c, None)


def through_numba():
    import numba

    return numba.njit(any_scalar.__wrapped__), numba.njit(any_arrays.__wrapped__)


def nanoseconds(functions, args):
    """The best round of each. They take turns, so that a busy moment does not favour one."""
    names = dict(zip("abc", args, strict=False))
    timers = [timeit.Timer(f"f({', '.join(names)})", globals={"f": f, **names}) for f in functions]
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0) / CALLS * 1e9


def main():
    module = tscript.build(tscript.IRModule((scalar, arrays)))
    ours = module["scalar"], module["arrays"]
    ways = {"built": ours, "kernel": (scalar, arrays), "tvm_ffi": [function.packed for function in ours]}
    ways |= {"T.jit": (any_scalar, any_arrays), "ctypes": through_ctypes(module.path)}
    if importlib.util.find_spec("numba"):
        ways["Numba"] = through_numba()
    a, b, c = np.ones((3, 4), "float32")
    for increment, add in ways.values():
        c.fill(0)
        add(a, b, c)
        assert increment(1) == 2 and c.tolist() == [2] * 4
    print(f"{'ns per call':14}{''.join(f'{name:>10}' for name in ways)}   built, kernel / tvm_ffi")
    ratios = []
    for position, (label, args) in enumerate([("a scalar", [1]), ("three arrays", [a, b, c])]):
        times = nanoseconds([functions[position] for functions in ways.values()], args)
        ratios += [times[0] / times[2], times[1] / times[2]]
        print(f"{label:14}{''.join(f'{time:10.0f}' for time in times)}   {ratios[-2]:.2f}, {ratios[-1]:.2f}")
    return bool(max(ratios) > GREATEST_RATIO)


if __name__ == "__main__":
    sys.exit(int(main()))
