"""Tensorized programs read back, and compute what the loops did. What does not match is refused, with its place."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tscript
from tscript import IRModule, ScriptError, TensorIntrin, parse, tensorize
from tscript.testing import assert_implements, assert_roundtrip

INIT = "with T.init(): C[vi, vj] = T.float32(0)"


def mma(init="", layout="offset_factor=1", update="C[vi, vj] + A[vi, vk] * B[vk, vj]"):
    return parse(f"""
@T.prim_func
def mma(a: T.handle, b: T.handle, c: T.handle) -> None:
    A = T.match_buffer(a, (4, 4), "float32", {layout})
    B = T.match_buffer(b, (4, 4), "float32", {layout})
    C = T.match_buffer(c, (4, 4), "float32", {layout})
    with T.block("root"):
        T.reads(C[0:4, 0:4], A[0:4, 0:4], B[0:4, 0:4])
        T.writes(C[0:4, 0:4])
        for i, j, k in T.grid(4, 4, 4):
            with T.block("update"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                {init}
                C[vi, vj] = {update}
""")


def matmul(init=INIT, depth=8, loops="i, j, k in T.grid(4, 4, 4)", update="A[vi, vk] * B[vk, vj]", **more):
    kind, dtype, where = more.get("kind", "int32"), more.get("dtype", "float32"), more.get("where", "")
    return parse(f"""
@T.prim_func
def f(A: T.Buffer((8, {depth}), "{dtype}"), B: T.Buffer(({depth}, 12), "{dtype}"), C: T.Buffer((8, 12), "{dtype}")):
    for io, jo, ko in T.grid(T.{kind}(2), T.{kind}(3), T.{kind}({depth // 4})):
        for {loops}:
            with T.block("C"):
                vi = T.axis.spatial(T.{kind}(8), io * 4 + i)
                vj = T.axis.spatial(T.{kind}(12), j + 4 * jo)
                vk = T.axis.reduce(T.{kind}({depth}), ko * 4 + k)
                {where}
                {init}
                C[vi, vj] = C[vi, vj] + {update}
""")


def function(params, body):
    """Parameters are written as `A:4,8`."""
    pairs = (param.split(":") for param in params.split())
    declared = ", ".join(f'{name}: T.Buffer(({shape},), "float32")' for name, shape in pairs)
    return parse(f"@T.prim_func\ndef f({declared}):\n" + "".join(f"    {line}\n" for line in body.split("\n")))


def loop(header, statement, params="X:3,16 Y:3,16", outer="r, o in T.grid(3, 4)"):
    return function(params, f'for {outer}:\n  for {header}:\n    with T.block("C"):\n      {statement}')


def by_itself(desc):
    return TensorIntrin(desc, desc)


def copying(layout="", size=4):
    """By address, as C code works."""
    desc = function(f"A:{size} B:{size}", "for i in range(A.shape[0]): B[i] = A[i]")
    buffers = (f'{name}: T.Buffer(({size},), "float32", {layout})' for name in "AB")
    call = 'T.call_extern("handle", "memcpy", B.access_ptr("w"), A.access_ptr("r"), T.uint64(4) * A.shape[0])'
    return TensorIntrin(desc, parse(f"@T.prim_func\ndef impl({', '.join(buffers)}):\n    {call}"))


UPDATE, WHOLE, COPY = by_itself(mma()), by_itself(mma(INIT)), copying("offset_factor=1")
DOT = by_itself(function("A:4 S:1", "for k in range(4): S[0] += A[k]"))
BLOCKIZED = """for r, o in T.grid(3, 4):
  with T.block("C"):
    vr, vo = T.axis.remap("SS", [r, o])
    for i in range(4):
      with T.block("inner"):
        vi = T.axis.spatial(4, i)
        Y[vr, vo * 4 + vi] = X[vr, vo * 4 + vi]"""
ROW_SUMS = """for r, o, k in T.grid(3, 4, 4):
  with T.block("C"):
    vr = T.axis.spatial(3, r)
    vk = T.axis.reduce(16, {index})
    with T.init(): {init}
    Y[vr] += X[vr, vk]"""
NAMED = "base = o * 4 + i; value = X[r, base]; Y[r, base] = value"
MATCHES = {
    "init_runs_first": (matmul(), UPDATE),
    "no_init": (matmul(""), UPDATE),
    "init_in_both": (matmul(depth=4), WHOLE),
    "int64": (matmul(kind="int64"), UPDATE),
    "outer_condition": (matmul(where="T.where(ko < 1)"), UPDATE),
    "true_condition": (matmul(where="T.where(io * 4 + i < 8)"), UPDATE),
    "open_strides": (matmul(), by_itself(mma(layout='strides=["s1", "s0"], offset_factor=4'))),
    "more_dimensions": (loop("i in T.vectorized(4)", "Y[r, o * 4 + i] = X[2 - r, 12 - o * 4 + i]"), COPY),
    "no_offset_declared": (loop("i in range(4)", "Y[r, o * 4 + i] = X[r, o + i]"), copying()),
    "loop_with_a_start": (loop("i in range(o * 4, o * 4 + 4)", "Y[r, i] = X[r, i]"), COPY),
    "symbolic_size": (loop("i in range(o + 1)", "Y[r, o * 3 + i] = X[r, i]"), copying(size='"n"')),
    "names_for_values": (loop("i in range(4)", NAMED), COPY),
    "apart_in_one_buffer": (loop("i in range(4)", "Y[r, i + 4 + o] = Y[r, i]"), COPY),
    "offset_from_data": (loop("i in range(4)", 'Y[r, o * 4 + i] = X[r, i + T.Cast("int32", X[0, o])]'), COPY),
    "block_holds_the_loops": (function("X:3,16 Y:3,16", BLOCKIZED), COPY),
    "row_sums": (function("X:3,16 Y:3", ROW_SUMS.format(index="o * 4 + k", init="Y[vr] = 1")), DOT),
    "counter_as_a_value": (
        loop("i in range(T.int64(4))", 'Y[r, o * 4 + i] = T.Cast("float32", i)'),
        by_itself(function("A:4", 'for n in range(4): A[n] = T.Cast("float32", n)')),
    ),
}


@pytest.fixture(scope="module")
def built():
    results = {name: tensorize(func, "C", intrin) for name, (func, intrin) in MATCHES.items()}
    return results, tscript.build(IRModule.of(results))


@pytest.mark.parametrize("name", MATCHES)
def test_the_result_does_what_the_loops_did(built, name):
    func, (results, module) = MATCHES[name][0], built
    assert 'T.block("C_tile")' in results[name].script()
    assert_roundtrip(results[name])
    random = np.random.default_rng(0)
    want = [random.integers(0, 9, param.type.shape).astype("float32") for param in func.signature.params]
    got = [array.copy() for array in want]
    tscript.interpret(func)["f"](*want)
    module[name](*got)
    for wanted, found in zip(want, got, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_the_init_can_be_tensorized_too():
    zero = by_itself(function("Z:4,4", "for i, j in T.grid(4, 4): Z[i, j] = T.float32(0)"))
    module = tensorize(tensorize(IRModule.of({"f": matmul()}), "C", UPDATE), "C_init", zero)
    assert_roundtrip(module, lowered=True)
    a, b, c = (np.arange(m * n, dtype="float32").reshape(m, n) for m, n in ((8, 8), (8, 12), (8, 12)))
    tscript.interpret(module)["f"](a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def test_a_tile_that_may_not_fit_is_checked():
    func = loop("i in range(4)", "Y[o * 4 + i] = X[o * 4 + i]", 'X:"n" Y:"n"', "o in range((X.shape[0] + 3) // 4)")
    copy = tscript.build(tensorize(func, "C", COPY))["f"]
    copy(x := np.arange(8, dtype="float32"), y := np.zeros(8, "float32"))
    np.testing.assert_array_equal(y, x)
    with pytest.raises(IndexError, match="outside axis 0 of `X`"):
        copy(x[:6], y[:6])


SYMBOLIC = """
@T.prim_func
def f(m: T.int32, n: T.int32, x: T.handle, y: T.handle):
    X = T.match_buffer(x, (m * 4, n * 4))
    Y = T.match_buffer(y, (m * 4,))
    for io, ko, i, k in T.grid(m, n, 4, 4):
        with T.block("C"):
            vi = T.axis.spatial(m * 4, io * 4 + i)
            vk = T.axis.reduce(n * 4, ko * 4 + k)
            with T.init(): Y[vi] = 0
            Y[vi] += X[vi, vk]
"""


def test_a_reduction_of_symbolic_size():
    func = parse(SYMBOLIC)
    sums = by_itself(function("A:4,4 S:4", "for i, k in T.grid(4, 4): S[i] += A[i, k]"))
    x, y = np.arange(96, dtype="float32").reshape(8, 12), np.ones(8, "float32")
    tscript.interpret(tensorize(func, "C", sums))["f"](2, 3, x, y)
    np.testing.assert_array_equal(y, x.sum(axis=1))


PLAIN = "Y[r, o * 4 + i] = X[r, o * 4 + i]"
TWICE = by_itself(function("A:5 B:4", "for i in range(4): B[i] = A[i] + A[i + 1]"))
ROWS = TensorIntrin(
    function("A:2,4", "for i, j in T.grid(2, 4): A[i, j] = 0"),
    function("A:2,4", 'T.call_extern("handle", "memset", A.data, 0, T.uint64(32))'),
)
MISMATCHES = [
    (matmul(loops="i, j, k in T.grid(4, 2, 4)"), UPDATE, 5, "extent is `2`, and in the description it is `4`"),
    (matmul(loops="i, k, j in T.grid(4, 4, 4)"), UPDATE, 12, "plus a fixed offset"),
    (matmul(update="A[vi, vk] / B[vk, vj]"), UPDATE, 12, r"it has `A\[.*\] / B.* where the description has `A.* \* B"),
    (matmul(update="A[vk, vi] * B[vk, vj]"), UPDATE, 12, r"index `ko \* 4 \+ k` of `A` is not the description's `i`"),
    (matmul(dtype="float64"), UPDATE, 12, "`C` has the type float64"),
    (matmul(), WHOLE, 11, "starts its reduction anew"),
    (matmul(""), WHOLE, 12, r"description: `with T.init\(\)`"),
    (matmul("with T.init(): C[vi, vj] = 1", depth=4), WHOLE, 11, r"`T.float32\(1.0\)` where"),
    (matmul("with T.init(): C[vi, 0] = 0"), UPDATE, 11, "T.init cannot be moved"),
    (matmul("", where="T.where(io * 4 + i < 7)"), UPDATE, 6, r"program: +`if io \* 4 \+ i < 7`"),
    (function("X:4", 'with T.block("C"): X[0] = 0'), UPDATE, 3, "needs 3 loops around it, and it has 0"),
    (loop("i in range(4)", "Y[r, i] = X[r, 2 * i]"), COPY, 6, "plus a fixed offset"),
    (loop("i in range(4)", "Y[r, i] = X[i % 3, o]"), COPY, 6, "plus a fixed offset"),
    (loop("i in range(4)", 'Y[r, i] = X[r, i + T.Cast("int32", Y[0, 0])]'), COPY, 6, "plus a fixed offset"),
    (loop("i in range(4)", "Y[r, i + 1] = Y[r, i]"), COPY, 5, "may overlap"),
    (loop("i in range(4)", f"{PLAIN}; X[0, 0] = 1"), COPY, 6, r"has nothing for `X\[0, 0\]"),
    (loop("i in range(4)", "Y[r, i + 13] = X[r, i]"), COPY, 5, "outside axis 1 of `Y`"),
    (loop("i in range(4)", "Y[r, i] = X[r, i] + X[r, i + 2]"), TWICE, 6, "would start both at `0` and at `1`"),
    (loop("i in range(4)", "Y[r, i] = X[r, i] + Y[r, i + 1]"), TWICE, 6, "would be both `X` and `Y`"),
    (loop("i in range(4)", "Y[r, i + 1] = X[r, i]"), copying("offset_factor=4"), 5, "a multiple of 4"),
    (loop("i, j in T.grid(2, 4)", "Y[i, o * 4 + j] = 0"), ROWS, 5, "is `4`, and in `Y` it is `16`"),
    (loop("i in range(4)", PLAIN), TensorIntrin(COPY.desc, copying(size=8).impl), 5, "another shape"),
]


@pytest.mark.parametrize(("func", "intrin", "line", "message"), MISMATCHES, ids=[case[3] for case in MISMATCHES])
def test_a_mismatch_says_where(func, intrin, line, message):
    with pytest.raises(ScriptError, match=message) as caught:
        tensorize(func, "C", intrin)
    assert caught.value.line == line


def test_a_block_is_named_once():
    with pytest.raises(ValueError, match="no block 'D'; there is 'C'"):
        tensorize(matmul(), "D", UPDATE)
    with pytest.raises(ValueError, match="2 blocks are named 'C', in `f` and `g`"):
        tensorize(IRModule.of({"f": matmul(), "g": matmul()}), "C", UPDATE)


def test_a_long_sum_matches():
    desc = function("A:4 B:4", "for i in range(4): B[i] = " + " + ".join(["A[i]"] * 2000))
    func = loop("i in range(4)", "Y[r, i] = " + " + ".join(["X[r, o + i]"] * 2000))
    assert "X[r, o:o + 4]" in tensorize(func, "C", by_itself(desc)).script()


def test_the_two_functions_must_agree():
    def taking(params):
        return parse(f"@T.prim_func\ndef f({params}):\n    T.evaluate(0)")

    with pytest.raises(ValueError, match="number of parameters is 3 in the description, and 2"):
        TensorIntrin(mma(), COPY.impl)
    with pytest.raises(ValueError, match="number of buffers is 2 in the description, and 0"):
        TensorIntrin(COPY.desc, taking("a: T.handle, b: T.handle"))
    with pytest.raises(ValueError, match="implementation may take only handles, and `n` is int32"):
        TensorIntrin(taking("a: T.handle"), taking("n: T.int32"))
    with pytest.raises(TypeError, match="must be a PrimFunc, not str"):
        TensorIntrin("mma", mma())


def test_the_registry(monkeypatch):
    monkeypatch.setattr(TensorIntrin, "_registry", {})
    assert TensorIntrin.get("mma", allow_missing=True) is None
    with pytest.raises(ValueError, match="no intrinsic 'mma'"):
        tensorize(matmul(), "C", "mma")
    TensorIntrin.register("mma", WHOLE.desc, WHOLE.impl)
    with pytest.raises(ValueError, match="'mma' is already registered"):
        TensorIntrin.register("mma", UPDATE.desc, UPDATE.impl)
    TensorIntrin.register("mma", UPDATE.desc, UPDATE.impl, override=True)
    assert TensorIntrin.get("mma").desc is UPDATE.desc
    with pytest.raises(ValueError, match="did you mean `mma`"):
        TensorIntrin.get("mmaa")


def test_a_right_implementation_passes_its_check():
    swapped = mma(layout='strides=["s1", "s0"], offset_factor=2', update="B[vk, vj] * A[vi, vk] + C[vi, vj]")
    assert_implements(TensorIntrin(mma(), swapped))
    assert_implements(copying(size='"n"'), {"n": 5})


def misusing(destination, size):
    buffers = ", ".join(f'{name}: T.Buffer((4,), "float32", offset_factor=1)' for name in "AB")
    call = f'T.call_extern("handle", "memcpy", {destination}, A.access_ptr("r"), T.uint64({size}))'
    return TensorIntrin(COPY.desc, parse(f"@T.prim_func\ndef impl({buffers}):\n    {call}"))


@pytest.mark.parametrize(
    ("intrin", "message"),
    [
        (TensorIntrin(mma(), mma(INIT)), r"C\[0, 0\] is"),
        (misusing('B.access_ptr("w")', 20), "writes outside `B`"),
        (misusing("B.data", 16), r"B\[0\] is"),
        (copying('strides=["s"], offset_factor=1'), r"B\[1\] is"),
    ],
    ids=["starts from zero", "overruns", "ignores the offset", "ignores the stride"],
)
def test_a_wrong_implementation_fails_its_check(intrin, message):
    with pytest.raises(AssertionError, match=message):
        assert_implements(intrin)


def test_the_example(capsys, monkeypatch):
    monkeypatch.setattr(TensorIntrin, "_registry", {})
    runpy.run_path(str(Path(__file__).parents[2] / "examples/tensorize/matmul.py"), run_name="__main__")
    shown = capsys.readouterr().out
    assert "update_4x16" in shown and "agrees with NumPy" in shown
