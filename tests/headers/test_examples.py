"""The examples of C on either side of a kernel."""

import ctypes.util
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

import tscript

EXAMPLES = Path(__file__).parents[2] / "examples"
needs_openblas = pytest.mark.skipif(not ctypes.util.find_library("openblas"), reason="needs OpenBLAS")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_c_host(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    tscript.export(tscript.parse_file(EXAMPLES / "c_host/stats.py"), tmp_path / "stats.c")
    words = ["-O2", "-Wall", "-Wextra", "-Werror", "-I.", EXAMPLES / "c_host/main.c", "stats.c", "-lm", "-pthread"]
    subprocess.run([compiler, *words], cwd=tmp_path, check=True)
    first, second = subprocess.check_output([tmp_path / "a.out"], text=True).splitlines()
    assert first == "heights: 3 values, mean 1.75"
    assert second.startswith("ValueError: ") and second.endswith("weights has no values")


@needs_openblas
def test_blas(capsys):
    runpy.run_path(str(EXAMPLES / "blas.py"), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out


@needs_openblas
def test_blas_refuses_a_float64_buffer():
    text = (EXAMPLES / "blas.py").read_text().replace('("k", "n"), "float32"', '("k", "n"), "float64"')
    with pytest.raises(tscript.ScriptError, match=r"`cblas_sgemm` takes `const float \*B`.* to float64") as caught:
        tscript.build(tscript.parse(text), headers=["cblas.h"], libraries=["openblas"])
    assert "T.call_extern" in text.splitlines()[caught.value.line - 1]
