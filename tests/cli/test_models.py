"""The commands on a module with a Relax function and weights."""

import json
from pathlib import Path

import numpy as np
import pytest
from graph.networks import Network


@pytest.fixture
def net(write):
    net = Network()
    hidden = net.matmul(net.input("n", 4), net.weight(4, 2))
    write("model.py", net.script(net.center(hidden), hidden))
    np.save("x.npy", net.arguments[0])
    np.savez("weights.npz", **net.weights)
    header = json.dumps({"__metadata__": {}, "w2": {"dtype": "F32", "shape": [4, 2], "data_offsets": [0, 32]}}).encode()
    Path("weights.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + net.weights["w2"].tobytes())
    return net


@pytest.mark.parametrize("options", [["--params", "weights.npz"], ["--params", "weights.safetensors", "--interpret"]])
def test_run(cli, net, options):
    cli("run", "model.py", "x.npy", *options, "-o", "out")
    for position, result in enumerate(net.results):
        np.testing.assert_allclose(np.load(f"out/result_{position}.npy"), result.value, atol=1e-6)


def test_build_and_inspect(cli, net):
    cli("build", "model.py", "--params", "weights.npz", "--all", "-o", "libmodel.so")
    shown = cli("inspect", "libmodel.so")
    assert "weights:\n  w2: Tensor((4, 2), float32)\n" in shown
    assert "  main(x1: Tensor((n, 4), float32)) -> Tuple(" in shown and "  matmul0(" in shown


def test_a_profile_names_each_kernel(cli, net):
    lines = cli(
        "bench", "model.py", "--size", "n=5", "--profile", "--seconds", "0", "--params", "weights.npz"
    ).splitlines()
    assert sorted(line.split()[-1] for line in lines[-2:]) == ["center1", "matmul0"]
    assert sum(float(line.split()[-3].rstrip("%")) for line in lines[-2:]) == pytest.approx(100, abs=0.2)


def test_verify_and_check(cli, net):
    assert "main" in cli("verify", "model.py", "--exact", "--params", "weights.npz")
    np.savez("wrong.npz", w2=np.ones((4, 3), "float32"))
    assert "axis 1 of the weight `w2`" in cli("check", "model.py", "--params", "wrong.npz", code=1)


@pytest.mark.parametrize("name", ["weights.npz", "weights.safetensors"])
def test_a_file_of_weights_that_is_cut_short(cli, net, name):
    Path(name).write_bytes(Path(name).read_bytes()[:-9])
    assert f"{name} cannot be read" in cli("build", "model.py", "--params", name, code=2)
