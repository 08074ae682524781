"""Relax functions, built and interpreted."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graph.generated import check_built, network
from graph.networks import Network
from run.engines import in_every_engine, loaded

import tscript
from tscript.testing import assert_roundtrip, assert_same_results

MODULE = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def count_up(out: T.handle, step: T.float32):
        n = T.int64()
        B = T.match_buffer(out, (n,))
        for i in range(n):
            B[i] = T.float32(i) * step

    @T.prim_func(private=True)
    def add_to(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
        for i in range(4):
            A[i] += B[3 - i]

    @R.function
    def sized_by_data(sizes: R.Tensor((1,), "int64")):
        n = T.int64()
        shape = R.match_cast(R.tensor_to_shape(sizes), R.Shape([n]))
        return R.call_tir(Module.count_up, (), R.Tensor((n * 2,), "float32"), tir_vars=R.shape([3]))

    @R.function
    def either(flag: R.Prim("bool"), x: R.Tensor(("n",), "float32"), y: R.Tensor(("n + 1",), "float32")):
        if flag:
            z = x
        else:
            z = y
        return (z, R.shape_of(z), (R.shape_to_tensor(R.shape_of(y)),))

    @R.function
    def cast(x: R.Tensor(ndim=2, dtype="float32")):
        n = T.int64()
        y = R.match_cast(x, R.Tensor((n, n), "float32"))
        return y

    @R.function
    def fold(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return R.reshape(x, R.shape([n // 2, 2]))

    @R.function
    def overwrite(x: R.Tensor((4,), "float32"), y: R.Tensor((4,), "float32")):
        return R.call_tir_inplace(Module.add_to, (x, y), [0], R.Tensor((4,), "float32"))
"""


def listed(tensor):
    return np.from_dlpack(tensor).tolist()


def floats(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


@in_every_engine
def test_sizes_may_come_from_data(engine):
    function = loaded(engine, MODULE)["sized_by_data"]
    assert [listed(function(np.array([n]))) for n in (2, 0)] == [[0, 3, 6, 9], []]
    with pytest.raises(ValueError, match="negative size"):
        function(np.array([-1]))
    with pytest.raises(MemoryError):
        function(np.array([2**60]))


@in_every_engine
def test_the_arms_may_give_different_shapes(engine):
    either = loaded(engine, MODULE)["either"]
    for flag, expected in (True, [0, 1]), (False, [0, 1, 2]):
        z, shape, (sizes,) = either(flag, floats(2), floats(3))
        assert (listed(z), shape, listed(sizes)) == (expected, (len(expected),), [3])
    with pytest.raises(ValueError, match="axis 0 of `y` of `either` must be 3, but it is 4"):
        either(True, floats(2), floats(4))


@in_every_engine
def test_a_cast_checks_its_sizes(engine):
    cast = loaded(engine, MODULE)["cast"]
    assert listed(cast(floats(2, 2))) == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="axis 1 of `y` must be 2, but it is 3"):
        cast(floats(2, 3))


@in_every_engine
def test_a_reshape_checks_its_count(engine):
    fold = loaded(engine, MODULE)["fold"]
    assert listed(fold(floats(4))) == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="must be 5, but it is 4"):
        fold(floats(5))


@in_every_engine
def test_an_input_is_overwritten_in_place(engine):
    overwrite, x = loaded(engine, MODULE)["overwrite"], floats(4)
    assert listed(overwrite(x, floats(4))) == x.tolist() == [3, 3, 3, 3]
    with pytest.raises(ValueError, match="`x` is overwritten, so it may not overlap"):
        overwrite(x, x)


def test_generated_graphs_in_the_interpreter():
    for seed in range(40):
        net, results = network(seed)
        net.check(tscript.interpret(net.optimised(*results))["main"])


def test_generated_graphs_in_c():
    check_built(range(60, 64))


def small_model():
    net = Network()
    hidden = net.relu(net.matmul(net.input("n", 4), net.transpose(net.weight(8, 4), 1, 0)))
    return net, net.center(hidden), net.matmul(hidden, net.weight(8, 2))


@pytest.mark.slow
def test_lowered_graphs_read_back_and_mean_the_same():
    net, *results = small_model()
    for last in ("resolve_returns", None):
        assert_roundtrip(tscript.lower(net.module(*results), last, params=net.weights, vector_bits=128))
    assert_same_results(net.module(*results), params=net.weights, exact=True, vector_bits=128)


def test_many_threads_make_the_first_call():
    net, *results = small_model()
    main = tscript.build(net.module(*results), params=net.weights)["main"]
    assert (
        str(main.signature)
        == "(x1: Tensor((n, 4), float32)) -> Tuple(Tensor((n, 8), float32), Tensor((n, 2), float32))"
    )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(net.check, [main] * 64))


HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include "HEADER"
static int allocations;
void *__real_malloc(size_t);
int __real_posix_memalign(void **, size_t, size_t);
void *__wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }
int __wrap_posix_memalign(void **block, size_t to, size_t size) {
    return allocations++, __real_posix_memalign(block, to, size);
}
int main(void) {
    float x[] = {INPUT}, centered[3 * 8], product[3 * 2];
    if (model_main(x, centered, product, 3, NULL) || !allocations) return 1;
    allocations = 0;
    if (model_main(x, centered, product, 3, NULL) || allocations) return 2;
    for (int i = 0; i < 6; i++) printf("%.9g\n", product[i]);
}
"""


@pytest.mark.parametrize("output", ["libmodel.a", "model.c"])
def test_a_c_host_supplies_the_outputs_and_a_warm_call_allocates_nothing(tmp_path, output):
    net, *results = small_model()
    header = tscript.export(net.module(*results), tmp_path / output, params=net.weights)
    numbers = ", ".join(map(repr, net.arguments[0].ravel().tolist()))
    (tmp_path / "main.c").write_text(HOST.replace("HEADER", header.name).replace("INPUT", numbers))
    wrapped = "-Wl,--wrap=malloc,--wrap=posix_memalign"
    subprocess.run(["cc", "main.c", output, wrapped, "-lm", "-ldl", "-pthread"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], text=True)
    np.testing.assert_allclose([float(line) for line in printed.split()], results[1].value.ravel(), atol=1e-5)


def relax(body, kernels=""):
    return tscript.parse(
        f"@I.ir_module\nclass Module:\n{kernels}\n    @R.function\n"
        f'    def main(x: R.Tensor((4,), "float32")):\n        return {body}\n'
    )


COPY = """
    @T.prim_func{}
    def copy(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
        for i in range(4):
            with T.block("copy"):
                T.block_attr({{"layout_free_placeholders": [A]}})
                B[i] = A[i] * 1
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("R.nn.relu(x)", "`R.nn.relu` is an operator.*LegalizeOps"),
        ('R.call_packed("f", x)', "`R.call_packed` needs TVM's runtime"),
        ("Module.main(x)", "`main` calls itself"),
        ('metadata["relax.expr.Constant"][0]', "TVM left this constant out"),
        ('R.call_tir(Module.copy, (x,), R.Tensor((5,), "float32"))', "axis 0 of `B` of `copy` must be 4, but it is 5"),
        ('R.call_tir(Module.copy, (x,), R.Tensor((4,), "int32"))', "`B` of `copy` is float32 .* is int32"),
        ('R.call_tir(Module.copy, (x, x), R.Tensor((4,), "float32"))', "`copy` takes 2 arguments"),
    ],
)
@pytest.mark.parametrize("engine", [tscript.build, tscript.interpret])
def test_what_cannot_be_built_is_named(engine, body, message):
    with pytest.raises(tscript.ScriptError, match=message) as caught:
        engine(relax(body, COPY.format("(private=True)")))
    assert caught.value.line is not None


def test_public_kernels_build_beside_a_function_that_does_not():
    with pytest.warns(tscript.ScriptWarning, match="`main` is not built: `R.nn.relu`"):
        assert list(tscript.interpret(relax("R.nn.relu(x)", COPY.format("")))) == ["copy"]


def test_a_function_that_is_only_text_is_never_dropped_in_silence():
    call = 'R.call_tir(Module.copy, (typo,), R.Tensor((4,), "float32"))'
    with pytest.warns(tscript.ScriptWarning, match="`main` is not built: .* `typo` is not defined"):
        assert list(tscript.interpret(relax(call, COPY.format("(private=True)")))) == ["copy"]


def test_all_functions_makes_the_kernels_callable():
    module = relax('R.call_tir(Module.copy, (x,), R.Tensor((4,), "float32"))', COPY.format("(private=True)"))
    assert list(tscript.interpret(module)) == ["main"]
    built, out = tscript.build(module, all_functions=True), np.zeros(4, "float32")
    built["copy"](floats(4), out)
    assert out.tolist() == listed(built["main"](floats(4))) == [0, 1, 2, 3]
