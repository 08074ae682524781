"""The tirx spelling has symbolic sizes in the signature, where a name means one thing in the whole file."""

import pytest

import tscript


def function(name, dtype, shape="(n, n + 1)", params=""):
    size = "" if params else f"    n = T.{dtype}()\n"
    return f"@T.prim_func\ndef {name}(a: T.handle{params}):\n{size}    A = T.match_buffer(a, {shape})\n    return n\n"


@pytest.mark.parametrize(
    ("script", "parts"),
    [
        (function("f", "int32"), ['A: T.Buffer(("n", "n + 1"), "float32")', "n = T.int32()"]),
        (function("f", "int64"), ['n = TypeVar("n")', 'A: T.Buffer((n, n + T.int64(1)), "float32")']),
        (function("f", "int32") + function("g", "int64"), ['"n + 1"', 'n_1 = TypeVar("n_1")']),
        (function("f", "int64") + function("g", "int32"), ['"n_1 + 1"', 'n = TypeVar("n")']),
        (function("f", "int64") + function("n", "int64"), ['n_1 = TypeVar("n_1")']),
        (function("f", "int32", '(n, T.Cast("int64", n))'), ["T.match_buffer"]),
        (function("f", "int32", params=", n: T.int32"), ["T.match_buffer"]),
    ],
)
def test_sizes_are_printed_and_read_back(script, parts):
    program = tscript.parse(script)
    text = program.script("tirx")
    assert [part for part in parts if part not in text] == []
    tscript.assert_structural_equal(program, again := tscript.parse(text))
    assert again.script("tirx") == text
