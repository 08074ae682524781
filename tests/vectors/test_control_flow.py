"""Vectorized loops whose lanes part ways, against the interpreter's run of the script."""

import numpy as np
import pytest
from vectors.comparing import assert_agree, vector_nodes

import tscript
from tscript.nodes import For, LoopKind
from tscript.nodes.traversal import statements
from tscript.transforms.widen import why_not_widened

HEAD = """@T.prim_func
def {}(A: T.Buffer(("n",), "int32"), M: T.Buffer(("n", "m"), "int32"), B: T.Buffer(("n",), "int32")):"""
BODIES = {
    "collatz": """
        x = A[i]
        steps = 0
        while x > 1:
            if x % 2 == 0:
                x = x // 2
            else:
                x = 3 * x + 1
            steps += 1
        B[i] = steps""",
    "search": """
        found = -1
        for j in range(M.shape[1]):
            if M[i, j] < 0:
                continue
            if M[i, j] > A[i]:
                found = j
                break
            M[i, j] = -7
        B[i] = found""",
    "triangle": """
        total = 0
        for j in range(i):
            total += A[j] * A[i - j]
        B[i] = total""",
    "ragged": """
        if A[i] < 0:
            continue
        for j in range(T.int64(A[i]), T.int64(A[i] % 3), -2):
            B[i] += T.int32(j)""",
    "scratch": """
        counts = T.alloc_buffer((4,), "int32")
        for k in range(4):
            counts[k] = k
        for j in range(M.shape[1]):
            if M[i, j] > 0:
                counts[M[i, j] % 4] += 1
        B[i] = counts[0] - counts[3] * counts[i % 4]""",
    "guarded": """
        if 0 <= A[i] and A[i] < M.shape[1] and M[i, A[i]] != 0:
            B[i] = 1000 // M[i, A[i]] + M[0, 0] + T.q_multiply_shift(A[i], 1 << 30, 31, 2)
        elif i > 2:
            B[i] = A[i - 3] + A[i // 2]""",
}
FAILING = {
    "lookup": "\n        if A[i] != 5:\n            B[i] = M[i, A[i]]",
    "divide": "\n        if A[i] != 5:\n            B[i] = 7 // (A[i] - 6)",
    "insist": '\n        x = A[i] * 2\n        if x != 10:\n            assert x < 8, f"{i} has {x}"\n        B[i] = x',
}
LOOP = '\n    for i in T.vectorized(A.shape[0], annotations={"tscript.vectors": 2}):'
SCRIPT = "\n".join(HEAD.format(name) + LOOP + body for name, body in (BODIES | FAILING).items())
SCRIPT += f"""
{HEAD.format("tiles")}
    for outer in range((A.shape[0] + 7) // 8):
        for i in T.vectorized(T.min(8, A.shape[0] - outer * 8)):
            for j in range(M.shape[1]):
                B[outer * 8 + i] += A[outer * 8 + i] * j
{HEAD.format("reduce")}
    total = 5
    least = 3
    for i in T.vectorized(A.shape[0] - 1, annotations={{"tscript.vectors": 2}}):
        if A[i] != 2:
            total = total + A[i] - B[i]
        least = T.min(least, A[i])
    if A.shape[0] > 1:
        B[0] = total
        B[1] = least
"""
OPTIONS = {"exact": True, "vector_bits": 256}


@pytest.mark.parametrize("name", [*BODIES, "tiles", "reduce"])
def test_results(name):
    random = np.random.default_rng(0)
    for n, m in (0, 2), (3, 0), (8, 3), (29, 5):
        args = [random.integers(-3, 9, shape, "int32") for shape in (n, (n, m), n)]
        assert_agree(SCRIPT, name, args, **OPTIONS)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("lookup", 4, (IndexError, "index 4 is out of range for size 2")),
        ("divide", 6, (ZeroDivisionError, "integer division or modulo by zero")),
        ("insist", 9, (AssertionError, "{at} has 18")),
    ],
)
def test_only_active_lanes_fail(name, value, error):
    for at in 3, 12, 26:
        args = [np.arange(27, dtype="int32") % 2 * 5, np.ones((27, 2), "int32"), np.zeros(27, "int32")]
        assert isinstance(assert_agree(SCRIPT, name, args, **OPTIONS), list)
        args[0][at] = value
        assert assert_agree(SCRIPT, name, args, **OPTIONS) == (error[0], error[1].format(at=at))


def test_an_index_into_nothing_fails_only_if_it_is_used():
    args = [np.full(9, 5, "int32"), np.ones((9, 0), "int32"), np.zeros(9, "int32")]
    assert isinstance(assert_agree(SCRIPT, "lookup", args, **OPTIONS), list)
    args[0][6] = 3
    assert assert_agree(SCRIPT, "lookup", args, **OPTIONS) == (IndexError, "index 3 is out of range for size 0")


def test_uniform_values_stay_scalars():
    body = "\n        k = 0\n        while k < 9 and k < A[i]:\n            B[i] += k\n            k += 1"
    names = {getattr(node, "name", "") for node in vector_nodes(HEAD.format("f") + LOOP + body, "f")}
    assert "looping" in names and "k" not in names


@pytest.mark.parametrize(
    ("body", "exact", "reason"),
    [
        ("B[i] = A[i]", False, None),
        ("print(A[i])", False, "a call with effects"),
        ("if A[i] > 0:\n            break", False, "a break"),
        ("x += T.float32(A[i])", False, None),
        ("x += T.float32(A[i])", True, "`x`, whose terms an exact build takes in order"),
        ("x = x * 2 + 1", False, "`x`, which each iteration hands to the next"),
        ("for j in T.vectorized(4):\n            M[i, j] = 0", False, "a vectorized loop inside it"),
        ('t = T.alloc_buffer((i + 1,), "int32")', False, "the layout of `t`, which differs between lanes"),
    ],
)
def test_obstacles(body, exact, reason):
    func = tscript.parse(f"{HEAD.format('f')}\n    x = T.float32(0){LOOP}\n        {body}")
    loop = next(stmt for stmt in statements(func.body) if isinstance(stmt, For) and stmt.kind is LoopKind.VECTORIZED)
    assert why_not_widened(loop, exact=exact) == reason


def test_the_number_of_vectors_is_checked():
    with pytest.raises(tscript.ScriptError, match="must be an integer from 1 to 16"):
        tscript.lower(tscript.parse(HEAD.format("f") + LOOP.replace("2", "0") + "\n        B[i] = 0"))
