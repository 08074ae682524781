"""Strings, tensors, callbacks and errors."""

import gc
import math
import os
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import tscript
from tscript import get_global_func, register_func

FLOAT_SPECS = ["", ".2f", "e", ".3", "#.1", "+012,.1f", "*^14.4g", ".0%", "z.1f", "10", "G", "#.0f", "_"]
INT_SPECS = ["", "5", "<5", "+08,d", "#x", "#012_b", "X", "é=9", ".1f", " o"]
TEXT_SPECS = ["", ">6", "-^7.2", "06"]


def formatter(name, dtype, specs):
    fields = "|".join(f"{{x:{spec}}}" for spec in specs)
    return f'@T.prim_func\ndef {name}(x: T.{dtype}) -> T.string:\n    return f"{fields}"\n'


SCRIPT = """
@T.prim_func
def repeat(word: T.string, count: T.int32) -> T.string:
    text = ""
    for i in range(count):
        before = text
        text = text + word
        if i == 5:
            return before
    return text

@T.prim_func
def measure(a: T.string, b: T.string) -> T.int64:
    return len(a + b) if a == b else T.int64(-1)

@T.prim_func
def duplicate(text: T.string) -> T.string:
    return T.adopt_string(T.call_extern("handle", "strdup", text))

@T.prim_func
def squares(n: T.int32):
    out = T.alloc_buffer((n, 2), "int32")
    for i, j in T.grid(n, 2):
        out[i, j] = i * i + j
    return out

@T.prim_func
def apply(callback: T.handle, x: T.int32) -> T.int32:
    return T.call_packed(callback, x, x > 0, "text")

@T.prim_func
def apply_in_parallel(callback: T.handle, n: T.int32):
    for i in T.parallel(n):
        T.call_packed(callback, i)

@T.prim_func
def greet(name: T.string) -> T.string:
    return T.call_packed(name, "world", dtype="string") + "!"

@T.prim_func
def item(items: T.handle, n: T.int32) -> T.handle:
    return T.call_packed("ffi.ArrayGetItem", items, n, dtype="handle")

@T.prim_func
def hold(thing: T.handle, n: T.int32):
    kept: T.local[T.handle] = thing
    for i in range(3):
        kept = T.call_packed("ffi.Array", kept, dtype="handle")
        assert i != n, f"KeyError: {i} is {n}"

@T.prim_func
def sizes(callback: T.handle, A: T.Buffer((2, 3), "float32")) -> T.int32:
    return T.call_packed(callback, A)

@T.prim_func
def strides(callback: T.handle, a: T.handle, B: T.Buffer(("n", "n"), "float32")):
    row, column = T.int32(), T.int32()
    A = T.match_buffer(a, (2, 3), "float32", strides=(row, column))
    T.call_packed(callback, A, B)
"""


@pytest.fixture(scope="module")
def module():
    formatters = [
        formatter("reals", "float64", FLOAT_SPECS),
        formatter("integers", "int64", INT_SPECS),
        formatter("naturals", "uint64", INT_SPECS),
        formatter("bools", "bool", INT_SPECS),
        formatter("texts", "string", TEXT_SPECS),
    ]
    return tscript.build(tscript.parse(SCRIPT + "".join(formatters)))


def test_strings_are_built_at_run_time(module):
    assert [module["repeat"]("é\0", count) for count in (0, 2, 9)] == ["", "é\0" * 2, "é\0" * 5]
    assert type(module["repeat"]("long enough", 2)) is str
    assert [module["measure"](*pair) for pair in (("né", "né"), ("a\0b", "a\0c"))] == [4, -1]
    assert [module["duplicate"](text) for text in ("short", "x" * 99)] == ["short", "x" * 99]


@pytest.mark.skipif(sys.platform != "linux", reason="reads its size in /proc")
def test_strings_do_not_pile_up(module):
    def megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    repeat, word, before = module["repeat"], "x" * 250, megabytes()
    assert all(len(repeat(word, 2)) == 500 for _ in range(300_000))
    assert megabytes() - before < 20


def test_formats_are_pythons(module):
    random = np.random.default_rng(0)
    reals = [0.0, -0.0, -0.01, 1.0, 0.1, 100.0, 1e15, 1e16, 1e-4, 1e-5, 5e-324, 1.7e308, math.inf, -math.inf, math.nan]
    reals += [2.0**power for power in range(-1000, 1000, 3)] + (random.normal(size=99) * 1e4).tolist()
    for name, specs, values in [
        ("reals", FLOAT_SPECS, reals),
        ("integers", INT_SPECS, [0, 7, -1234, 2**63 - 1, -(2**63)]),
        ("naturals", INT_SPECS, [0, 2**64 - 1]),
        ("bools", INT_SPECS, [True, False]),
        ("texts", TEXT_SPECS, ["", "héé", "rather long"]),
    ]:
        for value in values:
            assert module[name](value).split("|") == [format(value, spec) for spec in specs]


def test_a_format_that_does_not_suit_is_refused():
    with pytest.raises(tscript.ScriptError, match="format"):
        tscript.build(tscript.parse(formatter("f", "float32", ["x"])))


def test_a_tensor_is_returned(module):
    assert np.from_dlpack(module["squares"](3)).tolist() == [[0, 1], [1, 2], [4, 5]]
    assert module["squares"](0).shape == (0, 2)
    assert str(module["squares"].signature) == "(n: int32) -> Tensor((n, 2), int32)"
    with pytest.raises(ValueError, match="size -1"):
        module["squares"](-1)


def test_callbacks_get_and_give_typed_values(module):
    seen = []
    assert module["apply"](lambda *args: seen.extend(args) or 9, 4) == 9
    assert repr(seen) == "[4, True, 'text']"
    assert module["item"]([1, "second"], 1) == "second"
    assert module["apply"](lambda *_: np.True_, 4) == 1
    grid = np.arange(6, dtype="float32").reshape(2, 3)
    assert module["sizes"](lambda view: np.from_dlpack(view)[1].fill(9) or sum(view.shape), grid) == 5
    assert grid.tolist() == [[0, 1, 2], [9, 9, 9]]
    with pytest.raises(TypeError, match="must be int32, not a string"):
        module["apply"](lambda *args: "no", 4)
    with pytest.raises(TypeError, match="must be a function"):
        module["apply"](3, 4)


def test_a_callback_gets_declared_and_compact_strides(module):
    seen, grid = [], np.zeros((4, 4), "float32")
    module["strides"](lambda *views: seen.extend(tuple(view.strides) for view in views), grid[::-2, 1:], grid)
    assert seen == [(-8, 1), (4, 1)]


def test_the_registry(module):
    register_func("tests.hello", lambda name: "hello " + name)
    assert module["greet"]("tests.hello") == "hello world!"
    with pytest.raises(ValueError, match="override=True"):
        register_func("tests.hello", str.upper)
    register_func("tests.hello", override=True)(str.upper)
    assert get_global_func("tests.hello")("a") == "A" and get_global_func("tests.none", allow_missing=True) is None
    with pytest.raises(ValueError, match=r"`tests\.none`"):
        module["greet"]("tests.none")


class OwnError(Exception):
    pass


def test_an_exception_crosses_nested_calls_and_threads(module):
    def fail(index, *_):
        if index >= 20:
            raise OwnError(index, "x" * 5000)

    with pytest.raises(OwnError) as caught:
        module["apply"](lambda *_: module["apply_in_parallel"](fail, 100), 0)
    assert caught.value.args == (20, "x" * 5000)
    assert module["apply"](lambda *_: 1, 0) == 1


@pytest.mark.parametrize("fails_at", [1, 7])
def test_references_are_given_up_on_every_path(module, fails_at):
    thing = set()
    watcher = weakref.ref(thing)
    try:
        module["hold"](thing, fails_at)
    except KeyError as error:
        assert error.args[0].endswith(": 1 is 1")
    else:
        assert fails_at == 7
    del thing
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize("after", ["box_handles", "manage_ownership", "make_packed_api"])
def test_lowered_values_read_back(after):
    lowered = tscript.lower(tscript.parse(SCRIPT), after)
    tscript.assert_structural_equal(lowered, tscript.parse(lowered.script()))
