"""What the optimiser decides for kernels at the edges of its rules, and that they still match NumPy."""

import numpy as np
import pytest

import tscript
from tscript.driver import explain

SCRIPT = """
@T.prim_func
def tiled(A: T.Buffer((46, 17), "float32"), B: T.Buffer((17, 16), "float32"), C: T.Buffer((46, 16), "float32")):
    for panel in T.parallel(2):
        for tile, k in T.grid(23, 17):  # a prime count, so that no tiles run side by side
            for r in T.unroll(2):
                for c in T.vectorized(8):
                    with T.block("C"):
                        i = T.axis.spatial(46, tile * 2 + r)
                        j = T.axis.spatial(16, panel * 8 + c)
                        vk = T.axis.reduce(17, k)
                        with T.init():
                            C[i, j] = 0.0
                        C[i, j] += A[i, vk] * B[vk, j]

@T.prim_func
def changing(B: T.Buffer((8, 16), "float32"), C: T.Buffer((12, 8), "float32")):
    for i in range(12):
        for k in range(8):
            for c in T.vectorized(8):
                C[i, c] += B[k, c]
        B[0, 0] = i

@T.prim_func
def grey(x: T.Buffer(("n", 3), "int32"), y: T.Buffer(("n",), "int32")):
    for i in range(y.shape[0]):
        y[i] = x[i, 0] + 2 * x[i, 1] + x[i, 2]

@T.prim_func
def blur(x: T.Buffer(("h", "w", 3), "int32"), y: T.Buffer(("h", "w", 3), "int32")):
    for i, j, c in T.grid(y.shape[0], y.shape[1], 3):
        y[i, j, c] = 0
        for k in range(-2, 3):
            at = j + k
            if at < 0:
                at = 0
            if at >= y.shape[1]:
                continue
            y[i, j, c] += x[i, at, c]

@T.prim_func
def delay(x: T.Buffer((64,), "int32"), y: T.Buffer((64,), "int32"), n: T.int64):
    for i in range(T.min(n, 64)):
        y[i] = x[T.max(i - 1, 0)]

@T.prim_func
def reshape(x: T.Buffer((4, 6, 10), "int32"), y: T.Buffer((15, 16), "int32")):
    for i, j in T.grid(15, 16):
        n = i * 16 + j
        y[i, j] = x[n // 60, n % 60 // 10, n % 10] + x[n // 10 // 6, n // 10 % 6, n % 10]

@T.prim_func(private=True)
def twice(a: T.int32, unused: T.int32) -> T.int32:
    return a * 2

@T.prim_func(private=True)
def factorial(n: T.int32) -> T.int32:
    if n < 2:
        return 1
    return n * factorial(n - 1)

@T.prim_func
def calling(x: T.Buffer((5,), "int32")):
    for i in range(5):
        x[i] = twice(factorial(x[i]), 1 // x[i])

@T.prim_func
def shared_total(x: T.Buffer((5,), "int32")) -> T.int32:
    total = 0
    for i in T.parallel(5):
        total += x[i]
    return total
"""
PROGRAM = tscript.parse(SCRIPT)
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def built():
    return tscript.build(PROGRAM, vector_bits=256)


def whole(*shape, dtype="float32"):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def test_what_is_explained():
    notes = "\n".join(note.text for note in explain(PROGRAM, vector_bits=256))
    for expected in (
        "wrote out 1 iteration(s) of the loop over `k`",
        "into two sets of accumulators",
        "cut the loop over `j` at",
        "inlined the call of `twice`",
        "in order, against its schedule: its iterations all assign `total`",
    ):
        assert expected in notes
    assert notes.count("into `B_panel`") == 1
    assert "factorial" not in notes


def test_a_schedule_whose_sums_start_inside_it(built):
    a, b, c = whole(46, 17), whole(17, 16), whole(46, 16)
    built["tiled"](a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def test_an_operand_that_changes_is_read_afresh(built):
    b, c = np.zeros((8, 16), "float32"), np.zeros((12, 8), "float32")
    built["changing"](b, c)
    assert c[:, 0].tolist() == [0, *range(11)]


@pytest.mark.parametrize("count", [0, 7, 100_003])
def test_interleaved_channels(built, count):
    x, y = whole(count, 3, dtype="int32"), np.zeros(count, "int32")
    built["grey"](x, y)
    np.testing.assert_array_equal(y, x @ [1, 2, 1])


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 37])
def test_borders_at_any_width(built, width):
    x, y = whole(3, width, 3, dtype="int32"), whole(3, width, 3, dtype="int32")
    built["blur"](x, y)
    padded = np.concatenate([x[:, :1], x[:, :1], x, np.zeros((3, 2, 3), "int32")], axis=1)
    np.testing.assert_array_equal(y, sum(padded[:, k : k + width] for k in range(5)))


@pytest.mark.parametrize(("count", "done"), [(-(2**63), 0), (0, 0), (1, 1), (20, 20), (2**63 - 1, 64)])
def test_borders_at_any_count(built, count, done):
    y = np.zeros(64, "int32")
    built["delay"](np.arange(1, 65, dtype="int32"), y, count)
    assert y.tolist() == [1, *range(1, 64)][:done] + [0] * (64 - done)


def test_a_reshape_is_a_copy(built):
    x, y = whole(4, 6, 10, dtype="int32"), whole(15, 16, dtype="int32")
    built["reshape"](x, y)
    np.testing.assert_array_equal(y, 2 * x.reshape(15, 16))
    assert "//" not in tscript.lower(PROGRAM["reshape"])["reshape"].script()


def test_an_inlined_call_evaluates_an_argument_that_it_does_not_use(built):
    x = np.arange(1, 6, dtype="int32")
    built["calling"](x)
    assert x.tolist() == [2, 4, 12, 48, 240]
    with pytest.raises(ZeroDivisionError):
        built["calling"](np.arange(5, dtype="int32"))


def test_nothing_is_packed_ahead_of_its_check():
    program = tscript.parse("""
@T.prim_func
def f(B: T.Buffer((8, 16), "float32"), C: T.Buffer((12, 8), "float32"), far: T.int32):
    for i, half in T.grid(12, 4):
        for k in range(8):
            for c in T.vectorized(8):
                C[i, c] += B[k, T.int64(far) * (half // 2) + c]
""")
    assert not any("panel" in note.text for note in explain(program))
    with pytest.raises(IndexError):
        tscript.build(program)["f"](whole(8, 16), whole(12, 8), 2**30)
