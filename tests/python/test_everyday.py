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
    "lazy operands": """
i = 0
while i < len(A) and A[i].sum() > -1e9:
    i += 1
return i, (A[i].max() if i < len(A) else -1.0), tail_sum(A[:, 1]), tail_sum(x[9:])
""",
}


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
    for call in (tscript.interpret(kernel)[kernel.name], ours):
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
        ("y = x.copy()\n    for i in range(k): y = y * 2\n    return y[0]", "y[:] =", None, 4),
    ],
)
def test_what_is_refused_has_a_hint_that_works(refused, hinted, cured, value):
    signature = 'x: T.Buffer(("n",), "float32"), k: T.int32'
    with pytest.raises(tscript.ScriptError, match=re.escape(hinted)):
        tscript.lower(kernel(signature, refused))
    func = kernel(signature, cured or refused.replace(": y =", ": y[:] ="))
    assert tscript.interpret(func).f(np.array([1, 2, 3], "float32"), 2) == value
