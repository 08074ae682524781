"""One library with code for several CPUs."""

from pathlib import Path

import numpy as np
import pytest
from graph.networks import Network
from headers.hosts import WARNINGS, needs, on_x86, run

import tscript
from tscript.backend_c.dispatch import ranked_cpus
from tscript.core.options import Options
from tscript.machine.toolchain import find_compiler
from tscript.testing import verify

pytestmark = on_x86

LEVELS = ["x86-64-v3", "x86-64-v2", "x86-64-v4"]
# The compiler's own macros say which copy runs.
LEVEL_H = """
#if defined __AVX512F__
#define LEVEL 4
#elif defined __AVX2__ || defined __ARM_FEATURE_DOTPROD
#define LEVEL 3
#else
#define LEVEL 2
#endif
static inline int level_of_kernel(void) { return LEVEL; }
int level_of_source(void);
"""
LEVEL_C = '#include "level.h"\nint level_of_source(void) { return LEVEL; }\n'
SCRIPT = tscript.parse("""
@T.prim_func
def main(A: T.Buffer((64, 32), "float32"), B: T.Buffer((64, 32), "float32")) -> T.string:
    for i in T.parallel(64):
        for j in range(32):
            B[i, j] = A[i, j] * 2 + 1
    return f"{T.call_extern('int32', 'level_of_kernel')} {T.call_extern('int32', 'level_of_source')}"
""")
HOST = r"""
#include <stdio.h>
#include "libk.h"

int main(void) {
    static float a[2048], b[2048];
    tscript_value text;
    tscript_error error;
    for (int n = 0; n < 2048; n++) a[n] = (float)n;
    if (k_main(a, b, &text, &error)) return puts(error.message) < 0;
    for (int n = 0; n < 2048; n++)
        if (b[n] != (float)(2 * n + 1)) return 1;
    return puts(tscript_string_data(&text)) < 0;
}
"""
WITH_LEVELS = {"headers": ["level.h"], "sources": ["level.c"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"host.c": HOST, "level.h": LEVEL_H, "level.c": LEVEL_C}.items():
        Path(name).write_text(text)


def native_level():
    return {128: 2, 256: 3, 512: 4}[find_compiler().vector_bits]


@needs("qemu-x86_64")
@pytest.mark.parametrize(
    ("compiler", "output"),
    [
        pytest.param(compiler, output, marks=needs(compiler))
        for compiler, output in [("gcc", "libk.so"), ("gcc", "libk.a"), ("clang", "libk.o")]
    ],
)
def test_each_cpu_runs_the_best_copy_that_it_can(compiler, output):
    header = tscript.export(SCRIPT, output, cpu=LEVELS, compiler=compiler, **WITH_LEVELS)
    prefix = "-Dk_main=libk_main" if output.endswith(".o") else ""
    run(f"{compiler} {WARNINGS} {prefix} host.c ./{output} -o host -lm -pthread")
    assert "_for_" not in header.read_text()
    assert run("./host") == f"{native_level()} 2\n"
    assert run("qemu-x86_64 -cpu Haswell host") == "3 2\n"
    assert run("qemu-x86_64 -cpu Nehalem host") == "2 2\n"
    assert run("qemu-x86_64 -cpu qemu64 host") == "this library needs ssse3, which this CPU lacks\n"


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_arm():
    cross = "aarch64-linux-gnu-gcc"
    tscript.export(SCRIPT, "libk.a", cpu="armv8-a,armv8.2-a+dotprod", compiler=cross, **WITH_LEVELS)
    run(f"{cross} {WARNINGS} -static host.c libk.a -o host -lm -pthread")
    assert [run(f"qemu-aarch64 -cpu {cpu} host") for cpu in ("max", "cortex-a53")] == ["3 2\n", "2 2\n"]


def test_python_calls_the_best_copy():
    module = tscript.build(SCRIPT, cpu=LEVELS, **WITH_LEVELS)
    a, b = np.ones((64, 32), "float32"), np.zeros((64, 32), "float32")
    assert module["main"](a, b) == f"{native_level()} 2" and (b == 3).all()
    assert module.manifest.options["cpu"] == "x86-64-v4,x86-64-v3,x86-64-v2"
    with pytest.raises(TypeError, match="main"):
        module["main"](a)


def test_a_model_holds_its_weights_once():
    net = Network()
    hidden = net.relu(net.matmul(net.input(4, 24), weight := net.weight(24, 16)))
    model, told = net.module(net.matmul(hidden, net.weight(16, 8))), []
    tscript.export(model, "libk.so", params=net.weights, cpu=LEVELS[:2], progress=lambda *count: told.append(count))
    net.check(tscript.load("libk.so")["main"])
    assert Path("libk.so").read_bytes().count(weight.value.tobytes()) == 1
    assert told == sorted(told) and told[-1][0] == told[-1][1]


@pytest.mark.parametrize(
    ("given", "ranked"),
    [
        ("x86-64, x86-64-v3 ,x86-64", ["x86-64-v3", "x86-64"]),
        (["haswell", "znver2", "x86-64-v4"], ["x86-64-v4", "znver2", "haswell"]),
        (["haswell", "x86-64-v3"], ["haswell"]),
    ],
)
def test_the_ranking(given, ranked):
    assert ranked_cpus(Options.of({"cpu": given})) == ranked


@pytest.mark.parametrize("compiler", ["cc", pytest.param("clang", marks=needs("clang"))])
@pytest.mark.parametrize("cpu", ["x86-64-v33", "armv8-a", "generic"])
def test_a_name_that_is_no_cpu_of_the_target_is_refused(compiler, cpu):
    with pytest.raises(tscript.BuildError, match=cpu):
        tscript.build(SCRIPT, cpu=["x86-64-v2", cpu], compiler=compiler)


def test_what_cannot_be_done_for_several_cpus():
    with pytest.raises(tscript.BuildError, match="add a level that they all have"):
        tscript.build(SCRIPT, cpu=["znver2", "skylake-avx512"])
    with pytest.raises(tscript.BuildError, match="a file of C is for one CPU"):
        tscript.export(SCRIPT, "k.c", cpu=LEVELS)
    with pytest.raises(tscript.BuildError, match="lowered IR is for one CPU"):
        tscript.lower(SCRIPT, cpu=LEVELS)
    with pytest.raises(tscript.BuildError, match="lowered IR is for one CPU"):
        verify(SCRIPT, cpu=LEVELS)
    for given in ([], "x86-64,", "x86-64 x86-64-v2"):
        with pytest.raises(ValueError, match="`cpu` takes"):
            tscript.build(SCRIPT, cpu=given)
