"""Plain and scheduled kernels, each with NumPy's answer. Sizes are ones that no vector divides."""

from typing import NamedTuple

import numpy as np


class Kernel(NamedTuple):
    name: str
    body: str
    inputs: dict
    output: tuple
    reference: object
    steps: tuple = ()  # primitives that its plan must have

    def text(self, dtype, symbolic, fixed=None):
        """With `symbolic`, each size that is a letter is left to the call."""

        def shape(sizes):
            shown = [
                repr(size) if symbolic and isinstance(size, str) else str(eval_size(size, fixed)) for size in sizes
            ]
            return f"({', '.join(shown)},)"

        buffers = {**self.inputs, "out": self.output}
        params = ", ".join(f'{name}: T.Buffer({shape(sizes)}, "{dtype}")' for name, sizes in buffers.items())
        used = {name for sizes in buffers.values() for name in sizes if name in SIZES}
        sizes = [
            f"{name} = T.int32()" if symbolic else f"{name} = T.meta_var({eval_size(name, fixed)})"
            for name in sorted(used)
        ]
        lines = [*sizes, *self.body.strip("\n").replace("DTYPE", dtype).split("\n")]
        return f"@T.prim_func\ndef {self.name}({params}):\n" + "".join(f"    {line}\n" for line in lines)

    def arguments(self, dtype, sizes=None):
        """Small whole numbers, so that every sum is exact in any order."""
        random = np.random.default_rng(0)
        shapes = [[eval_size(size, sizes) for size in each] for each in (*self.inputs.values(), self.output)]
        return [random.integers(-3, 4, shape).astype(dtype) for shape in shapes]


SIZES = {"m": 77, "n": 83, "p": 45, "b": 3}


def eval_size(size, sizes=None):
    if isinstance(size, int):
        return size
    name, _, extra = size.partition(" + ")
    return (sizes or SIZES)[name] + int(extra or 0)


def _convolved(x, w):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1))
    return np.einsum("yxcij,ijcf->yxf", windows, w)


def _softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True, initial=-99))
    return powers / powers.sum(1, keepdims=True)


TILED = ("jam", "unroll", "vectorize")
KERNELS = [
    Kernel(
        "matmul",
        """
for i, j in T.grid(m, n):
    out[i, j] = 0
    for k in range(p):
        out[i, j] += x[i, k] * y[k, j]
""",
        {"x": ("m", "p"), "y": ("p", "n")},
        ("m", "n"),
        lambda x, y, out: x @ y,
        TILED,
    ),
    Kernel(
        "matmul_into",
        """
for k, i, j in T.grid(p, m, n):
    out[i, j] += x[k, i] * y[j, k]
""",
        {"x": ("p", "m"), "y": ("n", "p")},
        ("m", "n"),
        lambda x, y, out: out + x.T @ y.T,
        ("reorder", "precompute", *TILED),
    ),
    Kernel(
        "matmul_by_rows",
        """
for i in range(m):
    for j in range(n):
        out[i, j] = 0
    for k, j in T.grid(p, n):
        out[i, j] += x[i, k] * y[k, j]
""",
        {"x": ("m", "p"), "y": ("p", "n")},
        ("m", "n"),
        lambda x, y, out: x @ y,
        TILED,
    ),
    Kernel(
        "batched_relu",
        """
for s, i, j in T.grid(b, m, n):
    total = bias[j]
    for k in range(p):
        total += x[s, i, k] * y[s, j, k]
    out[s, i, j] = T.max(total, T.DTYPE(0))
""",
        {"x": ("b", "m", "p"), "y": ("b", "n", "p"), "bias": ("n",)},
        ("b", "m", "n"),
        lambda x, y, bias, out: np.maximum(x @ y.transpose(0, 2, 1) + bias, 0),
        TILED,
    ),
    Kernel(
        "dense_in_blocks",
        """
product = T.alloc_buffer((m, n), "DTYPE")
for i, j, k in T.grid(m, n, p):
    with T.block("product"):
        vi, vj, vk = T.axis.remap("SSR", [i, j, k])
        with T.init():
            product[vi, vj] = 0
        product[vi, vj] += x[vi, vk] * y[vk, vj]
for i, j in T.grid(m, n):
    out[i, j] = product[i, j] - bias[j]
""",
        {"x": ("m", "p"), "y": ("p", "n"), "bias": ("n",)},
        ("m", "n"),
        lambda x, y, bias, out: x @ y - bias if x.shape[1] else None,
        TILED,
    ),
    Kernel(
        "distances",
        """
for i, j in T.grid(m, n):
    total = T.DTYPE(0)
    for k in range(p):
        gap = x[i, k] - y[j, k]
        total += gap * gap
    out[i, j] = total
""",
        {"x": ("m", "p"), "y": ("n", "p")},
        ("m", "n"),
        lambda x, y, out: ((x[:, None] - y) ** 2).sum(-1),
        TILED,
    ),
    Kernel(
        "convolution",
        """
padded = T.alloc_buffer((11, 15, b), "DTYPE")
for i, j, c in T.grid(11, 15, b):
    padded[i, j, c] = T.if_then_else(1 <= i < 10 and 1 <= j < 14, x[i - 1, j - 1, c], T.DTYPE(0))
for i, j, f in T.grid(9, 13, p):
    out[i, j, f] = 0
    for di, dj, c in T.grid(3, 3, b):
        out[i, j, f] += padded[i + di, j + dj, c] * w[di, dj, c, f]
""",
        {"x": (9, 13, "b"), "w": (3, 3, "b", "p")},
        (9, 13, "p"),
        lambda x, w, out: _convolved(x, w),
        TILED,
    ),
    Kernel(
        "convolution_by_planes",
        """
for f, i, j in T.grid(p, 5, n):
    out[f, i, j] = 0
    for c, di, dj in T.grid(b, 3, 3):
        if 1 <= i + di < 6 and 1 <= j + dj < n + 1:
            out[f, i, j] += x[c, i + di - 1, j + dj - 1] * w[f, c, di, dj]
""",
        {"x": ("b", 5, "n"), "w": ("p", "b", 3, 3)},
        ("p", 5, "n"),
        lambda x, w, out: (
            _convolved(x.transpose(1, 2, 0), w.transpose(2, 3, 1, 0)).transpose(2, 0, 1) if x.size else 0 * out
        ),
        TILED,
    ),
    Kernel(
        "row_sums",
        """
for i in range(m):
    out[i] = 0
    for j in range(n):
        out[i] += x[i, j] * y[j]
""",
        {"x": ("m", "n"), "y": ("n",)},
        ("m",),
        lambda x, y, out: x @ y,
        ("rfactor_lanes",),
    ),
    Kernel(
        "column_maxima",
        """
for i, j in T.grid(m, n):
    out[j] = T.max(out[j], x[i, j])
""",
        {"x": ("m", "n")},
        ("n",),
        lambda x, out: np.maximum(out, x.max(0, initial=-99)),
        ("reorder", "promote", "vectorize"),
    ),
    Kernel(
        "transpose_add",
        """
for i, j in T.grid(m, n):
    out[i, j] = x[j, i] + y[i, j]
""",
        {"x": ("n", "m"), "y": ("m", "n")},
        ("m", "n"),
        lambda x, y, out: x.T + y,
        ("tile", "reorder", "vectorize"),
    ),
    Kernel(
        "stencil",
        """
for i in range(1, m + 1):
    for j in range(1, n + 1):
        out[i - 1, j - 1] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
""",
        {"x": ("m + 2", "n + 2")},
        ("m", "n"),
        lambda x, out: x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:],
        ("vectorize",),
    ),
    Kernel(
        "chain",
        """
doubled = T.alloc_buffer((m, n), "DTYPE")
for i, j in T.grid(m, n):
    doubled[i, j] = x[i, j] + x[i, j]
for i, j in T.grid(m, n):
    if doubled[i, j] > 0:
        out[i, j] = doubled[i, j]
""",
        {"x": ("m", "n")},
        ("m", "n"),
        lambda x, out: np.where(x > 0, 2 * x, out),
        ("inline", "vectorize"),
    ),
    Kernel(
        "every_other_backwards",
        """
for i, j in T.grid(m, 41):
    out[i, j] = x[i, 2 * j] - x[i, 80 - j]
""",
        {"x": ("m", 81)},
        ("m", 41),
        lambda x, out: x[:, ::2] - x[:, :39:-1],
    ),
    Kernel(
        "pixels",
        """
for i, j, c in T.grid(m, 5, 3):
    out[i, j, c] = x[i, j, c] ** 2
""",
        {"x": ("m", 5, 3)},
        ("m", 5, 3),
        lambda x, out: x**2,
    ),
    Kernel(
        "running_sum",
        """
for i in range(m):
    total = T.DTYPE(0)
    for j in range(n):
        total += x[i, j]
        out[i, j] = total
""",
        {"x": ("m", "n")},
        ("m", "n"),
        lambda x, out: x.cumsum(1),
        ("vectorize",),
    ),
    Kernel(
        "skewed",
        """
for i in range(1, m):
    for j in range(n - 1):
        out[i, j] = out[i - 1, j + 1]
""",
        {},
        ("m", "n"),
        lambda out: np.array(
            [
                [out[i - min(i, len(row) - 1 - j), j + min(i, len(row) - 1 - j)] for j in range(len(row))]
                for i, row in enumerate(out)
            ]
        ).reshape(out.shape),
        ("vectorize",),
    ),
    Kernel(
        "scheduled",
        """
local = T.alloc_buffer((m, n), "DTYPE", scope="local")
for i in T.parallel(m):
    for outer in range(T.ceildiv(n, 24)):
        for inner in T.vectorized(24):
            with T.block("start"):
                T.where(outer * 24 + inner < n)
                local[i, outer * 24 + inner] = 0
        for k in range(p):
            for inner in T.vectorized(24):
                if outer * 24 + inner < n:
                    local[i, outer * 24 + inner] += x[i, k] * y[k, outer * 24 + inner]
        for inner in T.unroll(24):
            if outer * 24 + inner < n:
                out[i, outer * 24 + inner] = local[i, outer * 24 + inner]
""",
        {"x": ("m", "p"), "y": ("p", "n")},
        ("m", "n"),
        lambda x, y, out: x @ y,
    ),
]
SOFTMAX = Kernel(
    "softmax",
    """
largest = T.alloc_buffer((m,), "DTYPE")
powers = T.alloc_buffer((m, n), "DTYPE")
for i in range(m):
    largest[i] = -99
    for j in range(n):
        largest[i] = T.max(largest[i], x[i, j])
for i, j in T.grid(m, n):
    powers[i, j] = T.exp(x[i, j] - largest[i])
for i in range(m):
    total = T.DTYPE(0)
    for j in range(n):
        total += powers[i, j]
    for j in range(n):
        out[i, j] = powers[i, j] / total
""",
    {"x": ("m", "n")},
    ("m", "n"),
    lambda x, out: _softmax(x),
    ("merge", "rfactor_lanes"),
)
