"""From ONNX through TVM to a C program. TSCRIPT_TVM_PYTHON may name another Python, which has TVM and ONNX."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tscript

EXAMPLE = Path(__file__).parents[2] / "examples" / "model"
PYTHON = os.environ.get("TSCRIPT_TVM_PYTHON") or sys.executable


def test_the_classifier(tmp_path):
    def run(*words):
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    if subprocess.run([PYTHON, "-c", "import onnx, tvm"], capture_output=True).returncode:
        pytest.skip("needs TVM and ONNX")
    run(PYTHON, EXAMPLE / "make_onnx.py", "net.onnx")
    run(PYTHON, EXAMPLE / "from_onnx.py", "net.onnx", "net.py")
    tscript.export(tscript.parse_file(tmp_path / "net.py"), tmp_path / "libnet.so")
    run("cc", EXAMPLE / "main.c", "-I.", "-L.", "-lnet", "-Wl,-rpath,.", "-o", "classify")
    random = np.random.default_rng(0)
    w1, b1, w2, b2 = (random.normal(size=shape) for shape in ((4, 16), (16,), (16, 3), (3,)))
    odds = np.exp(np.maximum(np.array([[0.1, 0.2, 0.3, 0.4], [-0.5, 0, 0.5, -0.2]]) @ w1 + b1, 0) @ w2 + b2)
    printed = np.loadtxt(run("./classify").splitlines())
    np.testing.assert_allclose(printed, odds / odds.sum(1, keepdims=True), atol=1e-4)
