"""Python's and NumPy's own forms. Python itself, running the same text, gives the right answers."""

import math
import re

import numpy as np
import pytest

import tscript
from tscript.testing import assert_roundtrip

HEAD = """
import math
import numpy as np
from tscript import tir as T
WEIGHTS = np.array([0.1, 0.2, 0.7])
n = 1000

@T.jit
def halves(k):
    return k // 2, k - k // 2

@T.jit
def euclid(a, b):
    if b == 0:
        return a, 1, 0
    g, s, t = euclid(b, a % b)
    return g, t, s - a // b * t

@T.jit
def power(base, k):
    if k > 0:
        return base * power(base, k - 1)
    return 1

@T.jit
def normalized(v):
    total = v.sum()
    return v / total, total

@T.jit
def shifted(v, by):
    if by is None:
        return v.copy()
    return v + by

@T.jit
def bump(v):
    v[0] += 1
    return 1

@T.jit
def tail_sum(v):
    return v[1:].sum() if len(v) > 1 else 0
"""
# Each is the body of a function of a float64 matrix `A`, a float64 vector `x`, an int8 vector `b` and an int `k`.
BODIES = {
    "tuples": "lo, hi = halves(k)\nreturn hi, x[lo], k > 1, euclid(240, 46)[1]",
    "recursion": "return power(x[1], k)",
    "swap": """
u = x.copy()
v = np.zeros_like(x)
while u[2] < 50 and len(v) > 2:
    s = u[0]
    v[1:] = u[:-1] * 2 + 1
    u, v = v, u
    u[0] = s + 1
x[:] = v
return u
""",
    "rotation": """
p, q, r = A[0], A[1], A[2]
for t in range(k + 1):
    r[:] = p + q
    if t != 1:
        p, q, r = q, r, p
return p[0] + 10 * r[1]
""",
    "both arms": """
if k > 5:
    n = 1
elif tail_sum(x) > 1e9:
    raise ValueError("never")
else:
    if k == 3:
        n = x[0]
    else:
        n = 2
n += 1
return n
""",
    "items": """
s = 0
for i, (v, w) in enumerate(zip(reversed(x), b), 1):
    s += i * v * w
for row in A:
    first, second, _, _ = row
    s += first * second + row.size + A.size + A.ndim
for dx, w in ((0, 0.1), (2, 0.3)):
    s += x[dx] * w
for i in reversed(range(k)):
    s = s * 2 + i
for step in (4, -1, 7):
    if step < 0:
        continue
    s += step
return s
""",
    "numbers": "dt = 0.1\nreturn dt * k, int(x[0] * 0 + 3e9), float(k) / 7, np.cos(2 * np.pi * k / 7), k**0.5, -k % 2",
    "functions": """
y = math.sqrt(k) + math.log(k, 2) + math.hypot(k, x[0]) + np.arctan2(x[0], x[1]) + np.sign(x[2]) + np.sqrt(2)
return y + np.clip(x[0], 0, 0.1), math.floor(x[0] * 100), round(x[1] * 100), np.isnan(x[0]), max(k, 0.1), abs(b[0])
""",
    "tables": "return WEIGHTS[k - 1] + [[1, 2], [3, 4]][k - 2][k - 3] + (x[0], x[1])[k - 2] + np.dot(WEIGHTS, x[:3])",
    "arrays": """
A[1, :] = 0
A[:, 2] /= A[0, 2] + 10
A += x[:4]
x[::-1] = x
y = np.where(A > 0, np.exp(A), -A)[1:, ::2]
return y, y.max(), min(x), np.mean(b), (b > 0).sum(), np.arange(2, k + 2) * 2, np.array([k, 0.5])
""",
    "names that outlive their block": """
for i in range(len(x)):
    if x[i] < 0.1:
        small = x[i]
        break
for j in range(k):
    j *= 2
    last = j
for k in range(2):
    pass
return i, small, j, last, k
""",
    "arrays that are bound again": """
u = x.copy()
for step in range(k):
    u = u * 0.5 + u[::-1]
    new = np.sqrt(u)
    u = new
    new[0] = step
older = x * 1
for step in range(k):
    older, u = u, u - older
return u, older
""",
    "arrays from calls": """
p, total = normalized(x[::2] + 1)
q, _ = normalized(A.T[1])
return p * total, q, shifted(x, None)
""",
    "truth": "return k and b[0], 0 * k or 7, (1 if x[0] else 2), not x[1] * 0, k > 1 and b[2] and 5",
    "remainders": "return -x[0] % 0.25, x[0] % -0.25, -x[0] // 0.1, (-2) ** k, math.gcd(k * 4, -18), *divmod(-7, k)",
    "shapes": """
assert A.shape != A.T.shape and A.T.shape == (4, k) and x.dtype == np.float64 and b.dtype != np.int32
A.T[1, 2] = 5
A.reshape(2, -1)[1, 0] = 6
A.flatten()[0] = 7
return A[:, 1:].ravel(), x[:, None] * b[None, :], A.flat[5], np.ascontiguousarray(A.T).reshape((2, 6))
""",
    "axes": "return A.sum(axis=0), np.max(A, 1), A.argmin(axis=-1), np.std(A, axis=0), A.var(), np.argmax(A)",
    "products": "return A @ x[:4], x[:3] @ A, np.dot(A.T, A), np.outer(x, b), np.linalg.norm(A), b * b, b / b",
    "picks": """
picked = A[A > 0], x[np.arange(4, -1, -2)], A[b > 0], A[[2, 0]], np.where(x > 0.5)[0], *np.nonzero(A < 0)
A[A < 0] = 0
return *picked, np.count_nonzero(A)
""",
    "orders": """
order = np.argsort(A.ravel())
x[1] = np.nan
found = np.argmin(x), x.argmax(), np.median(A), np.median(b), np.median(x)
x.sort()
return order, *found, np.searchsorted(x, 0.5), np.cumsum(b), np.diff(A), np.linspace(0, 1, k + 2)
""",
    "narrow arrays": "c = b.astype(np.uint8)\nreturn -c, np.abs(c - c[::-1]), np.square(b), ~c, b @ b",
    "digits": "for i, j in np.ndindex(A.shape):\n    A[i, j] = round(A[i, j], 2) + i\nreturn np.round(x * 1e3, -1)",
    "order of evaluation": """
k, row = k - 2, A[k - 1]
return bump(x) + x.sum(), x[0] + normalized(x[bump(x) :])[1], row, bump(x), x
""",
    "NaN": """
x[1] = np.nan
return max(x[0], x[1]), min(x[1], 1), min(k, x[1], 2.5), np.maximum(x[0], x[1]), x.max(), max(x), min(x)
""",
    "lists": """
counts, sums = [0] * (k + 1), [0.0, 0.0]
for v in b:
    counts[v % 4] += 1
    sums[v % 2] += v
A[0], A[1] = A[1] * 2, A[0] * 3
return counts[0], counts[3], sums[1], len(counts)
""",
    "unpacking": """
p, q, r = A * 2
first, second, third = x[:3] - A[:, 0]
return p + r, q, first, second - third, np.concatenate((A, A[:1]))
""",
    "bins": """
bins = np.abs(b // 25)
found = np.bincount(bins), np.bincount(bins, x[:3], minlength=k * 3), np.bincount(b > 0), np.bincount(bins[:0])
return *found, np.unique(bins), np.cumprod(b), np.roll(A, k), np.roll(x, -7), np.concatenate((x, b, A[0]))
""",
    "cross products": """
return np.cross(x[:3], b), np.cross(b, [0, 1, 2]), np.cross(A[:, 1:], x[2:] + 1), np.trace(A)
""",
    "comprehensions": """
for i in range(2):
    pass
grid = np.array([A[i, j] * 2 for i in range(k) for j in range(i, k + 1) if j != 1 if k])
squares = [v * v for v in x[b[2] - 2 :]]
picked = [j for j in range(4) if A[0, j] > 0]
return grid, squares, picked, i, max(row.sum() for row in A), np.array([int(v) + j for j, v in enumerate(b)])
""",
    "generators": """
sums = sum((x[i] * i for i in range(k)), 10), sum(v > 0 for v in b), sum(sum(v for v in row) for row in A)
early = any(bump(x) + j > i + 1 for i in range(k) for j in range(k)), all(x[i] < 0 for i in range(k * 9))
return *sums, *early, any([bump(x) for _ in range(k)]), all(v for v in x[:0]), 3 in b, k + 1 not in b
""",
    "a list whose loop is never reached": """
found, step = [k], k - k
if step > 0:
    for i in range(0, 9, step):
        found.append(i)
return len(found)
""",
    "two names of a list": """
first = [0, 0]
second = first
second[0] = k
first[1] += second[0] + 1
return first[0] * 100 + second[1]
""",
    "lists that grow": """
stack, spans = [], [0]
same = spans
for i, v in enumerate(A.ravel()):
    while stack and A.flat[stack[len(stack) - 1]] < v:
        x[0] += i - stack.pop()
    spans.append(len(stack))
    stack.append(i)
for i in range(k, 0, -2):
    spans.append(0.5)
    spans[0] += same[1]
before = np.asarray(spans)
spans.sort()
order = len(stack) * 100 + stack[len(stack) - 1] - stack.pop() * 2 + len(stack)
stack.clear()
order += 0 < len(stack) < stack.pop()
order += 0 <= x[1] < 2 < spans.pop() + 9
return before, same, order, not stack, bool(spans), 1 if k and stack else 2, sum(spans), 0.5 in spans
""",
    "lazy operands": """
i = 0
while i < len(A) and A[i].sum() > -1e9:
    i += 1
return i, (A[i].max() if i < len(A) else -1.0), tail_sum(A[:, 1]), tail_sum(x[9:])
""",
}
SLOW_TO_BUILD = (
    "orders",
    "picks",
    "shapes",
    "bins",
    "cross products",
    "unpacking",
    "comprehensions",
)  # the fuzzer builds these forms


def function(name, body):
    return f"@T.jit\ndef {name}(A, x, b, k):\n" + "".join(f"    {line}\n" for line in body.strip().split("\n"))


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    text = HEAD + "".join(function(name.replace(" ", "_"), body) for name, body in BODIES.items())
    (path := tmp_path_factory.mktemp("everyday") / "kernels.py").write_text(text)
    ours, pythons = {}, {}
    exec(compile(text, str(path), "exec"), ours)
    exec(text.replace("@T.jit", ""), pythons)
    return ours, pythons


def arguments():
    rng = np.random.default_rng(0)
    return {"A": rng.standard_normal((3, 4)), "x": rng.random(5), "b": np.array([-100, 100, 3], "int8"), "k": 3}


@pytest.mark.parametrize("name", BODIES)
def test_a_form_means_what_it_does_in_python(both, name):
    ours, pythons = (each[name.replace(" ", "_")] for each in both)
    expected = pythons(**(after := arguments()))
    kernel = ours.specialize(**arguments())
    assert_roundtrip(kernel)
    assert_roundtrip(kernel, "tirx") if "allocate_const" not in kernel.script() else None
    for call in (tscript.interpret(kernel)[kernel.name], *[ours] * (name not in SLOW_TO_BUILD)):
        found = call(**(given := arguments()))
        pairs = zip(found, expected, strict=True) if isinstance(expected, tuple) else [(found, expected)]
        for got, wanted in (*pairs, *zip(given.values(), after.values(), strict=True)):
            np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-13)


def kernel(signature, *body):
    head = "import math\nimport numpy as np\nfrom tscript import tir as T\n"
    return tscript.parse(f"{head}@T.prim_func\ndef f({signature}):\n" + "".join(f"    {line}\n" for line in body))


@pytest.mark.parametrize("engine", [tscript.interpret, tscript.build])
def test_typed_kernels_have_the_same_forms(engine, capfd):
    func = kernel(
        "x: T.Buffer((2, 2), np.float32), k: int, scale: float = 0.1",
        "if k < 0:",
        '    raise IndexError(f"{k} is negative")',
        "z = T.zeros((k, 2), int)",
        "x[1, :] = 0",
        'print("x:", x, x[0, :], z, x[:, 0], sep="|")',
        "return math.sqrt(x[0, 1]), np.pi * scale, [3, 5, 8][k], x.size",
    )
    assert_roundtrip(func)
    f, x = engine(func).f, np.array([[1, 4], [2, 3]], "float32")
    assert f(x, 1) == (2, math.pi * 0.1, 5, 4)
    assert capfd.readouterr().out == "x:|[[1.0, 4.0], [0.0, 0.0]]|[1.0, 4.0]|[[0, 0]]|[1.0, 0.0]\n"
    with pytest.raises(IndexError, match="-2 is negative"):
        f(x, -2)
    with pytest.raises(IndexError):
        f(x, 3)


@pytest.mark.parametrize(
    ("refused", "hinted", "cured", "value"),
    [
        ("return x[-1]", "len(x) - 1", "return x[len(x) - 1]", 3),
        ("return k / 4", "float(a) / b", "return float(k) / 4", 0.5),
        ("y = [0, 0]; y[k - 1] = 1; return y[1]", "T.zeros", "y = T.zeros(2); y[k - 1] = 1; return y[1]", 1),
        ("return x + 1 if k else 0", ".sum()", "return (x + 1).sum() if k else 0", 9),
        ("for i in range(k): x = x * 2\n    return x[0]", "x = x.copy()", None, 4),
    ],
)
def test_what_is_refused_has_a_hint_that_works(refused, hinted, cured, value):
    signature = 'x: T.Buffer(("n",), "float32"), k: T.int32'
    with pytest.raises(tscript.ScriptError, match=re.escape(hinted)):
        tscript.lower(kernel(signature, refused))
    func = kernel(signature, cured or f"x = x.copy()\n    {refused}")
    assert tscript.interpret(func).f(np.array([1, 2, 3], "float32"), 2) == value


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return x[-2]", "write `len(x) - 2`"),
        ("A[0, -1] = 0", "write `A.shape[1] - 1`"),
        ("return x[k - 4]", "write `i % n`"),
        ("return k / len(x)", "float(a) / b"),
        ("return x[0] * 1j", "in two floats"),
        ("return complex(x[0], 1)", "in two floats"),
        ("return np.zeros(k, np.complex128)", "in two arrays"),
        ("queue = [k]\nreturn queue.pop(0)", "index of its head"),
        ("found = [0] * k\nfound.append(k)", "np.empty"),
        ("found = []\nwhile len(found) < k:\n    found.append(k)", "for _ in range(most)"),
        ("found = []\nfor i in range(b[2]):\n    found.append(i)", "before the list is made"),
        ("found = []\nk += 1\nfor i in range(k):\n    found.append(i)", "before the list is made"),
        ("found = [1, 2]\nfor v in found:\n    found.pop()", "in a loop over it"),
        ("found = []\nfor v in x:\n    found.append(v)\n    found = [v]", "`found.clear()`"),
        ("found = []\nfound.append((k, 1))", "a list for each field"),
        ("found = []\nfor i, j in np.ndindex(2**32 * (k > 0), 2**32):\n    found.append(j)", "does not fit in memory"),
        ("found = [1]\nfound.pop()\nfound.pop()", "pop from an empty list"),
        ("found = [1, 2]\nfound.pop()\nreturn found[1]", "out of range"),
        ("return [v for v in x] * 2", "np.array"),
        ("found = [v for v in x]\nfound += x", "np.array"),
        ("return [v for v in x][1:]", "np.array"),
        ("p, q = x + 1", "5 against 2"),
        ("return np.bincount(b)", "no bin for -100"),
        ("return np.cross(x, x)", "three elements"),
        ("return np.random.rand()", "an array of random numbers"),
        ("return np.fft.fft(x)", "write its loops"),
        ("return [1] + [0] * k", "np.array"),
        ("x[b] = 1", "write the loop"),
        ("if x > 0: return 1", "`.any()`"),
        ("u = x.copy()\nfor i in range(k):\n    old = u\n    u = u + 1", "`old` shares its memory"),
        ("u = x.copy()\nfor i in range(k):\n    u, old = u + 1, u", "shares its memory"),
        ("u = x.copy()\nfor v in u:\n    u = u + v", "shares its memory"),
        ("u, v = x.copy(), x * 2\nfor i in range(k):\n    u = v", "`u[:] = ...`"),
        ("u = b.copy()\nfor i in range(k):\n    u = u * 0.5", "start it with that type"),
        (
            "u = x.copy()\nfor i in range(k):\n    u = u[1:] * 2",
            "cannot change its shape in a loop or a branch (store into",
        ),
        ("return A.T.reshape(12)", ".copy()"),
        ("return A.reshape(5, -1)", "12 elements"),
        ("return A @ x", "4 against 5"),
        ("return x[:0].argmax()", "empty"),
    ],
)
def test_a_generic_function_fails_where_it_would_differ_from_python(tmp_path, body, words):
    (path := tmp_path / "kernels.py").write_text(text := HEAD + function("f", body))
    exec(compile(text, str(path), "exec"), names := {})
    with pytest.raises((tscript.ScriptError, IndexError, ValueError, MemoryError), match=re.escape(words)):
        tscript.interpret(names["f"].specialize(**arguments())).f(**arguments())


def test_an_unpacking_that_is_never_reached_is_no_error(tmp_path):
    body = "empty = A[:0]\nif len(empty) > 1:\n    first, second = empty[:2]\n    return 1\nreturn 0"
    (path := tmp_path / "kernels.py").write_text(text := HEAD + function("f", body))
    exec(compile(text, str(path), "exec"), names := {})
    assert tscript.interpret(names["f"].specialize(**arguments())).f(**arguments()) == 0
