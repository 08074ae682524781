"""The time of each vector function for one element, on one thread, beside NumPy's.

python benchmarks/vector_math.py
"""

import timeit
from functools import partial

import numpy as np

import tscript

COUNT = 16_384
KERNEL = """
@T.prim_func
def main(X: T.Buffer({count}, "{dtype}"), Y: T.Buffer({count}, "{dtype}")):
    for i in range({count}):
        Y[i] = T.{name}({operands})
"""
IN_NUMPY = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": None,
    "sigmoid": None,
    "sin": np.sin,
    "cos": np.cos,
    "pow": lambda x, y: np.power(x, x, y),
}


def nanoseconds(function, *arrays):
    return min(timeit.repeat(partial(function, *arrays), number=5, repeat=200)) / 5 / COUNT * 1e9


def main():
    print("| ns per element | `float32` | NumPy | `float64` | NumPy |\n|---|---:|---:|---:|---:|")
    for name, theirs in IN_NUMPY.items():
        cells = []
        for dtype in ("float32", "float64"):
            text = KERNEL.format(
                count=COUNT, dtype=dtype, name=name, operands="X[i], X[i]" if name == "pow" else "X[i]"
            )
            ours = tscript.build(tscript.parse(text), threads=False)["main"]
            arrays = np.random.default_rng(0).uniform(0.1, 8, COUNT).astype(dtype), np.empty(COUNT, dtype)
            cells += [f"{nanoseconds(each, *arrays):.2f}" if each else "" for each in (ours, theirs)]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
