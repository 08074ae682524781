"""Arrays that share memory, with each other or with themselves, give the result of running in order."""

import itertools

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

import tscript

SIGNATURE = ", ".join(f'{name}: T.Buffer((20, 20), "int32")' for name in ("X", "S", "Y"))
# Each is Python too, which gives the expected result.
BODIES = {
    "shifted": """
    for i in range(19):
        for j in range(20):
            S[i, j] = X[i, j]
    for i in range(1, 20):
        for j in range(20):
            Y[i, j] = X[i, j] * 10""",
    "reversed": """
    for i in range(20):
        for j in range(20):
            S[i, j] = X[i, j]
    for i in range(20):
        for j in range(20):
            Y[19 - i, j] = X[19 - i, j] * 10""",
    "interchanged": """
    for i in range(20):
        for j in range(20):
            S[i, j] = X[i, j]
    for j in range(20):
        for i in range(20):
            Y[i, j] = X[i, j] * 10""",
    "revisited": """
    for i in range(10):
        for j in range(10):
            S[0, i + j] = X[0, i + j]
    for i in range(10):
        for j in range(10):
            Y[0, i + j] = X[0, i + j] + 1""",
    "in_step": """
    for i in range(20):
        for j in range(20):
            S[i, j] = X[i, j]
    for i in range(20):
        for j in range(20):
            Y[i, j] = X[i, j] + S[i, j]""",
}
IN_PLACE = "".join(f"@T.prim_func\ndef {name}({SIGNATURE}):{body}\n" for name, body in BODIES.items())


@in_every_engine
@pytest.mark.parametrize("name", BODIES)
def test_one_array_as_input_and_output_of_several_nests(engine, name):
    found = np.arange(800, dtype="int32").reshape(2, 20, 20)
    expected = found.copy()
    exec(f"if True:{BODIES[name]}", {"X": expected[0], "S": expected[1], "Y": expected[0]})
    loaded(engine, IN_PLACE)[name](found[0], found[1], found[0])
    np.testing.assert_array_equal(found, expected)


def test_nests_that_go_in_step_work_in_place_at_full_speed():
    lowered = tscript.lower(tscript.parse(IN_PLACE), "guard_overlap")
    assert [name for name in BODIES if "!=" in lowered[name].script()] == ["in_step"]


STRIDED = """
@T.prim_func
def parameter(A: T.Buffer(("m", "n"), "int32"), b: T.handle):
    B = T.match_buffer(b, A.shape, "int32", strides=(T.int64(), T.int64()))
    for i, j in T.grid(A.shape[0], A.shape[1]):
        B[i, j] = B[i, j] * 3 + A[i, j]

@T.prim_func
def promised(A: T.Buffer(("m", "n"), "int32"), b: T.handle):
    B = T.match_buffer(b, A.shape, "int32", strides=(T.int64(), T.int64()))
    for i in T.parallel(A.shape[0]):
        for j in T.vectorized(A.shape[1]):
            B[i, j] = B[i, j] * 3 + A[i, j]

@T.prim_func
def declared(A: T.Buffer((40, 32), "int32"), memory: T.Buffer((4000,), "int32"), s: T.int32, t: T.int32):
    B = T.decl_buffer((40, 32), "int32", data=memory.data, strides=(s, t), elem_offset=2000)
    for i, j in T.grid(40, 32):
        B[i, j] = B[i, j] * 3 + A[i, j]
"""


@in_every_engine
@pytest.mark.parametrize("strides", [(0, 1), (1, 0), (0, 0), (1, 1), (-31, 1), (2, 3), (32, 1), (-1, 40)], ids=str)
def test_an_output_that_overlaps_itself(engine, strides):
    def view(memory):
        return np.lib.stride_tricks.as_strided(memory[2000:], (40, 32), [4 * stride for stride in strides])

    source, expected = np.arange(1280, dtype="int32").reshape(40, 32), np.zeros(4000, "int32")
    with np.errstate(over="ignore"):
        for index in np.ndindex(source.shape):
            view(expected)[index] = view(expected)[index] * 3 + source[index]
    for name, function in loaded(engine, STRIDED).items():
        if (engine, name) == ("interpreted", "promised"):
            continue  # the interpreter reports the race
        found = np.zeros_like(expected)
        function(source, *((found, *strides) if name == "declared" else (view(found),)))
        np.testing.assert_array_equal(found, expected, err_msg=name)


MANY = 10
CHAIN = f"""
@T.prim_func
def chain({", ".join(f'A{k}: T.Buffer((64,), "int32")' for k in range(MANY))}):
    for i in range(64):
{"".join(f"        A{k}[i] = A{k - 1}[i] * 3 + {k}{chr(10)}" for k in range(1, MANY))}
"""


def test_any_two_of_many_parameters_may_overlap():
    chain = loaded("optimised", CHAIN)["chain"]
    for first, second in itertools.permutations(range(MANY), 2):
        found, expected = np.tile(np.arange(MANY * 70, dtype="int32"), (2, 1))
        starts = [70 * first + 1 if k == second else 70 * k for k in range(MANY)]
        chain(*(found[start : start + 64] for start in starts))
        for i, k in itertools.product(range(64), range(1, MANY)):
            expected[starts[k] + i] = (int(expected[starts[k - 1] + i]) * 3 + k + 2**31) % 2**32 - 2**31
        np.testing.assert_array_equal(found, expected)


def test_the_guard_grows_linearly_with_the_parameters():
    def size(count):
        names = [f"A{k}" for k in range(count)]
        params = ", ".join(f'{name}: T.Buffer((8,), "int32")' for name in names)
        text = f"@T.prim_func\ndef f({params}):\n    for i in range(8): " + "; ".join(f"{a}[i] += 1" for a in names)
        return len(tscript.lower(tscript.parse(text), "guard_overlap").script())

    assert size(48) < 5 * size(12)
