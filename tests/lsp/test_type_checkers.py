"""With the manual's settings, kernels are clean under mypy and pyright, and the code around them is still checked."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
# Each line that ends in `# wrong` must be marked, and no other.
USER = """\
import numpy as np
import tscript
from tscript import ir as I, tir as T, tirx

@T.macro
def clear(X, at):
    X[at] = 0

@T.prim_func(private=True)
def half(x: T.float32) -> T.float32:
    T.ret(x / 2)

@T.prim_func
def forms(a: T.handle, B: T.Buffer((4, 8), "float32"), p: T.handle("int8"), v: T.int32 | T.string, w: T.float32x4):
    n = T.int32()
    A = T.match_buffer(a, (n,), "float32")
    total: T.local[T.float32] = 0
    for i, j in T.grid(4, 8):
        with T.block("b"):
            vi, vj = T.axis.remap("SR", [i, j])
            total += half(B[vi, vj])
    for k in range(n):
        clear(A, k)

@tirx.prim_func(s_tir=True)
def other(A: tirx.Buffer((4,), "int32")):
    with tirx.sblock("b"):
        A[0] = 1

@T.jit
def scaled(X, k: T.constexpr = 2):
    X[0] *= k

@I.ir_module
class Module:
    @T.prim_func(private=True)
    def one() -> T.int32:
        return 1

    @T.prim_func
    def main(x: T.int32, A: T.Buffer((4,), "float32")) -> T.int32:
        return Module.one() + x

scaled(np.ones(3))
text: str = scaled.specialize(X=T.float32).script() + half.script() + Module.script() + Module["one"].script()
print(half(1.0), Module.main(1, np.ones(4)), tscript.build(Module)["main"], tscript.lower(Module))
tscript.export(half, "k.so", cpu=["x86-64", "x86-64-v3"], defines={"N": 4}, sources="k.c", schedule=None)
sch = tscript.Schedule(forms)
outer, inner = sch.split(sch.get_loops(sch.get_block("b"))[0], [None, 2])

number: int = half.script()  # wrong
half.scrip()  # wrong
scaled.specialise()  # wrong
tscript.biuld(half)  # wrong
tscript.build("a text")  # wrong
Module.script(width="wide")  # wrong
T.prim_func(privat=True)  # wrong
tscript.build(half, cpus=["x86-64"])  # wrong
tscript.export(half, "k.so", exact="yes")  # wrong
tscript.Schedule(forms).splitt(1)  # wrong
"""
WRONG = {("user.py", number) for number, line in enumerate(USER.splitlines(), 1) if line.endswith("# wrong")}


@pytest.fixture
def project(tmp_path):
    """The examples of a model only drive ONNX, TVM and Hugging Face, which may not be installed."""
    settings = re.findall(r"```toml\n(\[tool\.mypy.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)
    shutil.copytree(
        ROOT / "examples", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*onnx.py", "embed.py")
    )
    (tmp_path / "tensorize/matmul.py").rename(tmp_path / "tensorized.py")
    (tmp_path / "pyproject.toml").write_text(*settings)
    (tmp_path / "user.py").write_text(USER)
    return tmp_path


def marked(project, *command):
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # or it looks for an update
    done = subprocess.run([sys.executable, "-m", *command], cwd=project, env=env, capture_output=True, text=True)
    found = re.findall(r"(\w+\.py):(\d+)(?::\d+ -|:) (?:error|warning)", done.stdout)
    return {(file, int(line)) for file, line in found}, done.stdout + done.stderr


@pytest.mark.slow
def test_mypy(project):
    found, printed = marked(project, "mypy", "--check-untyped-defs", ".")
    assert found == WRONG, printed


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.slow
def test_pyright(project):
    found, printed = marked(project, "pyright", "--pythonpath", sys.executable)
    assert found == WRONG, printed
