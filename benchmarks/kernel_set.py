"""The kernels that `kernels.py` times: plain loops, as a newcomer writes them, each with NumPy's way."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows


class Kernel(NamedTuple):
    name: str
    shapes: dict[str, tuple[int, ...]]  # of the float32 arguments; the last is the output
    body: str
    numpy: Callable[..., Any]

    def script(self) -> str:
        params = ", ".join(f'{name}: T.Buffer({shape}, "float32")' for name, shape in self.shapes.items())
        return f"@T.prim_func\ndef main({params}):" + self.body.replace("\n", "\n    ")

    def arguments(self) -> list[Any]:
        random, arrays = np.random.default_rng(0), []
        for shape in self.shapes.values():
            raw = np.empty(np.prod(shape) + 16, "float32")
            array = raw[-raw.ctypes.data % 64 // 4 :][: np.prod(shape)].reshape(shape)  # TVM needs this alignment
            array[...] = random.uniform(-1, 1, shape)
            arrays.append(array)
        return arrays


def _softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def _sobel(x: Any) -> Any:
    across = x[:-2, 2:] + 2 * x[1:-1, 2:] + x[2:, 2:] - x[:-2, :-2] - 2 * x[1:-1, :-2] - x[2:, :-2]
    down = x[2:, :-2] + 2 * x[2:, 1:-1] + x[2:, 2:] - x[:-2, :-2] - 2 * x[:-2, 1:-1] - x[:-2, 2:]
    return np.sqrt(across * across + down * down)


def _blur(x: Any, taps: Any) -> Any:
    rows = sum(x[:, k : k + 1000] * taps[k] for k in range(7))
    return sum(rows[k : k + 750] * taps[k] for k in range(7))


def _smoothing(x: Any) -> Any:
    levels = [np.zeros(len(x), "float32")]
    for column in x.T:
        levels.append(levels[-1] + (column - levels[-1]) * np.float32(0.25))
    return np.stack(levels[1:], 1)


KERNELS = [
    Kernel(
        "matmul",
        {"a": (512, 512), "b": (512, 512), "out": (512, 512)},
        """
for i in range(512):
    for j in range(512):
        out[i, j] = 0
        for k in range(512):
            out[i, j] += a[i, k] * b[k, j]""",
        lambda a, b: a @ b,
    ),
    Kernel(
        "softmax",
        {"x": (1024, 1000), "out": (1024, 1000)},
        """
for i in range(1024):
    largest = x[i, 0]
    for j in range(1000):
        largest = T.max(largest, x[i, j])
    total = T.float32(0)
    for j in range(1000):
        out[i, j] = T.exp(x[i, j] - largest)
        total += out[i, j]
    for j in range(1000):
        out[i, j] /= total""",
        _softmax,
    ),
    Kernel(
        "transpose",
        {"x": (1500, 2000), "out": (2000, 1500)},
        """
for i in range(2000):
    for j in range(1500):
        out[i, j] = x[j, i]""",
        lambda x: np.ascontiguousarray(x.T),
    ),
    Kernel(
        "attention",
        {"q": (8, 200, 64), "k": (8, 200, 64), "v": (8, 200, 64), "out": (8, 200, 64)},
        """
scores = T.alloc_buffer((8, 200, 200))
for h, i, j in T.grid(8, 200, 200):
    scores[h, i, j] = 0
    for d in range(64):
        scores[h, i, j] += q[h, i, d] * k[h, j, d]
for h, i in T.grid(8, 200):
    largest = scores[h, i, 0]
    for j in range(200):
        largest = T.max(largest, scores[h, i, j])
    total = T.float32(0)
    for j in range(200):
        scores[h, i, j] = T.exp((scores[h, i, j] - largest) * T.float32(0.125))
        total += scores[h, i, j]
    for j in range(200):
        scores[h, i, j] /= total
for h, i, d in T.grid(8, 200, 64):
    out[h, i, d] = 0
    for j in range(200):
        out[h, i, d] += scores[h, i, j] * v[h, j, d]""",
        lambda q, k, v: _softmax(q @ k.transpose(0, 2, 1) * np.float32(0.125)) @ v,
    ),
    Kernel(
        "max_pool",
        {"x": (64, 113, 113), "out": (64, 56, 56)},
        """
for c, i, j in T.grid(64, 56, 56):
    largest = x[c, 2 * i, 2 * j]
    for di, dj in T.grid(3, 3):
        largest = T.max(largest, x[c, 2 * i + di, 2 * j + dj])
    out[c, i, j] = largest""",
        lambda x: np.maximum.reduce([x[:, i : i + 111 : 2, j : j + 111 : 2] for i in range(3) for j in range(3)]),
    ),
    Kernel(
        "blur",
        {"x": (756, 1006), "taps": (7,), "out": (750, 1000)},
        """
rows = T.alloc_buffer((756, 1000))
for i, j in T.grid(756, 1000):
    rows[i, j] = 0
    for k in range(7):
        rows[i, j] += x[i, j + k] * taps[k]
for i, j in T.grid(750, 1000):
    out[i, j] = 0
    for k in range(7):
        out[i, j] += rows[i + k, j] * taps[k]""",
        _blur,
    ),
    Kernel(
        "sobel",
        {"x": (722, 1282), "out": (720, 1280)},
        """
for i, j in T.grid(720, 1280):
    across = x[i, j + 2] + 2 * x[i + 1, j + 2] + x[i + 2, j + 2] - x[i, j] - 2 * x[i + 1, j] - x[i + 2, j]
    down = x[i + 2, j] + 2 * x[i + 2, j + 1] + x[i + 2, j + 2] - x[i, j] - 2 * x[i, j + 1] - x[i, j + 2]
    out[i, j] = T.sqrt(across * across + down * down)""",
        _sobel,
    ),
    Kernel(
        "conv_nchw",
        {"x": (48, 28, 28), "w": (96, 48, 3, 3), "out": (96, 28, 28)},
        """
for f, i, j in T.grid(96, 28, 28):
    out[f, i, j] = 0
    for c, di, dj in T.grid(48, 3, 3):
        if 1 <= i + di and i + di < 29 and 1 <= j + dj and j + dj < 29:
            out[f, i, j] += x[c, i + di - 1, j + dj - 1] * w[f, c, di, dj]""",
        lambda x, w: np.tensordot(
            w, windows(np.pad(x, ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2)), ((1, 2, 3), (0, 3, 4))
        ),
    ),
    Kernel(
        "depthwise",
        {"x": (58, 58, 144), "w": (3, 3, 144), "out": (56, 56, 144)},
        """
for i, j, c in T.grid(56, 56, 144):
    total = T.float32(0)
    for di, dj in T.grid(3, 3):
        total += x[i + di, j + dj, c] * w[di, dj, c]
    out[i, j, c] = T.min(T.max(total, T.float32(0)), T.float32(6))""",
        lambda x, w: np.clip(sum(x[i : i + 56, j : j + 56] * w[i, j] for i in range(3) for j in range(3)), 0, 6),
    ),
    Kernel(
        "nearest",
        {"points": (2000, 48), "centres": (100, 48), "out": (2000,)},
        """
for i in range(2000):
    best = T.float32(1e30)
    for j in range(100):
        distance = T.float32(0)
        for k in range(48):
            distance += (points[i, k] - centres[j, k]) * (points[i, k] - centres[j, k])
        best = T.min(best, distance)
    out[i] = best""",
        lambda points, centres: ((points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)).min(1),
    ),
    Kernel(
        "batch_norm",
        {"x": (3000, 300), "out": (3000, 300)},
        """
for j in range(300):
    mean = T.float32(0)
    for i in range(3000):
        mean += x[i, j]
    mean /= T.float32(3000)
    variance = T.float32(0)
    for i in range(3000):
        variance += (x[i, j] - mean) * (x[i, j] - mean)
    for i in range(3000):
        out[i, j] = (x[i, j] - mean) / T.sqrt(variance / T.float32(3000))""",
        lambda x: (x - x.mean(0)) / x.std(0),
    ),
    Kernel(
        "correlation",
        {"x": (400, 600), "out": (400, 400)},
        """
for i in range(400):
    for j in range(i + 1):
        total = T.float32(0)
        for k in range(600):
            total += x[i, k] * x[j, k]
        out[i, j] = total
        out[j, i] = total""",
        lambda x: x @ x.T,
    ),
    Kernel(
        "smoothing",
        {"x": (1000, 1000), "out": (1000, 1000)},
        """
for i in range(1000):
    level = T.float32(0)
    for j in range(1000):
        level += (x[i, j] - level) * T.float32(0.25)
        out[i, j] = level""",
        _smoothing,
    ),
    Kernel(
        "potential",
        {"p": (2000, 3), "charge": (2000,), "out": (2000,)},
        """
for i in range(2000):
    total = T.float32(0)
    for j in range(2000):
        square = T.float32(0.01)
        for c in range(3):
            square += (p[i, c] - p[j, c]) * (p[i, c] - p[j, c])
        total += charge[j] / T.sqrt(square)
    out[i] = total""",
        lambda p, charge: (((p[:, None] - p) ** 2).sum(-1) + np.float32(0.01)) ** -0.5 @ charge,
    ),
    Kernel(
        "matvec",
        {"a": (2000, 2000), "x": (2000,), "out": (2000,)},
        """
for i in range(2000):
    total = T.float32(0)
    for j in range(2000):
        total += a[i, j] * x[j]
    out[i] = total""",
        lambda a, x: a @ x,
    ),
]
