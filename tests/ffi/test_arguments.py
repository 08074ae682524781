"""What the packed entry takes, and what it refuses."""

import ctypes
import inspect

import numpy as np
import pytest

import tscript
from tscript.core.dtypes import SIGNED, UNSIGNED

SAME = "".join(
    f"@T.prim_func\ndef same_{t}(x: T.{t}) -> T.{t}:\n    return x\n"
    for t in (*SIGNED, *UNSIGNED, "bool", "float16", "bfloat16", "float32", "float64", "handle")
)
SCRIPT = """
@T.prim_func
def add(A: T.Buffer(("n",), "float32"), B: T.Buffer(("n",), "float32"), C: T.Buffer(("n",), "float32")):
    for i in T.parallel(A.shape[0]):
        C[i] = A[i] + B[i]

@T.prim_func
def transpose(A: T.Buffer((3, 3), "int32"), B: T.Buffer((3, 3), "int32")):
    for i, j in T.grid(3, 3):
        B[j, i] = A[i, j]

@T.prim_func
def corner(a: T.handle) -> T.int32:
    m, n, row, column = T.int32(), T.int32(), T.int64(), T.int64()
    A = T.match_buffer(a, (m, n), "int32", strides=(row, column))
    return A[m - 1, n - 1]

@T.prim_func
def pairs(n: T.int32, a: T.handle) -> T.int32:
    A = T.match_buffer(a, (n * 2,), "int8")
    return n

@T.prim_func
def first(p: T.handle("float32")) -> T.float32:
    P = T.decl_buffer((1,), "float32", data=p)
    return P[0]

@T.prim_func
def same_pointer(p: T.handle("void")) -> T.handle("void"):
    return p

@T.prim_func
def either(x: T.int32 | T.string) -> T.float32 | T.string:
    if isinstance(x, int):
        return T.Cast("float32", x)
    return "te" + x + "t"

@T.prim_func
def double(A: T.Buffer((2,), "bfloat16")):
    for i in range(2):
        A[i] = A[i] + A[i]
"""


@pytest.fixture(scope="module")
def module():
    return tscript.build(tscript.parse(SAME + SCRIPT))


def floats(count=4):
    return np.arange(count, dtype="float32")


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED], ids=str)
def test_integers_pass_over_their_whole_range_and_no_further(module, dtype):
    same, (least, greatest) = module[f"same_{dtype}"], dtype.limits
    assert [same(least), same(greatest), same(True), same(np.int16(5))] == [least, greatest, 1, 5]
    for outside in (least - 1, greatest + 1, 2**64, -(2**64), 2**200):
        with pytest.raises(OverflowError, match=f"argument `x` does not fit {dtype}"):
            same(outside)


@pytest.mark.parametrize(("value", "words"), [(1.0, "a float"), ("1", "a string"), (None, "None"), ([1], "an object")])
def test_an_int_is_nothing_else(module, value, words):
    with pytest.raises(TypeError, match=rf"same_int32\(\): argument `x` must be int32, not {words}"):
        module["same_int32"](value)


def test_bools(module):
    assert [repr(module["same_bool"](value)) for value in (True, 0, 1, np.False_)] == ["True", "False", "True", "False"]
    with pytest.raises(TypeError):
        module["same_bool"](2)


def test_floats_are_rounded_to_their_type(module):
    for name in ("float16", "float32", "float64"):
        assert module[f"same_{name}"](0.1) == float(np.dtype(name).type(0.1))
    assert module["same_bfloat16"](257) == 256
    assert module["same_float64"](-(2**100)) == -(2.0**100)
    with pytest.raises(OverflowError):
        module["same_float64"](10**400)


def test_a_handle_comes_back_whole(module):
    same, thing = module["same_handle"], object()
    for value in (None, True, 7, 2**70, 1.5, "short", "a longer string", b"bytes"):
        assert same(value) == value
    assert same(thing) is thing and type(same("a longer string")) is str
    assert list(same([1, "two"])) == [1, "two"] and dict(same({"a": 1})) == {"a": 1}
    assert same(lambda x: x + 1)(1) == 2


def test_pointers(module):
    array = floats() + 3
    assert module["first"](array) == module["first"](ctypes.c_void_p(array.ctypes.data)) == 3
    assert module["same_pointer"](ctypes.c_void_p(64)).value == 64 and module["same_pointer"](None) is None
    for wrong in (5, np.zeros(1, "int32"), "text"):
        with pytest.raises(TypeError):
            module["first"](wrong)


def test_variants(module):
    assert [module["either"](value) for value in (3, True, "x")] == [3.0, 1.0, "text"]
    with pytest.raises(TypeError, match=r"int32 \| string, not a float"):
        module["either"](1.5)


def test_arguments_go_by_position_or_by_name(module):
    out = floats()
    module["add"](floats(), C=out, B=floats())
    assert out.tolist() == [0, 2, 4, 6]
    assert list(inspect.signature(module["add"]).parameters) == ["A", "B", "C"]
    with pytest.raises(TypeError):
        module["add"](out)
    with pytest.raises(TypeError, match="takes 3 arguments, not 1"):
        module["add"].packed(out)


@pytest.mark.parametrize(
    ("second", "kind", "message"),
    [
        (1.0, TypeError, "must be an array, not a float"),
        (None, TypeError, "must be an array, not None"),
        (np.zeros(4), TypeError, "must have dtype float32, not float64"),
        (np.zeros(4, bool), TypeError, "must have dtype float32, not bool"),
        (np.zeros(4, object), TypeError, "cannot be passed"),
        (np.zeros((4, 1), "float32"), ValueError, "must have rank 1, not 2"),
        (floats(5), ValueError, r"must have the shape \(4,\), not \(5,\)"),
        (floats(8)[::2], ValueError, "must be contiguous"),
        (np.zeros(17, "uint8")[1:].view("float32"), ValueError, "must be aligned"),
    ],
)
def test_a_wrong_array_is_named(module, second, kind, message):
    with pytest.raises(kind, match=rf"add\(\): argument `B` {message}"):
        module["add"](floats(), second, floats())


def test_offset_empty_and_read_only_arrays(module):
    frozen, out = floats(5)[1:], floats()
    frozen.flags.writeable = False
    module["add"](frozen, frozen, out)
    assert out.tolist() == [2, 4, 6, 8]
    module["add"](floats(0), floats(0), floats(0))
    with pytest.raises(ValueError, match="`C` is read-only"):
        module["add"](out, out, frozen)


def test_declared_strides_take_any_view(module):
    grid = np.arange(24, dtype="int32").reshape(4, 6)
    for view in (grid, grid.T, grid[::2, 1::3], grid[::-1, ::-2], np.broadcast_to(grid[0], (3, 6))):
        assert module["corner"](view) == view[-1, -1]
    with pytest.raises(ValueError, match="`m` holds 0 to 2147418112"):
        module["corner"](np.broadcast_to(grid[0], (2**31, 6)))


def test_a_shape_may_be_computed_from_a_parameter(module):
    assert module["pairs"](2, np.zeros(4, "int8")) == 2
    with pytest.raises(ValueError, match=r"shape \(6,\), not \(4,\)"):
        module["pairs"](3, np.zeros(4, "int8"))


def test_overlap_gives_the_result_in_order(module):
    values, square = floats(5), np.arange(9, dtype="int32").reshape(3, 3)
    module["add"](values, values, values)
    assert values.tolist() == [0, 2, 4, 6, 8]
    module["add"](values[:4], floats(), values[1:])
    assert values.tolist() == [0, 0, 1, 3, 6]
    module["transpose"](square, square)
    assert square.tolist() == [[0, 1, 2], [1, 4, 5], [2, 5, 8]]


class BFloat16Array:
    """As NumPy's arrays of the ml_dtypes package behave."""

    dtype = "bfloat16"

    def __init__(self, bits):
        self.view = bits.view

    def __dlpack__(self, **options):
        raise BufferError("DLPack only supports signed/unsigned integers, float and complex dtypes")


def test_bfloat16_arrays_pass_with_no_copy(module):
    bits = np.array([0x3F80, 0xC040], "uint16")
    module["double"](BFloat16Array(bits))
    assert bits.tolist() == [0x4000, 0xC0C0]


def test_signatures(module):
    assert str(module["corner"].signature) == "(A: Tensor((m, n), int32, strides=(row, column))) -> int32"
    assert str(module["same_pointer"].signature) == "(p: Pointer(void)) -> Pointer(void)"
    assert str(module["same_handle"].signature) == "(x: Object) -> Object"
    assert [param.written for param in module["add"].signature.params] == [False, False, True]
    assert module["corner"].signature.pure and not module["add"].signature.pure
    assert module["add"].signature == tscript.parse(SCRIPT)["add"].signature


def test_the_packed_entries_read_back():
    lowered = tscript.lower(tscript.parse(SAME + SCRIPT))
    tscript.assert_structural_equal(lowered, tscript.parse(lowered.script()))
