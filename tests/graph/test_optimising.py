"""What the graph optimiser makes of small networks. Each also gives NumPy's results."""

import itertools
import random

import numpy as np
import pytest
from graph.networks import Network

import tscript
from tscript.core.dtypes import FLOAT32, INT64
from tscript.graph.memory import plan
from tscript.graph.sizes import size_variable
from tscript.graph.steps import Storage
from tscript.nodes import Allocate, FuncCall, IntImm
from tscript.nodes.traversal import walk
from tscript.passes import simplify, substitute


def optimised(net, *results):
    module = net.optimised(*results)
    net.check(tscript.interpret(module)["main"])
    return module


def kernels(module, function="main_into"):
    calls = (node.callee for node in walk(module[function]) if isinstance(node, FuncCall))
    return ["".join(filter(str.isalpha, name.replace("_", " ").title())) for name in calls if name != "main_constants"]


def shapes(func):
    return [tuple(size.value for size in param.buffer.shape) for param in func.params]


@pytest.mark.parametrize(
    ("source", "target"),
    [((4, 6), (2, 3, 4)), (("n", 12), ("n", 3, 4)), (("n", 2, "n"), ("n * 2 * n",)), (("n", 1, 6), (3, "n * 2"))],
)
def test_a_reshape_costs_nothing(source, target):
    net = Network()
    assert kernels(optimised(net, net.relu(net.reshape(net.input(*source), *target)))) == ["Relu"]


def test_a_reshape_is_copied_if_its_source_is_overwritten_while_it_lives():
    net = Network()
    x = net.input(2, 4)
    source = net.relu(x)
    view = net.reshape(source, 8)
    assert kernels(optimised(net, net.accumulate(net.cast(source), x), view)) == ["Relu", "CopyFloat", "Accumulate"]


def test_what_depends_only_on_weights_is_computed_once():
    net = Network()
    module = optimised(net, net.matmul(net.input(2, 4), net.relu(net.transpose(net.weight(3, 4), 1, 0))))
    assert (kernels(module), kernels(module, "main_constants")) == (["Matmul"], ["FusedTransposeRelu"])


def test_a_contraction_takes_the_maps_after_it_and_reductions_share_a_kernel():
    net = Network()
    hidden = net.relu(net.add(net.matmul(net.relu(net.input(2, 4)), net.weight(4, 8)), net.weight(1, 8)))
    module = optimised(net, net.halve(net.center(net.add(net.center(hidden), hidden))))
    assert kernels(module) == ["Relu", "FusedMatmulAddRelu", "FusedCenterAddScale"]


def test_channels_are_last_between_convolutions():
    net = Network()
    first = net.relu(net.convolve(net.input(1, 2, 3, 4), net.weight(8, 2, 3, 3)))
    second = net.add(net.convolve(first, net.weight(8, 1, 3, 3), depthwise=True), first)
    module = optimised(net, net.convolve(second, net.weight(2, 8, 3, 3)))
    called = [module[node.callee] for node in walk(module["main_into"]) if isinstance(node, FuncCall)]
    assert [shapes(func)[-1] for func in called] == [(1, 3, 4, 8), (1, 3, 4, 8), (1, 2, 3, 4)]


def test_a_transpose_that_keeps_the_last_axis_is_a_view():
    net = Network()
    heads = net.transpose(net.reshape(net.matmul(net.input(3, 4), net.weight(4, 8)), 3, 2, 4), 1, 0, 2)
    merged = net.reshape(net.transpose(net.center(heads), 1, 0, 2), 3, 8)
    assert kernels(optimised(net, merged)) == ["Matmul", "Center"]


def test_the_arms_of_an_if_write_straight_into_the_output():
    net = Network()
    x = net.input(2, 4)
    (chosen,) = net.branch(False, lambda: [net.relu(x)], lambda: [net.center(x)])
    assert kernels(optimised(net, chosen)) == ["Relu", "Center"]


def test_a_chain_needs_an_arena_of_two_tensors():
    net = Network()
    value, weight = net.input(4, 4), net.weight(4, 4)
    for _ in range(6):
        value = net.matmul(value, weight)
    (arena,) = [node for node in walk(optimised(net, value)["main_into"]) if isinstance(node, Allocate)]
    assert arena.extents[0].value == 2 * 4 * 4 * 4


@pytest.mark.parametrize("seed", range(8))
def test_storages_that_live_at_once_never_overlap_at_any_size(seed):
    pick, n = random.Random(seed), size_variable("n")
    lifetimes = {}
    for _ in range(12):
        shape = IntImm(pick.randint(1, 200), INT64), *[n] * pick.randint(0, 2)
        lifetimes[Storage("t", FLOAT32, shape)] = (first := pick.randint(0, 10)), first + pick.randint(0, 4)
    arena = plan(lifetimes)
    for size in (0, 1, 7, 1000):
        values = {n: size}
        for let in arena.definitions[1:]:
            values[let.var] = simplify(substitute(let.value, values)).value
        total, *starts = (simplify(substitute(each, values)).value for each in (arena.size, *arena.offsets.values()))
        spans = {
            storage: (start, start + 4 * storage.shape[0].value * size ** (len(storage.shape) - 1))
            for storage, start in zip(arena.offsets, starts, strict=True)
        }
        assert all(0 <= start <= end <= total and start % 64 == 0 for start, end in spans.values())
        for a, b in itertools.combinations(spans, 2):
            if lifetimes[a][0] <= lifetimes[b][1] and lifetimes[b][0] <= lifetimes[a][1]:
                assert spans[a][1] <= spans[b][0] or spans[b][1] <= spans[a][0]


PACKING = """
@T.prim_func
def main(x: T.Buffer((4,), "float32"), w: T.Buffer((4,), "float32"), y: T.Buffer((4,), "float32")):
    sums = T.alloc_buffer((4,))
    mixed = T.alloc_buffer((4,))
    sums[0] = w[0]
    for i in range(1, 4):
        sums[i] = sums[i - 1] + w[i]
    for i in range(4):
        mixed[i] = w[3 - i]
    for i in range(1, 4):
        mixed[i] += mixed[i - 1] * x[i]
    for i in range(4):
        y[i] = x[i] * sums[3 - i] + mixed[3 - i]
"""


def test_the_nests_of_a_kernel_that_read_only_weights_run_once():
    func, w = tscript.parse(PACKING), np.array([1, 2, 3, 4], "float32")
    lowered = tscript.lower(func, "hoist_constants", params={"w": w})
    assert [name for name in lowered.names if lowered[name].attrs.get("tscript.once")] == ["main_kernel_sums"]
    main, y = tscript.build(lowered)["main"], np.zeros(4, "float32")
    for x, expected in (1, [20, 15, 10, 5]), (0, [1, 2, 3, 4]):
        main(np.full(4, x, "float32"), y)
        assert y.tolist() == expected
