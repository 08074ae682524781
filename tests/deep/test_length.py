"""Length has no limit: nothing recurses on it, at Python's default recursion limit."""

import pickle

import pytest

import tscript


def programs(n):
    """Each is the body of `f(x)`, and what that gives for x = 3."""
    return {
        "sum": (["return " + " + ".join(["x"] * n)], 3 * n),
        "assignments": (["v0 = x", *(f"v{k + 1} = v{k} + 1" for k in range(n)), f"return v{n}"], 3 + n),
        "reassignments": (["v = x", *["v = v + 2"] * n, "return v"], 3 + 2 * n),
        "elifs": (["if x < 0: return 0", *(f"elif x == {n - k}: return {k}" for k in range(n)), "return -1"], n - 3),
        "conditionals": (["return " + "".join(f"{k} if x == {n - k} else " for k in range(n)) + "-1"], n - 3),
        "bits": (["return " + " ^ ".join(["x"] * (n + 1))], 3),
        "maximum": (["return max(" + ", ".join(f"x + {k}" for k in range(n)) + ")"], 2 + n),
    }


def read(lines):
    return tscript.parse("\n    ".join(["@T.prim_func\ndef f(x: T.int32) -> T.int32:", *lines]))


LONG = programs(5000)


@pytest.mark.parametrize("name", LONG)
def test_round_trip(name):
    function = read(LONG[name][0])
    assert tscript.structural_equal(function, tscript.parse(function.script()))


def test_pickle():
    function = read(LONG["sum"][0])
    assert tscript.structural_equal(function, pickle.loads(pickle.dumps(function)))


def test_a_long_chain_of_calls():
    count = 1500
    text = "".join(f"@T.prim_func\ndef f{k}(x: T.int32):\n    return f{k + 1}(x)\n" for k in range(count))
    module = tscript.parse(f"{text}@T.prim_func\ndef f{count}(x: T.int32):\n    return x < 1\n")
    assert str(module["f0"].body[0].value.dtype) == "bool"


@pytest.mark.parametrize("name", ["sum", "assignments", "elifs"])
@pytest.mark.slow
def test_build(name):
    lines, expected = programs(1200)[name]  # past the recursion limit, and quick to lower
    assert tscript.build(read(lines))["f"](3) == expected
