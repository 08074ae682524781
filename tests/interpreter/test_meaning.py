"""The interpreter against answers that were worked out without it."""

import numpy as np
import pytest

import tscript
from tscript import ScriptError, ops
from tscript.interpreter import builtins, expressions


def parsed(params, body, result=""):
    lines = "".join(f"    {line}\n" for line in body)
    return tscript.parse(f"@T.prim_func\ndef f({params}){result}:\n{lines}")


def function(params, *body, result=""):
    return tscript.interpret(parsed(params, body, result))["f"]


def ints(*values):
    return np.array(values, "int32")


VECTOR = 'A: T.Buffer((4,), "int32")'


def test_every_operator_that_builds_has_a_meaning():
    handled = {*builtins._FIXED, *builtins._BY_CALL, *expressions._SPECIAL, *ops.UNBUILT}
    assert [op for op in ops.OPS.values() if op.evaluate is None and op not in handled] == []


MATMUL = """
@T.prim_func
def f(A: T.Buffer(("m", 3), "float32"), B: T.Buffer((3, 8), "float32"), C: T.Buffer(("m", 8), "float32")):
    for i in T.parallel(A.shape[0]):
        for k, outer in T.grid(3, 2):
            for inner in T.vectorized(4):
                with T.block("C"):
                    vi, vk = T.axis.remap("SR", [i, k])
                    vj = T.axis.spatial(8, outer * 4 + inner)
                    with T.init():
                        C[vi, vj] = T.float32(0)
                    C[vi, vj] += A[vi, vk] * B[vk, vj]
"""


@pytest.mark.parametrize("after", ["source", "lower_blocks", "flatten", "vectorize", "make_packed_api"])
def test_each_stage_multiplies_matrices_with_no_compiler(after, monkeypatch):
    node = tscript.parse(MATMUL)
    node = node if after == "source" else tscript.lower(node, after, vector_bits=128)
    monkeypatch.setenv("CC", "no-such-compiler")
    a, b = np.arange(15, dtype="float32").reshape(5, 3), np.arange(24, dtype="float32").reshape(3, 8)
    c = np.full((5, 8), 77, "float32")
    tscript.interpret(node)["f"](a, C=c, B=b)
    np.testing.assert_array_equal(c, a @ b)


def test_only_the_chosen_operands_are_evaluated():
    guards = "i < 4 and A[i] > 0", "i >= 4 or A[i] < 0", "T.Select(i < 4, A[i], 7) == 7", "(A[i] if i < 4 else 7) == 7"
    answers = [function(f"{VECTOR}, i: T.int32", f"return {guard}")(ints(1, 2, 3, 4), 9) for guard in guards]
    assert answers == [False, True, True, True]


def test_a_binding_keeps_the_value_that_a_local_had():
    body = "x: T.local[T.int32] = n", "wide: T.int64 = T.Cast('int64', x)", "x = x + 1", "return wide * 100 + x"
    assert function("n: T.int32", *body)(5) == 506


def test_masked_lanes_are_neither_checked_nor_written():
    mask = "T.Ramp(2, 1, 4) < T.Broadcast(4, 4)"
    loaded = f"A.vload([T.Ramp(2, 1, 4)], predicate={mask})"
    function(VECTOR, f"A.vstore([T.Ramp(1, -1, 4)], {loaded}, predicate={mask})")(a := ints(1, 2, 3, 4))
    assert a.tolist() == [4, 3, 3, 4]


def test_a_view_of_another_type_shares_the_bytes():
    function(VECTOR, 'B = T.decl_buffer((16,), "uint8", data=A.data)', "B[5] = T.uint8(1)")(a := ints(0, 0, 0, 0))
    assert a.tolist() == [0, 256, 0, 0]


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (["A[n] = 1"], IndexError, r"f, line 3: A\[4\] is out of range"),
        (["A[3 - n] = 1"], IndexError, r"A\[-1\]"),
        (["A[n] = 1 // (n - 4)"], ZeroDivisionError, "f, line 3"),
        (['B = T.decl_buffer((9,), "int32", data=A.data)', "B[n] = 1"], IndexError, "outside the memory"),
        (['assert n < 4, f"KeyError: {n} is large"'], KeyError, "f, line 3: 4 is large"),
        (["for i in range(0, 4, n - 4):", "    A[i] = 0"], ValueError, "cannot be zero"),
        (['B = T.alloc_buffer((T.int64(1) << T.Cast("int64", n + 56),))', "B[0] = 1"], MemoryError, "`B`"),
    ],
)
def test_run_time_errors(body, error, message):
    with pytest.raises(error, match=message):
        function(f"{VECTOR}, n: T.int32", *body)(ints(1, 2, 3, 4), 4)


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        (['B = T.alloc_buffer((2,), "int32")', "B[0] = 1", "A[0] = B[1]"], 5, r"B\[1\] is read, but was never written"),
        (["for i in T.parallel(4):", "    A[0] = i"], 4, r"race on A\[0\]: iteration 1 .* writes it, and iteration 0"),
        (["for i in T.parallel(3):", "    A[i] = A[i + 1]"], 4, "iteration 0 reads it"),
        (["for i in T.parallel(3):", "    A[i + 1] = A[i]"], 4, "reads it, and iteration 0 writes it"),
        (["x: T.local[T.int32] = 0", "for i in T.parallel(4):", "    x = x + i"], 5, "race on `x`"),
        (['A[0] = T.call_extern("int32", "no_such_function")'], 3, "cannot run `no_such_function`"),
        (['T.tvm_storage_sync("shared")'], 3, "cannot run T.tvm_storage_sync"),
    ],
)
def test_what_has_no_meaning_is_reported_with_its_line(body, line, message):
    with pytest.raises(ScriptError, match=message) as caught:
        function(VECTOR, *body)(ints(1, 2, 3, 4))
    assert caught.value.line == line


def test_scratch_memory_that_each_iteration_writes_first_is_no_race():
    body = 'S = T.alloc_buffer((1,), "int32")', "for i in T.parallel(4):", "    S[0] = A[i]", "    A[i] = S[0] * 2"
    function(VECTOR, *body)(a := ints(1, 2, 3, 4))
    assert a.tolist() == [2, 4, 6, 8]


def test_the_c_library_and_callbacks():
    assert function("s: T.string", 'return T.call_extern("int64", "strlen", s)')("four") == 4
    assert function("x: T.float32", 'return T.call_pure_extern("float32", "cbrtf", x)')(27) == 3
    call = function("g: T.handle", 'return T.call_packed(g, "ab", 2, dtype="string")')
    assert call(lambda text, count: text * count) == "abab"
    with pytest.raises(KeyError, match="ab"):
        call(lambda text, count: {}[text])


def test_a_returned_buffer():
    make = function("n: T.int32", 'B = T.alloc_buffer((n,), "int32")', "for i in range(n):", "    B[i] = i", "return B")
    assert np.from_dlpack(make(3)).tolist() == [0, 1, 2]


FILLED = 'B = T.alloc_buffer((n, 2), "int32")', "for i, j in T.grid(n, 2):", "    B[i, j] = 2 * i + j"


@pytest.mark.parametrize("make", [tscript.interpret, tscript.build])
def test_a_view_of_a_whole_allocation_is_returned_in_its_own_shape(make):
    node = parsed("n: T.int32", [*FILLED, 'C = T.decl_buffer((2, n), "int32", data=B.data)', "return C"])
    assert np.from_dlpack(make(node)["f"](3)).tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("make", [tscript.interpret, tscript.build])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (["return A"], "`A` cannot be returned"),
        (['C = T.decl_buffer((4,), "int32", data=A.data)', "return C"], "`C` cannot be returned"),
        ([*FILLED, 'C = T.decl_buffer((n,), "int32", data=B.data)', "return C"], "only the whole"),
        ([*FILLED, 'C = T.decl_buffer((n, 3), "int32", data=B.data)', "return C"], "only the whole"),
        ([*FILLED, 'C = T.match_buffer(B[0, 0:2], (2,), "int32")', "return C"], "only the whole"),
        (
            [*FILLED, 'C = T.decl_buffer((2, n), "int32", data=B.data)', "if n > 1:", "    return C", "return B"],
            "also returned as `C`",
        ),
        (
            [
                'B = T.alloc_buffer((A[0],), "int32")',
                "A[0] = 1",
                'C = T.decl_buffer((A[0],), "int32", data=B.data)',
                "return C",
            ],
            "only the whole",
        ),
        (["for i in T.parallel(4):", "    return"], "a parallel loop cannot return"),
        (["if n > 1:", "    return 1"], "can reach its end"),
    ],
)
def test_returns_that_cannot_work_are_refused_as_in_a_build(make, body, message):
    with pytest.raises(ScriptError, match=message):
        make(parsed(f"{VECTOR}, n: T.int32", body))


def test_a_result_is_never_narrowed():
    with pytest.raises(ScriptError, match="declared as int32, but this is float32"):
        function("x: T.float32", "return x", result=" -> T.int32")


def test_recursion_is_bounded_and_needs_no_python_stack():
    count = function("n: T.int32", "if n == 0:", "    return 0", "return f(n - 1) + 1", result=" -> T.int32")
    assert count(3000) == 3000
    with pytest.raises(RecursionError, match="nested more than"):
        count(-1)


@pytest.mark.slow
def test_length_has_no_limit():
    chain = [line for k in range(1, 1500) for line in (f"elif n == {k}:", f"    return {2 * k}")]
    total = " + ".join(["n"] * 3000)
    run = function("n: T.int32", "if n == 0:", "    return 0", *chain, f"return {total}")
    assert (run(1499), run(-1)) == (2998, -3000)


@pytest.fixture(scope="module")
def engines():
    params = 'A: T.Buffer(("n", 2), "int32"), B: T.Buffer(("n",), "int32"), k: T.int8, x: T.float32, p: T.bool'
    node = parsed(params, ["B[0] = A[0, 1]", 'return f"{k} {x} {p}"'])
    return [
        make(node)["f"] for make in (tscript.build, tscript.interpret, lambda f: tscript.interpret(tscript.lower(f)))
    ]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"k": True, "x": 3, "p": 1},
        {"k": np.int8(3), "x": np.float32(0.5), "p": np.True_},
        {"A": read_only(np.ones((3, 2), "int32"))},
        {"B": read_only(ints(0, 0, 0))},
        {"k": 128},
        {"k": 2**70},
        {"k": 1.0},
        {"x": "1"},
        {"p": 2},
        {"A": None},
        {"A": np.ones((3, 2))},
        {"A": ints(1, 2)},
        {"A": np.ones((3, 4), "int32")[:, ::2]},
        {"B": ints(0, 0)},
        {"extra": 1},
    ],
)
def test_calls_give_what_they_give_in_a_build(engines, change):
    def outcome(call):
        args = {"A": np.ones((3, 2), "int32"), "B": ints(0, 0, 0), "k": -5, "x": 0.1, "p": False} | change
        try:
            return call(**args), args["B"].tolist()
        except Exception as error:
            return type(error), str(error)

    built, *interpreted = map(outcome, engines)
    assert interpreted == [built, built]
