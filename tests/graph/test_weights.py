"""Parameters that are bound to arrays."""

import numpy as np
import pytest
from graph.networks import Network

import tscript

DOT = tscript.parse("""
@T.prim_func
def dot(x: T.Buffer(("n",), "float32"), fc_weight: T.Buffer(("n",), "float32")) -> T.float32:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * fc_weight[i]
    return total
""")
WEIGHT = np.array([1, 2, 3], "float32")


@pytest.mark.parametrize("engine", [tscript.build, tscript.interpret])
def test_a_buffer_of_a_tensor_function_is_bound_to_a_copy(engine):
    weight = WEIGHT.copy()
    dot = engine(DOT, params={"fc.weight": weight})["dot"]
    weight[:] = 0
    assert (str(dot.signature), dot(WEIGHT)) == ("(x: Tensor((3,), float32)) -> float32", 14)


def test_other_weights_give_another_library():
    assert [tscript.build(DOT, params={"fc_weight": WEIGHT * k})["dot"](WEIGHT) for k in (1, 2)] == [14, 28]


def test_an_exported_library_holds_its_weights(tmp_path):
    tscript.export(DOT, tmp_path / "libdot.so", params={"fc_weight": WEIGHT})
    library = tscript.load(tmp_path / "libdot.so")
    assert (library["dot"](WEIGHT), library.manifest.weights) == (14, (("fc_weight", "float32", (3,)),))


def test_lowered_text_names_its_weights_and_takes_them_again():
    text = tscript.lower(DOT, params={"fc_weight": WEIGHT}).script()
    assert 'T.weight("fc_weight", (3,), "float32")' in text
    assert tscript.build(tscript.parse(text), params={"fc_weight": WEIGHT})["dot"](WEIGHT) == 14
    with pytest.raises(tscript.ScriptError, match="the weight `fc_weight` has no value"):
        tscript.build(tscript.parse(text))
    with pytest.raises(tscript.ScriptError, match=r"`fc_weight` must have the shape \(3,\), not \(2,\)"):
        tscript.build(tscript.parse(text), params={"fc_weight": WEIGHT[:2]})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"w22": np.ones((4, 2), "float32")}, "(?s)no parameter `w22`.*w2"),
        ({"w2": np.ones((4, 3), "float32")}, "axis 1 of the weight `w2` must be 2, but it is 3"),
        ({"w2": np.ones(8, "float32")}, "the weight `w2` must have rank 2, not 1"),
        ({"w2": np.ones((4, 2))}, "the weight `w2` must have dtype float32, not float64"),
        ({"w2": "text"}, "the weight `w2` must be an array of numbers"),
    ],
)
def test_a_wrong_weight_is_named(params, message):
    net = Network()
    with pytest.raises(tscript.ScriptError, match=message):
        tscript.build(net.module(net.matmul(net.input(3, 4), net.weight(4, 2))), params=params)


def test_a_buffer_that_is_written_cannot_be_a_weight():
    func = tscript.parse('@T.prim_func\ndef f(A: T.Buffer((3,), "float32")):\n    A[0] = 1')
    with pytest.raises(tscript.ScriptError, match="`f` may write `A`"):
        tscript.build(func, params={"A": WEIGHT})
