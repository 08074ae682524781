"""The C of statements and expressions: its order, its edge cases and its freedom from warnings."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import tscript
from tscript import export
from tscript.driver import generate

SCRIPT = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def bump(A: T.Buffer((1,), "int32")) -> T.int32:
        A[0] = A[0] + 1
        return A[0]

    @T.prim_func
    def order(A: T.Buffer((1,), "int32")) -> T.int32:
        return A[0] * 100 + Module.bump(A) * 10 + A[0]

    @T.prim_func
    def lazy(a: T.int32, b: T.int32) -> T.int32:
        if b != 0 and a // b > 100:
            return -1
        elif b == 0 or a % b == 0:
            return 0 if b == 0 else a // b
        return 7

    @T.prim_func
    def divide(a: T.int32, b: T.int32) -> T.int32:
        return a // b

    @T.prim_func
    def count(start: T.int8, stop: T.int8, step: T.int8) -> T.int32:
        total = 0
        for i in range(start, stop, step):
            total = total + 1000 + i
        return total

    @T.prim_func
    def to_the_top(stop: T.int32) -> T.int32:
        trips = 0
        for i in range(2147483640, stop, 5):
            trips = trips + 1
        return trips

    @T.prim_func
    def collatz(start: T.int32, by: T.int32) -> T.int32:
        n = start
        steps = 0
        while n // by > 0:
            steps = steps + 1
            if n % 2 == 0:
                n = n // 2
                continue
            if steps > 200:
                break
            n = 3 * n + 1
        return steps

    @T.prim_func
    def depth(n: T.int32) -> T.int32:
        return 0 if n == 0 else Module.depth(n - 1) + 1

    @T.prim_func
    def names(int: T.int32, error: T.int32, expf: T.float32, NULL: T.int32, ts_fail: T.int32, größe: T.int32):
        INT32_MAX = int + error + NULL
        int32_t = INT32_MAX + ts_fail + größe
        T.ret(T.exp(expf) + T.Cast("float32", int32_t))

    @T.prim_func
    def workspace(n: T.int64) -> T.int32:
        memory = T.allocate([n, n], "int32", "global")
        T.call_extern("handle", "memset", memory, 0, n)
        return 1

    @T.prim_func
    def vectors(A: T.Buffer((16,), "float32"), at: T.Buffer((4,), "int32"), out: T.Buffer((5, 4), "float32")):
        four = A[T.Ramp(1, 3, 4)]
        out[0, T.Ramp(3, -1, 4)] = four
        out[1, T.Ramp(0, 1, 4)] = A[at[T.Ramp(0, 1, 4)]]
        out[2, T.Ramp(0, 1, 4)] = T.Select(four > T.Broadcast(T.float32(5), 4), four, T.Broadcast(T.float32(-0.0), 4))
        out[3, T.Ramp(0, 1, 4)] = T.Shuffle([four, A[T.Ramp(0, 1, 4)]], [7, 0, 5, 3])
        out.vstore([4, T.Ramp(0, 1, 4)], four, predicate=T.Ramp(0, 1, 4) < T.Broadcast(2, 4))

    @T.prim_func
    def bits(x: T.float32) -> T.uint32:
        return T.reinterpret("uint32", x)

    @T.prim_func
    def outside(x: T.float64, out: T.Buffer((16,), "uint8")) -> T.int32:
        return T.call_extern("int32", "snprintf", out.data, T.uint64(16), "%.1f", T.call_extern("float64", "cbrt", x))
"""


@pytest.fixture(scope="module")
def module():
    return tscript.build(tscript.parse(SCRIPT))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_warnings(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    export(tscript.parse(SCRIPT), tmp_path / "k.c")
    for words in (["-O1", "-c", "k.c"], ["-fsyntax-only", "-x", "c", "k.h"]):
        job = subprocess.run(
            [compiler, "-Wall", "-Wextra", "-Werror", *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert job.returncode == 0, job.stderr


def test_operands_are_evaluated_from_left_to_right(module):
    assert module["order"](np.array([1], "int32")) == 122


def test_checks_stay_in_their_arm(module):
    assert [module["lazy"](*pair) for pair in ((5, 0), (900, 2), (-6, 3), (5, 3))] == [0, -1, -2, 7]
    assert module["divide"](-(2**31), -1) == -(2**31)
    with pytest.raises(ZeroDivisionError, match="divide, line 23"):
        module["divide"](1, 0)


def test_loops_count_as_range_does(module):
    for bounds in [(0, 10, 3), (10, 0, -3), (-128, 127, 127), (127, -128, -128), (5, 5, 1), (0, 9, -1), (120, 127, 9)]:
        assert module["count"](*bounds) == sum(1000 + i for i in range(*bounds))
    assert module["to_the_top"](2**31 - 1) == 2
    assert module["collatz"](27, 2) == 111
    with pytest.raises(ValueError, match="step"):
        module["count"](0, 1, 0)


def test_recursion_is_bounded(module):
    with pytest.raises(RecursionError):
        module["depth"](-1)
    assert module["depth"](3000) == 3000


def test_names_that_c_reserves(module):
    assert module["names"](1, 2, 0, 3, 4, größe=5) == 16


def test_a_failed_allocation(module):
    assert module["workspace"](300) == module["workspace"](290) == 1
    for size in (2**29, 2**32):
        with pytest.raises(MemoryError, match="workspace"):
            module["workspace"](size)


def test_vector_accesses(module):
    out = np.full((5, 4), 9, "float32")
    module["vectors"](np.arange(16, dtype="float32"), np.array([5, 0, 15, 5], "int32"), out)
    assert out.tolist() == [[10, 7, 4, 1], [5, 0, 15, 5], [0, 0, 7, 10], [3, 1, 1, 10], [1, 4, 9, 9]]
    assert np.signbit(out[2, 0])


def test_bits_and_c_functions(module):
    text = np.zeros(16, "uint8")
    assert module["bits"](-2) == 0xC0000000
    assert text[: module["outside"](27, text)].tobytes() == b"3.0"


@pytest.mark.parametrize(("asked", "pragmas"), [(3, ["3"]), (10**6, ["64"]), (True, []), (0, []), (-2, [])])
def test_a_count_to_unroll_by_goes_to_the_c_compiler(asked, pragmas):
    func = tscript.parse(f"""
@T.prim_func(optimize=False)
def main(n: T.int32) -> T.int32:
    total = 0
    for i in T.serial(n, unroll={asked}):
        total += i
    return total
""")
    assert re.findall(r"#pragma GCC unroll (.*)", generate(func, {})) == pragmas
    assert [func(n) for n in (0, 2, 101)] == [0, 1, 5050]


def test_a_thread_divides_its_counter_with_no_care_for_a_sign():
    func = tscript.parse("""
@T.prim_func(optimize=False)
def main(A: T.Buffer((7, 3), "int64")):
    for i in T.parallel(21):
        A[i % 7, i // 7] = i
""")
    assert re.search(r"\w / 7\b", generate(func, {}))
    func(A := np.zeros((7, 3), "int64"))
    np.testing.assert_array_equal(A, np.arange(21).reshape(3, 7).T)


def test_long_chains_are_flat():
    count = 300
    branches = "".join(f"    {'elif' if n else 'if'} x // y == {n}:\n        return {n * n}\n" for n in range(count))
    choices = "".join(f"{n * n} if x == {n} else " for n in range(count))
    head = "@T.prim_func\ndef {}(x: T.int32, y: T.int32) -> T.int32:\n".format
    text = f"{head('f')}{branches}    return -1\n{head('g')}    return {choices}x // y\n"
    module = tscript.build(tscript.parse(f"{text}{head('h')}    return {' ^ '.join(['x * y'] * (count + 1))}"))
    assert (module["f"](500, 2), module["f"](700, 1)) == (250**2, -1)
    assert (module["g"](299, 0), module["h"](3, 4)) == (299**2, 12)


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ('T.tvm_storage_sync("shared")', "tvm_storage_sync"),
        ('T.call_extern("int32", "a); b(")', "not the name of a C function"),
        ('T.call_extern("int32", "abs", T.Cast("int4", x))', "int4"),
    ],
)
def test_what_cannot_be_built_is_named_at_its_line(statement, named):
    with pytest.raises(tscript.ScriptError, match=named) as caught:
        tscript.build(tscript.parse(f"@T.prim_func\ndef f(x: T.int32):\n    {statement}"))
    assert caught.value.line == 3


def test_buffers_and_handles_pass_between_siblings():
    module = tscript.build(
        tscript.parse("""
@I.ir_module
class Module:
    @T.prim_func
    def last(a: T.handle) -> T.int32:
        n = T.int32()
        A = T.match_buffer(a, (n,), "int32", elem_offset=3)
        return A[n - 1]

    @T.prim_func(private=True)
    def through(pointer: T.handle) -> T.handle:
        return pointer

    @T.prim_func
    def main(a: T.handle) -> T.int32:
        A = T.match_buffer(a, (4,), "int32", offset_factor=1)
        address: T.handle("int32") = T.reinterpret("handle", Module.through(T.address_of(A[1])))
        view = T.decl_buffer((1,), "int32", data=address)
        return Module.last(A) * 10 + view[0]
""")
    )
    values = np.arange(5, dtype="int32")
    assert (module["last"](values), module["main"](values[1:])) == (4, 42)
