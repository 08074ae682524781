"""The float8 types, against their published limits and against float16, whose top byte is an e5m2."""

import math
from functools import cache

import numpy as np
import pytest

import tscript
from tscript.core.dtypes import dtype
from tscript.runtime.arrays import as_tensor

# The least positive value, the greatest finite one, and how many patterns are NaN and infinite.
PUBLISHED = {
    "float8_e3m4": (2**-6, 15.5, 30, 2),
    "float8_e4m3": (2**-9, 240, 14, 2),
    "float8_e4m3b11fnuz": (2**-13, 30, 1, 0),
    "float8_e4m3fn": (2**-9, 448, 2, 0),
    "float8_e4m3fnuz": (2**-10, 240, 1, 0),
    "float8_e5m2": (2**-16, 57344, 6, 2),
    "float8_e5m2fnuz": (2**-17, 57344, 1, 0),
    "float8_e8m0fnu": (2.0**-127, 2.0**127, 1, 0),
    "e4m3_float8": (2**-9, 448, 2, 0),
}
CONVERSIONS = """
@T.prim_func
def decode_{0}(x: T.Buffer((256,), "{0}"), y: T.Buffer((256,), "float64")):
    for i in range(256):
        y[i] = T.Cast("float64", x[i])

@T.prim_func
def encode_{0}(x: T.Buffer(("n",), "float64"), y: T.Buffer(("n",), "{0}")):
    for i in range(len(x)):
        y[i] = T.Cast("{0}", x[i])
"""
ARITHMETIC = """
@T.prim_func
def mixed(a: T.Buffer((12,), "float8_e4m3fn"), b: T.Buffer((12,), "float8_e4m3fn"), out: T.Buffer((3,), "float32")):
    two = T.decl_buffer((2,), "float8_e4m3fn", data=T.allocate_const([2.0, 0.3], "float8_e4m3fn", [2]))
    for i in T.vectorized(8):
        b[i] = a[i] * two[0] + T.float8_e4m3fn(1)
    b[T.Ramp(8, 1, 3)] = T.max(a[T.Ramp(0, 2, 3)], T.Cast("float8_e4m3fnx3", T.Ramp(0, 9, 3)))
    b[11] = T.max_value("float8_e4m3fn") + a[11]
    out[0], out[1], out[2] = 0, T.Cast("float32", two[1]), T.Cast("float32", T.reinterpret("uint8", a[1]))
    for i in range(12):
        out[0] += T.Cast("float32", a[i]) * 2
"""
in_both = pytest.mark.parametrize("engine", [tscript.interpret, tscript.build])


@cache
def functions(engine):
    return engine(tscript.parse("".join(map(CONVERSIONS.format, PUBLISHED)) + ARITHMETIC))


def typed(bits, name):
    return as_tensor(bits, False, "an array", holds=dtype(name))


def table(engine, name):
    functions(engine)[f"decode_{name}"](typed(np.arange(256, dtype="uint8"), name), values := np.zeros(256))
    return values


def encoded(engine, name, values):
    functions(engine)[f"encode_{name}"](np.array(values, float), typed(bits := np.zeros(len(values), "uint8"), name))
    return bits


@in_both
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_values(engine, name):
    values = table(engine, name)
    positive = values[np.isfinite(values) & (values > 0)]
    assert (positive[0], positive[-1], np.isnan(values).sum(), np.isinf(values).sum()) == PUBLISHED[name]
    assert (np.diff(positive) > 0).all()
    (numbers,) = np.nonzero(~np.isnan(values))
    assert encoded(engine, name, values[numbers]).tolist() == numbers.tolist()


@in_both
def test_e5m2_is_the_top_of_float16(engine):
    np.testing.assert_array_equal(table(engine, "float8_e5m2"), (np.arange(256, dtype="uint16") << 8).view("float16"))


@in_both
@pytest.mark.parametrize("name", PUBLISHED)
def test_rounding(engine, name):
    values, is_scale = table(engine, name), name == "float8_e8m0fnu"
    (codes,) = np.nonzero(np.isfinite(values) & ~np.signbit(values))
    lower, middle = codes[:-1], (values[codes[:-1]] + values[codes[1:]]) / 2
    assert encoded(engine, name, np.nextafter(middle, 0)).tolist() == lower.tolist()
    assert encoded(engine, name, np.nextafter(middle, np.inf)).tolist() == (lower + 1).tolist()
    assert encoded(engine, name, middle).tolist() == (lower + (1 if is_scale else lower % 2)).tolist()
    too_large = math.inf if PUBLISHED[name][3] else math.nan
    specials = values[encoded(engine, name, [2 * PUBLISHED[name][1], 1e300, -math.inf, math.nan, -1e-60])]
    np.testing.assert_array_equal(specials, [too_large, too_large, -too_large, math.nan, math.nan if is_scale else 0])


@in_both
def test_arithmetic_rounds_after_each_operator(engine):
    name = "float8_e4m3fn"
    given = [0, 1, 1.125, 8, 9, 20, -0.5, 224, 0, 0, 0, 32]
    a, b, out = encoded(engine, name, given), np.zeros(12, "uint8"), np.zeros(3, "float32")
    functions(engine)["mixed"](typed(a, name), typed(b, name), out)
    np.testing.assert_array_equal(table(engine, name)[b], [1, 3, 3.25, 16, 20, 40, 0, 448, 0, 9, 18, math.nan])
    assert out.tolist() == [2 * sum(given), 0.3125, 0x38]


@in_both
def test_another_float8_is_refused_by_name(engine):
    with pytest.raises(TypeError, match="must have dtype float8_e4m3fn, not float8_e5m2"):
        functions(engine)["decode_float8_e4m3fn"](typed(np.zeros(256, "uint8"), "float8_e5m2"), np.zeros(256))
