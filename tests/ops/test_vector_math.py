"""The vector forms of the math functions, against a higher precision."""

import itertools
import math
import platform
import shutil
from functools import cache

import numpy as np
import pytest

import tscript
from tscript import ops
from tscript.core.dtypes import FLOAT32
from tscript.driver import export
from tscript.nodes.folding import compute

FUNCTIONS = [op.name for op in dict.fromkeys(ops.OPS.values()) if op.ulps]
WIDER = {"float16": np.float64, "float32": np.float64, "float64": np.longdouble}
COMPILERS = {"cc": 16, "clang": 4, "cc -march=x86-64": 4}  # with their lanes; the last has no fused multiply-add
SAMPLES = 1 << 13


def script(dtype, lanes, bodies):
    """A function of `x` and `y` for each named expression."""
    buffers = ", ".join(f'{name}: T.Buffer(("n",), "{dtype}")' for name in ("X", "Y", "out"))
    at = f"T.Ramp(i * {lanes}, 1, {lanes})"
    loop = f"for i in range(X.shape[0] // {lanes}):\n        x = X[{at}]\n        y = Y[{at}]\n        out[{at}]"
    return "".join(f"@T.prim_func\ndef {name}({buffers}):\n    {loop} = {body}\n" for name, body in bodies.items())


def calls(names):
    return {name: f"T.{name}({', '.join('xy'[: len(ops.OPS[name].signature.params)])})" for name in names}


def build_with(compiler, text, **options):
    if not shutil.which(compiler.split()[0]) or ("x86" in compiler and platform.machine() != "x86_64"):
        pytest.skip(f"{compiler} does not run here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CC", f"{compiler} -Wall -Wextra -Werror")
        return tscript.build(tscript.parse(text), checked=False, **options)


@cache
def library(compiler, dtype, lanes):
    return build_with(compiler, script(dtype, lanes, calls(FUNCTIONS)))


def run(function, x, y):
    """The inputs are repeated to fill whole vectors."""
    size = len(x) + -len(x) % 48
    out = np.zeros(size, x.dtype)
    function(np.resize(x, size), np.resize(y, size), out)
    return out[: len(x)]


def precise_erf(x):
    """By the series 2 / sqrt(pi) e^(-x^2) sum(2^n x^(2n + 1) / (2n + 1)!!), whose terms have one sign."""
    x = np.clip(x, -7, 7)
    total = np.ones_like(x)
    for n in range(160, 0, -1):
        total = 1 + total * (2 * x * x) / (2 * n + 1)
    return total * np.exp(-x * x) / np.sqrt(np.arctan(x.dtype.type(1))) * x


def true_value(name, x, y):
    computed = np.finfo(np.promote_types(x.dtype, np.float32))
    x, y = x.astype(WIDER[x.dtype.name]), y.astype(WIDER[x.dtype.name])
    if name == "sigmoid":  # by its definition it is 0 once exp overflows
        return np.where(np.exp(-x) > computed.max, 0, 1 / (1 + np.exp(-x)))
    return np.power(x, y) if name == "pow" else precise_erf(x) if name == "erf" else getattr(np, name)(x)


def ulp_errors(found, true):
    """Infinite where a NaN, an infinity or a sign is wrong."""
    info, rounded = np.finfo(found.dtype), true.astype(found.dtype)
    exponent = np.frexp(np.maximum(np.abs(true), info.tiny))[1] - 1 - info.nmant
    errors = np.ldexp(np.abs(found - true), -exponent)
    errors = np.where(np.isfinite(rounded) & (true != 0), errors, np.where(found == rounded, 0, np.inf))
    errors = np.where(np.isnan(found) | (np.signbit(found) != np.signbit(true)), np.inf, errors)
    return np.where(np.isnan(true) & np.isnan(found), 0, errors)


def edge_values(dtype):
    info = np.finfo(dtype)
    sizes = [0.5, 1, 2, 3, 4, 6, 10, 20, 2**18, 2**21, math.sqrt(2), math.sqrt(0.5), info.tiny, info.max]
    sizes += [info.smallest_subnormal, np.log(info.max), np.log(info.tiny), np.log(info.smallest_subnormal)]
    sizes = np.array(sizes + [2.0 ** (info.nmant + more) for more in (-1, 0, 1)]).astype(dtype)
    sizes = np.concatenate([sizes, np.nextafter(sizes, 0), np.nextafter(sizes, np.inf), [np.nan]], dtype=dtype)
    return np.concatenate([sizes, -sizes])


def samples(name, dtype, count=SAMPLES, seed=0):
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    anything = np.frombuffer(random.bytes(count * info.bits // 8), dtype)
    reach = -1.01 * float(np.log(info.smallest_subnormal))
    near_one = 1 + random.uniform(-1, 1, count) * 2 ** random.uniform(-info.nmant, 0, count)
    if name != "pow":
        quarter_turns = np.round(2 ** random.uniform(0, 22, count)) * (np.pi / 2)
        spans = [random.uniform(-span, span, count) for span in (1, 7, reach)]
        x = np.concatenate([edge_values(dtype), anything, near_one, quarter_turns, *spans], dtype=dtype)
        return x, x
    bases = np.concatenate([np.abs(anything), near_one, random.uniform(0.5, 2, count)], dtype=dtype)
    pairs = [
        np.array(list(itertools.product(edge_values(dtype), repeat=2))).T,
        (bases, random.uniform(-reach, reach, len(bases)) / np.log(bases)),
        (random.uniform(-9, 9, count), random.integers(-40, 40, count) / 2),
        (anything, anything[::-1]),
    ]
    return [np.concatenate(side, dtype=dtype) for side in zip(*pairs, strict=True)]


@cache
def case(name, dtype):
    x, y = samples(name, dtype)
    return x, y, true_value(name, x, y)


def assert_within(ulps, name, dtype, module):
    with np.errstate(all="ignore"):
        x, y, true = case(name, dtype)
        found = run(module[name], x, y)
        errors = ulp_errors(found, true)
    worst = errors.argmax()
    assert errors[worst] <= ulps, f"{name}({x[worst]!r}, {y[worst]!r}) is {true[worst]}, not {found[worst]!r}"


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_within_the_allowed_error(compiler, dtype, name):
    if np.finfo(WIDER[dtype]).nmant < np.finfo(dtype).nmant + 10:
        pytest.skip("long double is no wider than double here")
    assert_within(ops.OPS[name].ulps, name, dtype, library(compiler, dtype, COMPILERS[compiler]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_limits_are_reached_exactly_and_never_passed(dtype):
    module = library("cc", dtype, COMPILERS["cc"])
    ends, many = np.array([-np.inf, 0, np.inf], dtype), np.linspace(-40, 40, 100_000, dtype=dtype)
    limits = {"exp": [0, 1, np.inf], "tanh": [-1, 0, 1], "erf": [-1, 0, 1], "sigmoid": [0, 0.5, 1]}
    assert {name: run(module[name], ends, ends).tolist() for name in limits} == limits
    assert run(module["pow"], ends, np.zeros_like(ends)).tolist() == [1, 1, 1]
    assert run(module["pow"], np.ones_like(ends), ends).tolist() == [1, 1, 1]
    for name in ("tanh", "erf", "sigmoid", "sin", "cos"):
        assert np.abs(run(module[name], many, many)).max() <= 1


@pytest.mark.parametrize(("dtype", "lanes", "ulps"), [("float32", 2, 4), ("float64", 3, 4), ("float16", 8, 0.501)])
def test_short_padded_and_narrow_vectors(dtype, lanes, ulps):
    """float16 is computed as float32, so only its last rounding shows."""
    module = build_with("cc", script(dtype, lanes, calls(["sin", "pow"])))
    for name in ("sin", "pow"):
        assert_within(ulps, name, dtype, module)


def test_exact_builds_match_the_table():
    module = build_with("cc", script("float32", 8, calls(FUNCTIONS)), exact=True)
    x, y = np.random.default_rng(0).uniform(0, 3, (2, 192)).astype("float32")
    for op in map(ops.OPS.get, FUNCTIONS):
        operands = np.array([x, y][: len(op.signature.params)]).T.tolist()
        assert run(module[op.name], x, y).tolist() == [compute(op, FLOAT32, FLOAT32, each) for each in operands]


def test_only_what_is_used_goes_into_the_c(tmp_path):
    export(tscript.parse(script("float32", 4, calls(["tanh"]))), tmp_path / "one.c")
    source = (tmp_path / "one.c").read_text()
    assert [name for name in FUNCTIONS if f"ts_{name}_f32x4(" in source] == ["tanh"]


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_powers_with_a_constant_exponent(dtype):
    exponents = [half / 2 for half in range(-6, 13)] + [-16, -7, 12, 16]
    bodies = {f"power_{n}": f"T.pow(x, T.Broadcast(T.{dtype}({e}), 4))" for n, e in enumerate(exponents)}
    bodies |= {f"scalar_{n}": f"T.Broadcast(X[i * 4] ** {e}, 4)" for n, e in enumerate(exponents)}
    module = build_with("cc", script(dtype, 4, bodies))
    with np.errstate(all="ignore"):
        x = np.concatenate([samples("exp", dtype, 512)[0], np.array([np.inf, -np.inf, 0.0, -0.0], dtype)]).repeat(4)
        for n, exponent in enumerate(exponents):
            true = true_value("pow", x, np.full_like(x, exponent))
            for name in f"power_{n}", f"scalar_{n}":
                assert ulp_errors(run(module[name], x, x), true).max() <= 4, (name, exponent)
