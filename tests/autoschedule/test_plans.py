"""Each kind of kernel gets its steps on every machine, keeps its results, and replays from its printed plan."""

from dataclasses import replace

import numpy as np
import pytest
from autoschedule.kernels import KERNELS, kernel

import tscript
from tscript.analysis.effects import Effects
from tscript.autoschedule.planning import planned
from tscript.driver import plan
from tscript.machine.targets import MINIATURE, typical_machine
from tscript.nodes import For, IRModule, LoopKind, as_module
from tscript.nodes.traversal import statements

MACHINES = {
    "AVX2": typical_machine(256),
    "AVX-512": typical_machine(512),
    "NEON": replace(typical_machine(128), features=frozenset(("neon", "dotprod"))),
}
PRODUCT = "for i, j, k in T.grid(n, n, n): C[i, j] += A[i, k] * B[k, j]"


def arguments(n, steps=5):
    random = np.random.default_rng(n)
    return [*(random.integers(-3, 9, [n] * rank, "int32") for rank in (2, 2, 2, 1, 1)), steps]


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gets_its_steps(name):
    body, expected = KERNELS[name]
    functions = as_module(tscript.lower(kernel(body), "widen_counters")).prim_funcs
    wanted = {(line.split(":")[0], step) for line in expected for step in line.split()[1:]}
    for title, machine in MACHINES.items():
        steps = planned(functions["main"], Effects(functions), machine, exact=False).steps
        assert wanted - {(planner, step.primitive.name) for planner, step in steps} == set(), title


def test_a_short_batch_gets_a_tiling_of_its_own():
    func = tscript.parse("""
@T.prim_func
def main(x: T.Buffer(("m", "k"), "float32"), W: T.Buffer(("n", "k"), "int8"), y: T.Buffer(("n", "m"), "float32")):
    for j, i, k in T.grid(len(W), len(x), x.shape[1]):
        y[j, i] += T.float32(W[j, k]) * x[i, k]
""")
    assert "sch.version" in str(plan(func, vector_bits=512))
    built, random = tscript.build(tscript.lower(func, "schedule", vector_bits=512))["main"], np.random.default_rng(0)
    for rows in 1, 8, 9, 20:
        x, W = random.integers(-9, 9, (rows, 37)).astype("float32"), random.integers(-9, 9, (21, 37), "int8")
        built(x, W, y := np.zeros((21, rows), "float32"))
        np.testing.assert_array_equal(y, W @ x.T)


def test_the_inside_of_a_periodic_grid_has_vectors_along_rows_and_no_division():
    func = kernel(KERNELS["neighbours that wrap around"][0])
    loops = [each for each in statements(as_module(tscript.lower(func, "schedule"))["main"]) if type(each) is For]
    (inside,) = (each for each in loops if each.kind is LoopKind.VECTORIZED)
    assert inside.var.name == "j" and "%" not in inside.script()
    for size in 1, 2, 3, 70:
        A, _, C, *_ = got = arguments(size)
        func(*got)
        np.testing.assert_array_equal(C, np.roll(A, (1, 1), (0, 1)) + np.roll(A, -1, 1))


def test_a_long_weight_is_fetched_ahead_for_few_rows():
    func = tscript.parse("""
@T.prim_func
def main(x: T.Buffer((24, 512), "float32"), W: T.Buffer((512, 200), "float32"), y: T.Buffer((24, 200), "float32")):
    for i, j, k in T.grid(24, 200, 512):
        y[i, j] += x[i, k] * W[k, j]
""")
    x, W = (np.random.default_rng(0).integers(-9, 9, shape).astype("float32") for shape in [(24, 512), (512, 200)])
    assert "sch.prefetch" in str(plan(func, params={"W": W}))
    tscript.build(func, params={"W": W})["main"](x, y := np.zeros((24, 200), "float32"))
    np.testing.assert_array_equal(y, x @ W)


@pytest.mark.parametrize(("height", "width", "step"), [(7, 7, 1), (11, 13, 2)])
def test_a_tile_takes_rows_from_two_lines_of_a_small_image(height, width, step):
    shapes = [(height * step + 2, width * step + 2, 48), (3, 3, 48, 64), (height, width, 64)]
    func = tscript.parse(f"""
@T.prim_func
def main(x: T.Buffer({shapes[0]}, "float32"), W: T.Buffer({shapes[1]}, "float32"), y: T.Buffer({shapes[2]}, "float32")):
    for i, j, f, p, q, c in T.grid({height}, {width}, 64, 3, 3, 48):
        y[i, j, f] += x[i * {step} + p, j * {step} + q, c] * W[p, q, c, f]
""")
    functions = as_module(tscript.lower(func, "widen_counters")).prim_funcs
    result = planned(functions["main"], Effects(functions), MACHINES["AVX2"], exact=False)
    steps = {(planner, step.primitive.name) for planner, step in result.steps}
    assert {("plan_vectors", "fuse"), ("unroll_long", "annotate")} <= steps
    x, W, y = (np.random.default_rng(0).integers(-9, 9, shape).astype("float32") for shape in shapes)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(0, 1))[::step, ::step]
    expected = y + np.einsum("ijcpq,pqcf->ijf", windows, W)
    tscript.build(tscript.lower(func, "schedule", vector_bits=256))["main"](x, W, y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("total", ["local[r, c]", "C[i * 2 + r, j * 16 + c]"])
def test_an_authors_small_tiles_run_side_by_side_and_round_the_same(total):
    within = "for r in T.unroll(2):\n{0}    for c in T.vectorized(16):\n{0}       ".format
    func = tscript.parse(f"""
@T.prim_func
def main(A: T.Buffer((12, "n"), "float32"), B: T.Buffer(("n", 64), "float32"), C: T.Buffer((12, 64), "float32")):
    for i, j in T.grid(6, 4):
        local = T.alloc_buffer((2, 16), "float32")
        {within(" " * 8)} {total} = 0
        for k in range(len(B)):
            {within(" " * 12)} {total} += A[i * 2 + r, k] * B[k, j * 16 + c]
        {within(" " * 8)} C[i * 2 + r, j * 16 + c] = {total} * 2
""")
    assert "sch.jam" in str(plan(func, vector_bits=512))
    A, B = (np.random.default_rng(0).random(shape, "float32") for shape in [(12, 37), (37, 64)])
    built = tscript.build(tscript.lower(func, "schedule", vector_bits=512, exact=True))["main"]
    built(A, B, C := np.ones((12, 64), "float32"))
    np.testing.assert_array_equal(C, sum(np.outer(A[:, k], B[k]) for k in range(37)) * 2)


def test_one_axis_proves_rows_independent_where_all_together_are_too_hard():
    func = tscript.parse("""
@T.prim_func
def main(x: T.Buffer(("h", "w", "d"), "int32"), y: T.Buffer(("m", "n"), "int32")):
    h, w, d = x.shape
    for i, j, p, q, c in T.grid(h, w, 3, 3, d):
        if 1 <= i + p <= h and 1 <= j + q <= w:
            y[i * w + j, (p * 3 + q) * d + c] = x[i + p - 1, j + q - 1, c]
        else:
            y[i * w + j, (p * 3 + q) * d + c] = 0
""")
    main = as_module(tscript.lower(func, "schedule"))["main"]
    assert next(stmt for stmt in statements(main) if isinstance(stmt, For)).kind is LoopKind.PARALLEL
    x = np.random.default_rng(0).integers(1, 99, (40, 30, 21), "int32")
    tscript.build(func)["main"](x, y := np.ones((1200, 189), "int32"))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (1, 1), (0, 0))), (3, 3), axis=(0, 1))
    np.testing.assert_array_equal(y, windows.transpose(0, 1, 3, 4, 2).reshape(y.shape))


@pytest.mark.parametrize("half", [0, 1])
@pytest.mark.slow
def test_planned_kernels_keep_their_results(half):
    """For a machine on which tiles and threads pay at these sizes."""
    bodies = [body for body, _ in list(KERNELS.values())[half::2]]
    module = IRModule(tuple(kernel(body, f"f{number}") for number, body in enumerate(bodies)))
    fast = tscript.build(tscript.lower(module, cpu=MINIATURE, vector_bits=128), compiler="cc -O0")
    plain = tscript.build(module, optimize=False, compiler="cc -O0")
    for name in module.names:
        for size, steps in (0, 1), (1, -1), (7, 2), (50, 9), (131, 5):
            got, want = arguments(size, steps), arguments(size, steps)
            fast[name](*got)
            plain[name](*want)
            np.testing.assert_equal(got, want, f"{name} at {size}")


@pytest.mark.parametrize(
    "name", ["an upper triangle, mirrored", "a histogram", "sweeps", "a temporary, and a clamped border"]
)
def test_a_printed_plan_replays_to_the_same_code(name):
    func = kernel(KERNELS[name][0])
    steps = tscript.Trace.from_python(str(plan(func)))
    tscript.assert_structural_equal(tscript.lower(func, "flatten", schedule=steps), tscript.lower(func, "flatten"))


def test_a_plan_can_be_edited():
    func = kernel(PRODUCT)
    text = str(plan(func, vector_bits=256))
    assert ", 6)" in text
    got, want = arguments(20), arguments(20)
    tscript.build(func, vector_bits=256, schedule=tscript.Trace.from_python(text.replace(", 6)", ", 3)")))["main"](*got)
    np.testing.assert_array_equal(got[2], want[2] + want[0] @ want[1])


def kinds(func):
    return [each.kind for each in statements(as_module(tscript.lower(func, "schedule"))["main"]) if type(each) is For]


def test_it_can_be_turned_off_for_a_function_or_a_nest():
    assert kinds(kernel(PRODUCT, decorator="@T.prim_func(optimize=False)")) == [LoopKind.SERIAL] * 3
    off = 'for i in T.serial(n, annotations={"tscript.optimize": False}):\n    for j in range(n): C[i, j] = 1'
    found = kinds(kernel(f"{off}\nfor i in range(n): y[i] = 2"))
    assert found[:2] == [LoopKind.SERIAL] * 2 and LoopKind.VECTORIZED in found[2:]


def test_an_authors_parallel_loop_stays_outermost():
    func = kernel("for j in T.parallel(n):\n    for i in range(n): C[i, j] = A[i, j]")
    first, *inner = kinds(func)
    assert first is LoopKind.PARALLEL and LoopKind.VECTORIZED in inner and LoopKind.PARALLEL not in inner


def test_an_exact_build_regroups_no_floats():
    func = kernel("total = T.float32(0)\nfor i in range(n): total += T.float32(x[i])\ny[0] = T.int32(total)")
    regroups = [plan(func, exact=exact).regroups for exact in (False, True)]
    assert regroups == [True, False]


@pytest.mark.parametrize(("rows", "is_threaded"), [(200, False), (20_000, True)])
def test_a_scatter_of_rows_is_cut_into_columns_only_if_it_is_large(rows, is_threaded):
    func = tscript.parse(f"""
@T.prim_func
def main(ids: T.Buffer(({rows},), "int32"), x: T.Buffer(({rows}, 512), "int32"), y: T.Buffer((50, 512), "int32")):
    for t, j in T.grid({rows}, 512):
        y[ids[t], j] += x[t, j]
""")
    steps = str(plan(func))
    assert "sch.vectorize" in steps and ("sch.reorder" in steps) == ("sch.parallel" in steps) == is_threaded
    random, want = np.random.default_rng(0), np.zeros((50, 512), "int32")
    ids, x = random.integers(0, 50, rows, "int32"), random.integers(-9, 9, (rows, 512), "int32")
    func(ids, x, y := want.copy())
    np.add.at(want, ids, x)
    np.testing.assert_array_equal(y, want)


def test_a_doubt_is_not_explained_as_a_dependence():
    scatter, scan = kernel("for i in range(n): y[x[i]] = i"), kernel("for i in range(1, n): y[i] += y[i - 1]")
    assert "it is not known whether" in tscript.explain(scatter)[-1].text
    assert tscript.explain(scan)[-1][:2] == (
        4,
        "kept the loop over `i` in order: its iterations depend on each other through `y`",
    )


def test_a_loop_around_a_call_gets_threads():
    module = tscript.parse("""
@T.prim_func(private=True)
def total(A: T.Buffer((100, 100), "int32"), i: T.int32) -> T.int32:
    found = 0
    for j in range(100):
        found += A[i, j]
    return found

@T.prim_func
def main(A: T.Buffer((100, 100), "int32"), y: T.Buffer((1000,), "int32")):
    for i in range(1000):
        y[i] = total(A, i % 100)
""")
    assert kinds(module)[0] is LoopKind.PARALLEL


def test_stages_that_are_each_marked_parallel_become_one():
    text = """
@T.prim_func
def main(A: T.Buffer((500, 600), "int32"), B: T.Buffer((500, 600), "int32")):
    P = T.alloc_buffer((500, 600), "int32")
    for i in T.parallel(500):
        for j in range(600):
            P[i, j] = A[i, j] * 3
    for i in T.parallel(500):
        for j in range(600):
            B[i, j] = P[ROW, j] + 1
"""
    A, B = np.arange(300_000, dtype="int32").reshape(500, 600), np.zeros((500, 600), "int32")
    for row, nests, expected in ("i", 1, A * 3 + 1), ("499 - i", 2, A[::-1] * 3 + 1):
        func = tscript.parse(text.replace("ROW", row))
        assert kinds(func).count(LoopKind.PARALLEL) == nests
        func(A, B)
        np.testing.assert_array_equal(B, expected)


@pytest.mark.parametrize("kind", ["serial", "parallel"])
def test_a_variable_that_only_one_iteration_assigns_keeps_its_value(kind):
    func = tscript.parse(f"""
@T.prim_func
def main(A: T.Buffer((1000000,), "int32"), n: T.int32) -> T.int32:
    x = 0
    for i in T.{kind}(1000000):
        if i == n:
            x = A[i]
    return x
""")
    assert func(np.arange(1_000_000, dtype="int32"), 5) == 5
