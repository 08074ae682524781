"""Matched views, against NumPy's slices."""

import numpy as np
import pytest
from run.engines import in_every_engine, loaded

import tscript

REGIONS = {
    "column": ("0:3, 1, 2", (3,)),
    "plane": ("1:3, at, 0:5", (2, 5)),
    "last_dropped": ("0:1, 1:4, at", (1, 3)),
    "row": ("at, 2, 1:4", (3,)),
    "unit_slice_dropped": ("1:2, 0:4, 1:3", (4, 2)),
    "unit_axis_kept": ("1, 0:4, at", (4, 1)),
}
SLICES = "".join(
    f"""
@T.prim_func
def {name}(x: T.Buffer((3, 4, 5), "int32"), values: T.Buffer({shape}, "int32"), at: T.int32):
    view = T.match_buffer(x[{region}], {shape}, "int32")
    for {(counters := ", ".join("ij"[: len(shape)]))} in T.grid{shape}:
        view[{counters}] += values[{counters}]
"""
    for name, (region, shape) in REGIONS.items()
)
SLICES += """
@T.prim_func(private=True)
def count(x: T.handle):
    X = T.match_buffer(x, (T.int64(),), "int32", strides=(T.int64(),))
    for i in range(X.shape[0]):
        X[i] = i + 1

@T.prim_func
def column_of_a_plane(x: T.Buffer((3, 4, 5), "int32"), start: T.int32, stop: T.int32):
    plane = T.match_buffer(x[0:3, 2, 1:5], (3, 4), "int32")
    column = T.match_buffer(plane[start:stop, 3], (stop - start,), "int32")
    count(column)

@T.prim_func
def sized(x: T.Buffer((8, 8), "int32"), rows: T.int32, columns: T.int32):
    view = T.match_buffer(x[0:rows, 0:columns], (4,), "int32")
    view[3] = 1

@T.prim_func
def resized(x: T.Buffer((8,), "int32"), i: T.int32):
    x[0] = 3
    view = T.match_buffer(x[0 : x[0]], (x[0],), "int32")
    x[0] = 0
    view[i] = 1
"""


@in_every_engine
@pytest.mark.parametrize("name", REGIONS)
def test_a_view_has_the_elements_of_the_slice(engine, name):
    region, shape = REGIONS[name]
    found, expected = np.zeros((2, 3, 4, 5), "int32")
    values = np.arange(1, 1 + np.prod(shape), dtype="int32")
    part = eval(f"x[{region}]", {"x": expected, "at": 2})
    part[...] = values.reshape(part.shape)
    loaded(engine, SLICES)[name](found, values.reshape(shape), 2)
    np.testing.assert_array_equal(found, expected)


@in_every_engine
@pytest.mark.parametrize(("start", "stop"), [(0, 3), (1, 2), (3, 3), (2, 1)])
def test_a_column_is_passed_on_with_its_stride(engine, start, stop):
    found, expected = np.zeros((2, 3, 4, 5), "int32")
    expected[0:3, 2, 1:5][start:stop, 3] = range(1, 1 + stop - start)
    loaded(engine, SLICES)["column_of_a_plane"](found, start, stop)
    np.testing.assert_array_equal(found, expected)


# Each hands on x[1, at : at + 3] and has it filled with 7, unless `at` is 9.
HANDED_ON = {
    "argument": "fill(view)",
    "pointer_for_a_buffer": "fill(view.data)",
    "raw_pointer": "fill_raw(view.data)",
    "redeclared": 'fill(T.decl_buffer((3,), "int32", data=view.data))',
    "condition": "if fill(view) == 0:\n            x[0, 0] = 1",
}
PASSED = """
@T.prim_func(private=True)
def fill(x: T.Buffer(("n",), "int32")) -> T.int32:
    for i in range(len(x)):
        x[i] = 7
    return 1

@T.prim_func(private=True)
def fill_raw(x: T.handle("int32")):
    X = T.decl_buffer((3,), "int32", data=x)
    for i in range(3):
        X[i] = 7

@T.prim_func
def in_an_arm(x: T.Buffer((3, 4), "int32"), at: T.int32) -> T.int32:
    view = T.match_buffer(x[1, at : at + 3], (3,), "int32")
    return fill(view) if at != 9 else 0

@T.prim_func
def inside_an_overhang(x: T.Buffer((3, 4), "int32"), at: T.int32):
    rows = T.match_buffer(x[1:6, 0:8], (5, 8), "int32")
    view = T.match_buffer(rows[0, at : at + 3], (3,), "int32")
    if at != 9:
        fill(view)

@T.prim_func
def declared(x: T.Buffer((3, 4), "int32"), at: T.int32, size: T.int32):
    view = T.decl_buffer((size,), "int32", data=x.data, elem_offset=at)
    fill(view)

@T.prim_func
def part_of_a_declared(x: T.Buffer((3, 4), "int32"), at: T.int32, size: T.int32):
    wide = T.decl_buffer((64,), "int32", data=x.data, elem_offset=-8)
    view = T.match_buffer(wide[at + 8 : at + 8 + size], (size,), "int32")
    fill(view)
""" + "".join(
    f"""
@T.prim_func
def {name}(x: T.Buffer((3, 4), "int32"), at: T.int32):
    view = T.match_buffer(x[1, at : at + 3], (3,), "int32")
    if at != 9:
        {use}
"""
    for name, use in HANDED_ON.items()
)


@in_every_engine
@pytest.mark.parametrize("name", [*HANDED_ON, "in_an_arm", "inside_an_overhang"])
def test_a_view_that_is_handed_on_must_lie_in_its_source(engine, name):
    run, x = loaded(engine, PASSED)[name], np.zeros((3, 4), "int32")
    run(x, 9)
    for at in (-1, 2):
        with pytest.raises(IndexError, match="the view view"):
            run(x, at)
    assert not x.any()
    run(x, 1)
    assert x.tolist() == [[0] * 4, [0, 7, 7, 7], [0] * 4]


@in_every_engine
@pytest.mark.parametrize("name", ["declared", "part_of_a_declared"])
def test_a_declared_view_that_is_handed_on_must_lie_in_its_memory(engine, name):
    run, memory = loaded(engine, PASSED)[name], np.zeros((5, 4), "int32")
    run(memory[1:4], 20, 0)
    for at in (-1, 10):
        with pytest.raises(IndexError, match="the view view"):
            run(memory[1:4], at, 3)
    run(memory[1:4], 9, 3)
    assert np.flatnonzero(memory).tolist() == [13, 14, 15]


@in_every_engine
def test_a_shape_is_compared_with_its_region_when_the_view_is_made(engine):
    module, x = loaded(engine, SLICES), np.zeros((8, 8), "int32")
    module["sized"](x, 1, 4)
    for rows, columns, fault in (
        (2, 4, "axis 0 of `x` to be 1, but it is 2"),
        (1, 3, "axis 1 of `x` to be 4, but it is 3"),
    ):
        with pytest.raises(ValueError, match=fault):
            module["sized"](x, rows, columns)
    with pytest.raises(IndexError):
        module["resized"](x[1], 3)
    assert np.argwhere(x).tolist() == [[0, 3]]


@pytest.mark.parametrize("run", [tscript.lower, lambda func: tscript.interpret(func)["f"](np.zeros((3, 4), "int32"))])
@pytest.mark.parametrize("view", ["x[0:3, 1], (4,)", "x[0:3, 0:4], (12,)", "x[0:2, 0:4], (3, 4)", "x[0:3, 1:2], (3,)"])
def test_a_shape_that_cannot_be_its_regions_is_refused(run, view):
    text = f'@T.prim_func\ndef f(x: T.Buffer((3, 4), "int32")):\n    view = T.match_buffer({view}, "int32")\n'
    with pytest.raises(tscript.ScriptError, match="`view` needs the extent of its region") as caught:
        run(tscript.parse(text))
    assert caught.value.line == 3


@in_every_engine
def test_a_view_of_reversed_rows_is_checked_against_its_own_shape(engine):
    script = """
@T.prim_func
def inner(A: T.Buffer((4, 4), "int32", strides=("s", 1)), j: T.int32) -> T.int32:
    V = T.match_buffer(A[1:3, 1:3], (2, 2), "int32")
    return V[0, j]
"""
    inner, rows = loaded(engine, script)["inner"], np.arange(16, dtype="int32").reshape(4, 4)[::-1]
    assert inner(rows, 1) == rows[1, 2]
    with pytest.raises(IndexError):
        inner(rows, 2)
