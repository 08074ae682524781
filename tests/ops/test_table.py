"""Every operator on every dtype that it takes, as scalars and as vectors, against the table's meaning and NumPy."""

import itertools
import math
from functools import cache

import numpy as np
import pytest

import tscript
from tscript import ops
from tscript.core.dtypes import BFLOAT16, BOOL, INT32, SCALARS
from tscript.nodes.folding import compute
from tscript.ops.scalars import LARGEST, convert, from_bytes, round_to, to_bytes

TABLE = [op for op in dict.fromkeys(ops.OPS.values()) if op.c and op.signature.rule is ops.Rule.UNIFORM]


def lanes_of(dtype):
    """Compiling is slow, so only some types get the vectors that C must pad."""
    return (1, 3, 8) if dtype is BOOL else (1, 3) if dtype.name in ("uint16", "int16", "bfloat16") else (1, 4)


def edge_values(dtype):
    if dtype.kind == "float":
        tiny = from_bytes((1).to_bytes(dtype.bytes, "little"), dtype)
        values = [0.0, -0.0, 1, -1, 0.1, 0.5, 2.5, -3.5, 255.9, -129, 2.0**31, 2.0**63, 1 + 2**-11 + 2**-40, tiny]
        return [round_to(float(value), dtype) for value in (*values, LARGEST[dtype], math.inf, -math.inf, math.nan)]
    least, greatest = dtype.limits
    values = {0, 1, 2, 3, 7, -1, -7, dtype.bits - 1, dtype.bits, 2049, 2**24 + 1, 2**53 + 2**29 + 1}
    return sorted(value for value in values | {least, least + 1, greatest - 1, greatest} if least <= value <= greatest)


def as_array(values, dtype):
    """The bytes of a buffer. Scripts view them, since NumPy has no bfloat16."""
    raw = np.frombuffer(b"".join(to_bytes(value, dtype) for value in values), f"uint{dtype.bits}")
    return raw.copy()


def as_values(array, dtype):
    return [from_bytes(item.tobytes(), dtype) for item in array]


def operators_on(dtype):
    return [op for op in TABLE if dtype.kind in op.signature.kinds[0]]


def result_of(op, dtype):
    return dtype if op.signature.result == 0 else op.signature.result


@cache
def operands(dtype):
    """Every pair of edge values, a third operand, and the second again with no integer zero."""
    pairs = list(itertools.product(edge_values(dtype), repeat=2))
    pairs += (pairs * 24)[: -len(pairs) % 24]
    a, b = zip(*pairs, strict=True)
    return {"a": a, "b": b, "c": b[5:] + b[:5], "d": b if dtype.kind == "float" else [value or 1 for value in b]}


def operand_names(op):
    return "ad" if op.divides else "abc"[: len(op.signature.params)]


@cache
def results(dtype):
    """What the built code gives, by lanes and then by operator or by the dtype of a cast."""
    given = operands(dtype)
    count = len(given["a"])
    jobs = {op: result_of(op, dtype) for op in operators_on(dtype)} | {target: target for target in SCALARS}
    lines = []
    for lanes in lanes_of(dtype):
        suffix = f"x{lanes}" * (lanes > 1)
        at = f"T.Ramp(i * {lanes}, 1, {lanes})" if lanes > 1 else "i"
        lines.append(f"for i in range({count // lanes}):")
        lines += [f"    {name}{lanes} = {name}_view[{at}]" for name in given]
        for number, (job, result) in enumerate(jobs.items()):
            if job in SCALARS:
                value = f'T.Cast("{job}{suffix}", a{lanes})'
            else:
                value = f"T.{job.name}({', '.join(f'{name}{lanes}' for name in operand_names(job))})"
            row = (lanes_of(dtype).index(lanes) * len(jobs) + number) * 8 // result.bytes
            lines.append(f"    out_{result}[{row}, {at}] = {value}")
    rows = len(lanes_of(dtype)) * len(jobs)
    views = [f'{name}_view = T.decl_buffer(({count},), "{dtype}", data={name}.data)' for name in given]
    views += [f'out_{t} = T.decl_buffer(({rows * 8 // t.bytes}, {count}), "{t}", data=out.data)' for t in SCALARS]
    params = [f'{name}: T.Buffer(({count},), "uint{dtype.bits}")' for name in given]
    head = f'@T.prim_func\ndef run({", ".join(params)}, out: T.Buffer(({rows}, {count}), "uint64")):'
    out = np.zeros((rows, count), "uint64")
    script = tscript.parse("\n    ".join([head, *views, *lines]))
    function = tscript.build(script, exact=True, checked=False, optimize=False)["run"]  # scalars stay scalars
    function(*(as_array(values, dtype) for values in given.values()), out)
    row = iter(out)
    return {
        lanes: {job: as_values(next(row).view(f"uint{t.bits}")[:count], t) for job, t in jobs.items()}
        for lanes in lanes_of(dtype)
    }


def differences(found, expected, *inputs):
    return [(args, x, y) for x, y, *args in zip(found, expected, *inputs, strict=True) if repr(x) != repr(y)][:3]


@pytest.mark.parametrize("dtype", SCALARS, ids=str)
def test_operators_mean_what_the_table_says(dtype):
    faults = {}
    for op in operators_on(dtype):
        inputs = [operands(dtype)[name] for name in operand_names(op)]
        expected = [compute(op, dtype, result_of(op, dtype), list(values)) for values in zip(*inputs, strict=True)]
        faults |= {(op, n): d for n in lanes_of(dtype) if (d := differences(results(dtype)[n][op], expected, *inputs))}
    assert not faults


@pytest.mark.parametrize("source", SCALARS, ids=str)
def test_casts_mean_what_the_table_says(source):
    values = operands(source)["a"]
    faults = {
        (target, lanes): found
        for target, lanes in itertools.product(SCALARS, lanes_of(source))
        if (found := differences(results(source)[lanes][target], [convert(v, target) for v in values], values))
    }
    assert not faults


NUMPY_NAMES = {
    "floordiv": "floor_divide", "floormod": "mod", "truncmod": "fmod", "min": "minimum", "max": "maximum",
    "bitwise_not": "invert", "shift_left": "left_shift", "shift_right": "right_shift", "round": "rint",
    "nearbyint": "rint",
}  # fmt: skip
EXACT_IN_NUMPY = {*NUMPY_NAMES, "add", "subtract", "multiply", "abs", "less", "less_equal", "greater", "greater_equal"}
EXACT_IN_NUMPY |= {"equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "isnan", "isinf", "isfinite"}
EXACT_IN_NUMPY |= {"floor", "ceil", "trunc", "fabs", "copysign", "nextafter", "fmod"}


@pytest.mark.parametrize("dtype", [t for t in SCALARS if t not in (BOOL, BFLOAT16)], ids=str)
def test_operators_agree_with_numpy(dtype):
    for op in operators_on(dtype):
        reference = getattr(np, NUMPY_NAMES.get(op.name, op.name), None)
        is_exact = op.name in EXACT_IN_NUMPY
        if reference is None or op is ops.LDEXP or not (is_exact or dtype.kind == "float"):
            continue
        with np.errstate(all="ignore"):
            expected = reference(*(np.array(operands(dtype)[name], dtype.name) for name in operand_names(op)))
        found = np.array(results(dtype)[1][op], expected.dtype)
        if is_exact:
            np.testing.assert_array_equal(found, expected, err_msg=op.name)
        else:
            np.testing.assert_allclose(found, expected, rtol=8 * np.finfo(dtype.name).eps, atol=1e-7, err_msg=op.name)


def test_every_float16_survives_and_every_rounding_to_it_agrees_with_numpy():
    function = tscript.build(
        tscript.parse("""
@T.prim_func
def both(half: T.Buffer(("n",), "float16"), wide: T.Buffer(("n",), "float64"), back: T.Buffer(("n",), "float16")):
    for i in range(half.shape[0]):
        back[i] = T.Cast("float16", wide[i])
        wide[i] = T.Cast("float64", half[i])
""")
    )["both"]
    half = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        halfway = (half.astype("float64") + np.roll(half, 1).astype("float64")) / 2
        for values in (halfway, np.nextafter(halfway, np.inf), np.nextafter(halfway, -np.inf)):
            wide, back = values.copy(), np.zeros_like(half)
            function(half, wide, back)
            np.testing.assert_array_equal(back, values.astype("float16"))
            np.testing.assert_array_equal(wide, half.astype("float64"))


def test_fixed_point_products():
    text = "@T.prim_func\ndef f(x: T.int32, y: T.int32, s: T.int32):\n    T.ret(T.q_multiply_shift(x, y, 31, s))"
    function = tscript.build(tscript.parse(text))["f"]
    assert [function(1000, 2**30, shift) for shift in (0, 1, -2)] == [500, 1000, 125]
    for x, y, shift in itertools.product(edge_values(INT32), repeat=3):
        assert function(x, y, shift) == compute(ops.Q_MULTIPLY_SHIFT, INT32, INT32, [x, y, 31, shift])
