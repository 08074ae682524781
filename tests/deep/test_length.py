"""Length has no limit: nothing recurses on it, at Python's default recursion limit."""

import pickle

import pytest

import tscript

N = 5000
# Each is the body of `f(x)`, and what that gives for x = 3.
PROGRAMS = {
    "sum": (["return " + " + ".join(["x"] * N)], 3 * N),
    "assignments": (["v0 = x", *(f"v{k + 1} = v{k} + 1" for k in range(N)), f"return v{N}"], 3 + N),
    "reassignments": (["v = x", *["v = v + 2"] * N, "return v"], 3 + 2 * N),
    "elifs": (["if x < 0: return 0", *(f"elif x == {N - k}: return {k}" for k in range(N)), "return -1"], N - 3),
    "conditionals": (["return " + "".join(f"{k} if x == {N - k} else " for k in range(N)) + "-1"], N - 3),
    "bits": (["return " + " ^ ".join(["x"] * (N + 1))], 3),
    "maximum": (["return max(" + ", ".join(f"x + {k}" for k in range(N)) + ")"], 2 + N),
}


def read(name):
    return tscript.parse("\n    ".join(["@T.prim_func\ndef f(x: T.int32) -> T.int32:", *PROGRAMS[name][0]]))


@pytest.mark.parametrize("name", PROGRAMS)
def test_round_trip(name):
    function = read(name)
    assert tscript.structural_equal(function, tscript.parse(function.script()))


def test_pickle():
    function = read("sum")
    assert tscript.structural_equal(function, pickle.loads(pickle.dumps(function)))


def test_a_long_chain_of_calls():
    count = 1500
    text = "".join(f"@T.prim_func\ndef f{k}(x: T.int32):\n    return f{k + 1}(x)\n" for k in range(count))
    module = tscript.parse(f"{text}@T.prim_func\ndef f{count}(x: T.int32):\n    return x < 1\n")
    assert str(module["f0"].body[0].value.dtype) == "bool"


@pytest.mark.parametrize("name", ["sum", "assignments", "elifs"])
def test_build(name):
    assert tscript.build(read(name))["f"](3) == PROGRAMS[name][1]
