"""The exact vector operators whose C depends on the CPU, the lane count or a constant, against NumPy."""

import shutil

import numpy as np
import pytest

import tscript

DIVISIONS = {
    "floordiv": np.floor_divide,
    "floormod": np.mod,
    "truncdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "truncmod": np.fmod,
}


def rows_of(values, target, lanes, bodies, **options):
    """Each expression of the vector `x`, over all the values."""
    at = f"T.Ramp(i * {lanes}, 1, {lanes})"
    buffers = f'X: T.Buffer({values.shape}, "{values.dtype}"), out: T.Buffer({len(bodies), len(values)}, "{target}")'
    lines = [f"x = X[{at}]", *(f"out[{row}, {at}] = {body}" for row, body in enumerate(bodies))]
    head = f"@T.prim_func\ndef f({buffers}):\n    for i in range({len(values) // lanes}):"
    out = np.zeros((len(bodies), len(values)), target)
    tscript.build(tscript.parse("\n        ".join([head, *lines])), **options)["f"](values, out)
    return out


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64"])
def test_division_by_a_constant(dtype):
    info = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(info.min, info.max, 512, dtype, endpoint=True)
    values[:4] = info.min, info.max, 0, 1
    jobs = [(name, by) for name in DIVISIONS for by in (7, 8, -1, -3, info.min, info.max) if by and by >= info.min]
    found = rows_of(values, dtype, 8, [f"T.{name}(x, T.Broadcast(T.{dtype}({by}), 8))" for name, by in jobs])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(found, [DIVISIONS[name](values, info.dtype.type(by)) for name, by in jobs])


@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
def test_products_of_widened_lanes(lanes):
    values = np.random.default_rng(0).integers(-(2**31), 2**31, 512, "int32")
    values[:2] = -(2**31), 2**31 - 1
    wide, unsigned = values.astype("int64"), values.astype("uint32").astype("int64")
    x, u = f'T.Cast("int64x{lanes}", x)', f'T.Cast("int64x{lanes}", T.Cast("uint32x{lanes}", x))'
    products = {f"{x} * {x}": wide * wide, f"{x} * {u}": wide * unsigned}
    products |= {f"{x} * T.Broadcast(T.int64({by}), {lanes})": wide * by for by in (-(2**31), 2**31)}
    np.testing.assert_array_equal(rows_of(values, "int64", lanes, list(products)), list(products.values()))


# As clang 22 lacks the first two, and a later compiler may lack the rest. gcc's `__has_builtin` expands macros.
HALF_BUILTINS = ["ph2ps", "ph2ps256", "ph2ps512_mask", "ps2ph", "ps2ph256", "ps2ph512_mask"]
LACKING = " ".join(["gcc", *(f"-D__builtin_ia32_vcvt{name}=removed" for name in HALF_BUILTINS)])


@pytest.mark.parametrize("lanes", [2, 4, 8, 16])
@pytest.mark.parametrize("compiler", ["", LACKING], ids=["cc", "no builtins"])
def test_float16_conversions(lanes, compiler):
    if compiler and not shutil.which("gcc"):
        pytest.skip("needs gcc")
    halves = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        exact = halves.astype("float32")
        halfway = (exact + np.roll(exact, 1)) / 2
        singles = np.concatenate([halfway, np.nextafter(halfway, np.inf), np.nextafter(halfway, 0), exact * 1.0003])
        for values, target in ((halves, "float32"), (singles, "float16")):
            (found,) = rows_of(values, target, lanes, [f'T.Cast("{target}x{lanes}", x)'], compiler=compiler)
            np.testing.assert_array_equal(found, values.astype(target))


@pytest.mark.parametrize("lanes", [3, 8])
def test_shuffles(lanes):
    values = np.arange(lanes, dtype="float32")
    sources = {"x": values, "x + 100": values + 100, "x + 200": values + 200, "T.Shuffle([x], [2, 1])": [2, 1]}
    x, y, z, short = sources
    bodies, expected = [], []
    for seed, names in enumerate([[x], [x, y], [y, x, y], [x, y, z], [short, short], [short, y]] * 2):
        pool = np.concatenate([sources[name] for name in names])
        picks = np.random.default_rng(seed).integers(len(pool), size=lanes).tolist()
        bodies.append(f"T.Shuffle([{', '.join(names)}], {picks})")
        expected.append(pool[picks])
        masks = ", ".join(f'T.Cast("float64x{len(sources[name])}", {name}) > 1' for name in names)
        bodies.append(f'T.Cast("float32x{lanes}", T.Shuffle([{masks}], {picks}))')
        expected.append(pool[picks] > 1)
    np.testing.assert_array_equal(rows_of(values, "float32", lanes, bodies), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_rounding(dtype):
    info = np.finfo(dtype)
    edges = np.array([0, info.smallest_subnormal, 0.5, 1, 1.5, 2.5, 2.0**info.nmant, 2.0 ** (info.nmant - 1)], dtype)
    near = [np.nextafter(edges, info.dtype.type(towards)) for towards in (0, np.inf)]
    sizes = np.concatenate([edges, *near, np.array([info.max, np.inf, 3.25, 3.75], dtype)])
    values = np.concatenate([sizes, -sizes])
    roundings = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint, "nearbyint": np.rint}
    found = rows_of(values, dtype, 8, [f"T.{name}(x)" for name in roundings])
    assert found.tobytes() == np.array([rounding(values) for rounding in roundings.values()]).tobytes()
