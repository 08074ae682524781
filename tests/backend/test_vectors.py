"""Vector accesses of consecutive elements, under checks and under masks."""

import platform

import numpy as np
import pytest

import tscript

CHECKED = """
@T.prim_func
def window(A: T.Buffer(("m", "n"), "float32"), row: T.int32, at: T.int32, out: T.Buffer((8,), "float32")):
    out[T.Ramp(0, 1, 4)] = A[row, T.Ramp(at, 1, 4)]
    A[row, T.Ramp(at, 1, 4) + T.Broadcast(1, 4)] = out[T.Ramp(4, 1, 4)]
"""
MASKED = """
@T.prim_func
def copy_{dtype}_{lanes}(A: T.Buffer(("n",), "{dtype}"), on: T.Buffer((16,), "bool"), B: T.Buffer((2, 16), "{dtype}")):
    mask = on[T.Ramp(0, 1, {lanes})]
    value = A.vload([T.Ramp(-1, 1, {lanes})], predicate=mask)
    B[0, T.Ramp(0, 1, {lanes})] = value
    B.vstore([1, T.Ramp(0, 1, {lanes})], value, predicate=mask)
"""
SHAPES = [("float32", 4), ("float32", 16), ("float64", 4), ("int64", 8), ("float16", 8), ("bool", 16)]


def c_of(text, folder, **options):
    tscript.export(tscript.parse(text), folder / "k.c", **options)
    return (folder / "k.c").read_text().partition("ts_manifest")[0]


def test_a_checked_ramp_is_one_access_checked_at_its_ends(tmp_path):
    assert "lane++" not in c_of(CHECKED, tmp_path)
    window = tscript.build(tscript.parse(CHECKED))["window"]
    grid, out = np.arange(20, dtype="float32").reshape(2, 10), np.zeros(8, "float32")
    window(grid, 1, 5, out)
    assert out[:4].tolist() == [15, 16, 17, 18] and grid[1, 5:].tolist() == [15, 0, 0, 0, 0]
    for at, reported in [(-1, -1), (6, 10), (9, 10), (12, 12), (2**31 - 1, 2**31 - 1)]:
        with pytest.raises(IndexError, match=f"axis 1 of A: index {reported} is out of range for size 10"):
            window(grid, 0, at, out)


@pytest.mark.parametrize("checked", [True, False])
def test_masked_accesses_touch_only_their_lanes(tmp_path, checked):
    text = "".join(MASKED.format(dtype=dtype, lanes=lanes) for dtype, lanes in SHAPES)
    assert "ts_load_masked_32x4(" in c_of(text, tmp_path, checked=checked)
    cpu = "x86-64" if checked and platform.machine() == "x86_64" else "native"  # with and without masked instructions
    module, random = tscript.build(tscript.parse(text), checked=checked, cpu=cpu), np.random.default_rng(0)
    for dtype, lanes in SHAPES:
        for density in (0, 0.5, 1):
            on = (random.random(16) < density) & (np.arange(16) > 0) & (np.arange(16) < lanes)
            values, out = np.arange(16).astype(dtype), np.ones((2, 16), dtype)
            module[f"copy_{dtype}_{lanes}"](values[1:], on, out)
            assert out[0, :lanes].tolist() == np.where(on, values, 0)[:lanes].tolist()
            assert out[1].tolist() == np.where(on, values, 1).tolist()
    if checked:
        with pytest.raises(IndexError, match="index -1"):
            module["copy_float32_4"](np.zeros(4, "float32"), np.ones(16, bool), np.zeros((2, 16), "float32"))
