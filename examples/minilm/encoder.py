"""The encoder of all-MiniLM-L6-v2, as plain loops. `embed.py` runs it on the published weights."""

from __future__ import annotations

import math

from tscript import tir as T

WIDTH, INNER, HEADS = 384, 1536, 12
HEAD = WIDTH // HEADS


@T.prim_func(private=True)
def linear(x: T.Buffer(("n", "k")), w: T.Buffer(("k", "m")), bias: T.Buffer(("m",)), y: T.Buffer(("n", "m"))):
    for i, j in T.grid(len(y), len(bias)):
        y[i, j] = bias[j]
        for k in range(len(w)):
            y[i, j] += x[i, k] * w[k, j]


@T.prim_func(private=True)
def add_and_normalize(x: T.Buffer(("n", WIDTH)), y: T.Buffer(("n", WIDTH)), scale_and_shift: T.Buffer((2, WIDTH))):
    for i in range(len(x)):
        row = x[i]
        row += y[i]
        mean = row.mean()
        factor = 1 / math.sqrt(((row - mean) ** 2).mean() + 1e-12)
        x[i] = (row - mean) * factor * scale_and_shift[0] + scale_and_shift[1]


@T.prim_func(private=True)
def attend(q: T.Buffer(("n", HEAD)), k: T.Buffer(("n", HEAD)), v: T.Buffer(("n", HEAD)), y: T.Buffer(("n", HEAD))):
    scores = q @ k.T
    for i in range(len(scores)):
        row = scores[i]
        largest = row.max()
        for j in range(len(row)):
            row[j] = math.exp((row[j] - largest) / math.sqrt(HEAD))
        row *= 1 / row.sum()
    y[:] = scores @ v


@T.prim_func(private=True)
def gelu(x: T.Buffer(("n", INNER))):
    for i, j in T.grid(len(x), INNER):
        x[i, j] *= 0.5 + 0.5 * math.erf(x[i, j] * math.sqrt(0.5))


@T.prim_func
def encode(
    tokens: T.Buffer(("n",), "int64"),
    words: T.Buffer(("vocabulary", WIDTH)),
    positions: T.Buffer(("longest", WIDTH)),
    norms: T.Buffer(("2 * layers + 1", 2, WIDTH)),
    w_qkv: T.Buffer(("layers", WIDTH, 3 * WIDTH)),
    b_qkv: T.Buffer(("layers", 3 * WIDTH)),
    w_out: T.Buffer(("layers", WIDTH, WIDTH)),
    b_out: T.Buffer(("layers", WIDTH)),
    w_up: T.Buffer(("layers", WIDTH, INNER)),
    b_up: T.Buffer(("layers", INNER)),
    w_down: T.Buffer(("layers", INNER, WIDTH)),
    b_down: T.Buffer(("layers", WIDTH)),
):
    count = len(tokens)
    if not 0 < count <= len(positions):
        raise ValueError(f"a sentence has 1 to {len(positions)} tokens, not {count}")
    x = words[tokens]
    add_and_normalize(x, positions[:count], norms[0])

    qkv, inner = T.alloc_buffer((count, 3 * WIDTH)), T.alloc_buffer((count, INNER))
    heads, y = T.alloc_buffer((count, WIDTH)), T.alloc_buffer((count, WIDTH))
    q, k, v = (qkv[:, part * WIDTH : (part + 1) * WIDTH] for part in range(3))
    for layer in range(len(w_qkv)):
        linear(x, w_qkv[layer], b_qkv[layer], qkv)
        for head in T.parallel(HEADS):
            first, last = head * HEAD, (head + 1) * HEAD
            attend(q[:, first:last], k[:, first:last], v[:, first:last], heads[:, first:last])
        linear(heads, w_out[layer], b_out[layer], y)
        add_and_normalize(x, y, norms[2 * layer + 1])

        linear(x, w_up[layer], b_up[layer], inner)
        gelu(inner)
        linear(inner, w_down[layer], b_down[layer], y)
        add_and_normalize(x, y, norms[2 * layer + 2])

    mean = x.mean(axis=0)
    return mean / math.sqrt((mean * mean).sum())
