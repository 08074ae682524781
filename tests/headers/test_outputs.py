"""What a C host gets: each kind of file, for each compiler and machine."""

import contextlib

import pytest
from clang import cindex
from headers.hosts import WARNINGS, needs, on_x86, run

import tscript
from tscript.machine.toolchain import find_compiler

KERNELS = tscript.parse("""
@T.prim_func
def main(A: T.Buffer((64, 32), "float32"), B: T.Buffer((64, 32), "float32")):
    for i in T.parallel(64):
        for j in T.vectorized(32):
            B[i, j] = A[i, j] * 2 + T.exp(A[i, j] - A[i, j])

@T.prim_func
def greet(name: T.string, x: T.float32) -> T.string:
    return f"{name} got {x:.2f}"
""")
OTHER = tscript.parse("""
@T.prim_func
def main(A: T.Buffer((9,), "int32")) -> T.int32:
    for i in T.parallel(9):
        A[i] = i * i
    return A[8]
""")
HOST = r"""
#include <stdio.h>
#include "libone.h"
#ifdef BOTH
#include "two.h"
#endif

int main(void) {
    static float a[2048], b[2048];
    tscript_value text;
    tscript_error error;
    for (int n = 0; n < 2048; n++) a[n] = (float)n;
    if (one_main(a, b, &error) || one_greet(tscript_string("C"), b[2047], &text, &error))
        return printf("%s: %s\n", error.kind, error.message) < 0;
    for (int n = 0; n < 2048; n++)
        if (b[n] != (float)(2 * n + 1)) return 1;
    puts(tscript_string_data(&text));
    tscript_release(text);
#ifdef BOTH
    int32_t squares[9], last;
    return two_main(squares, &last, NULL) || last != 64;
#endif
}
"""
GREETING = "C got 4095.00\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "host.c").write_text(HOST)
    return tmp_path


@pytest.mark.parametrize(
    ("compiler", "first", "second"),
    [
        pytest.param("gcc", "libone.a", "two.o", marks=needs("gcc")),
        pytest.param("clang", "libone.so", "two.c", marks=needs("clang")),
    ],
)
def test_two_outputs_link_into_one_program(compiler, first, second):
    tscript.export(KERNELS, first, compiler=compiler)
    tscript.export(OTHER, second, compiler=compiler)
    run(f"{compiler} {WARNINGS} -DBOTH host.c ./{first} {second} -o host -lm -pthread")
    assert run("./host") == GREETING


@needs("c++")
def test_the_header_is_strict_c_and_cpp():
    tscript.export(KERNELS, "libone.c")
    run(f"cc {WARNINGS} -std=c99 -pedantic -fsyntax-only libone.h")
    run(f"c++ {WARNINGS} -std=c++11 -pedantic -fsyntax-only -x c++ libone.h")


@needs("ldd", "nm")
def test_a_library_needs_only_libc_and_without_threads_no_pthreads():
    tscript.export(KERNELS, "libone.so")
    allowed = ("linux-vdso", "libc.", "libm.", "libpthread.", "libdl.", "/lib")
    assert all(line.strip().startswith(allowed) for line in run("ldd libone.so").splitlines())
    assert "pthread_create" in run("nm -u libone.so")
    tscript.export(KERNELS, "libone.a", threads=False)
    assert "pthread" not in run("nm -u libone.a") and "dlopen" not in run("nm -u libone.a")
    run("cc host.c libone.a -o host -lm")
    assert run("./host") == GREETING


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_cross_compiling(monkeypatch):
    monkeypatch.setenv("TSCRIPT_THREADS", "3")
    cross = "aarch64-linux-gnu-gcc"
    text = tscript.lower(KERNELS, compiler=cross).script()
    assert "T.Ramp(" in text and '"vector_bits": 128' in text
    tscript.export(KERNELS, "libone.a", compiler=cross, cpu="armv8.2-a+dotprod")
    run(f"{cross} {WARNINGS} -static host.c libone.a -o host -lm -pthread")
    assert run("qemu-aarch64 -cpu max host") == GREETING
    assert "which this CPU lacks" in run("qemu-aarch64 -cpu cortex-a53 host")


@on_x86
@pytest.mark.parametrize(
    "compiler", [pytest.param(name, marks=needs(name, "qemu-x86_64")) for name in ("gcc", "clang")]
)
def test_a_cpu_that_lacks_instructions_gets_an_error(compiler):
    tscript.export(KERNELS, "libone.a", compiler=compiler, cpu="x86-64-v4")
    run(f"{compiler} host.c libone.a -o host -lm -pthread")
    for cpu, lacks in [("Nehalem", "avx"), ("Haswell", "avx512f")]:
        printed = run(f"qemu-x86_64 -cpu {cpu} host")
        assert printed == f"RuntimeError: this library needs {lacks}, which this CPU lacks\n"


@on_x86
@needs("qemu-x86_64")
def test_the_check_of_the_cpu_runs_on_the_oldest_one():
    """The compiler is CC. One that knows diamondrapids uses APX even to push registers."""
    for cpu in ("diamondrapids", "sapphirerapids"):
        with contextlib.suppress(tscript.BuildError):
            find_compiler(cpu=cpu)
            break
    tscript.export(KERNELS, "libone.a", cpu=cpu)
    run("cc host.c libone.a -o host -lm -pthread")
    assert run("qemu-x86_64 -cpu qemu64 host") == "RuntimeError: this library needs ssse3, which this CPU lacks\n"


@on_x86
def test_the_check_of_the_cpu_turns_apx_off():
    tscript.export(KERNELS, "libone.c")
    [entry] = [line for line in run("cc -E -P -D__APX_F__ libone.c").splitlines() if "int __tvm_ffi_main(" in line]
    assert "no-apxf" in entry


@on_x86
def test_the_vector_width_follows_the_target():
    for cpu, bits in [("x86-64", 128), ("x86-64-v3", 256), ("x86-64-v4", 512)]:
        assert f'"vector_bits": {bits}' in tscript.lower(OTHER, cpu=cpu).script()
    with pytest.raises(tscript.BuildError, match="no-such-cpu"):
        tscript.build(OTHER, cpu="no-such-cpu")


def test_a_failed_build_leaves_the_old_output(folder):
    tscript.export(OTHER, "k.so")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(tscript.BuildError):
        tscript.export(KERNELS, "k.so", libraries=["not_installed"])
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


EVERY_TYPE = """
@T.prim_func
def handles(thing: T.handle, raw: T.handle("void"), table: T.handle("handle"), p: T.handle("int8")) -> T.handle("void"):
    return raw

@T.prim_func
def scalars(a: T.bool, b: T.uint16, d: T.float16, e: T.float64, f: T.string, g: T.int32 | T.string) -> T.bool:
    return a

@T.prim_func
def tensors(A: T.Buffer(("m", "n"), "float64"), B: T.Buffer(("n",), "float16"), C: T.Buffer((1,), "bool")):
    B[0] = A[0, 0]
    out = T.alloc_buffer((2,), "int32")
    return out
"""
C_SCALARS = {"bool": "bool", "float16": "float", "float64": "double", "void": "void", "handle": "void *"}


def c_type(value, written=True):
    if value.kind in ("string", "variant", "object"):
        return "tscript_value"
    stored = {"bool": "uint8_t", "float16": "uint16_t"} if value.kind != "scalar" else {}
    name = stored.get(value.dtype) or C_SCALARS.get(value.dtype) or f"{value.dtype}_t"
    if value.kind == "scalar":
        return name
    return f"const {name} *" if value.kind == "tensor" and not written else f"{name} *"


def test_each_prototype_agrees_with_its_signature():
    script = tscript.parse(EVERY_TYPE)
    tscript.export(script, "k.c")
    unit = cindex.Index.create().parse("k.h", [f"-isystem{each}" for each in find_compiler().system_folders()])
    assert not list(unit.diagnostics)
    declared = {cursor.spelling: cursor for cursor in unit.cursor.get_children()}
    for name in script:
        signature, function = script[name].signature, declared[f"k_{name}"]
        sizes = dict.fromkeys(size for param in signature.params for size in param.type.shape if isinstance(size, str))
        result = "tscript_value" if signature.result.kind == "tensor" else c_type(signature.result)
        expected = [(param.name, c_type(param.type, param.written)) for param in signature.params]
        expected += [(size, "int32_t") for size in sizes] + [("result", f"{result} *"), ("error", "tscript_error *")]
        found = [(arg.spelling, arg.type.spelling.replace("_Bool", "bool")) for arg in function.get_arguments()]
        assert found == [(param, spelling.replace("* *", "**")) for param, spelling in expected]
        assert function.result_type.spelling == "int"


def test_an_object_file_needs_no_linker():
    tscript.export(KERNELS, "one.o", compiler="cc -Wl,--no-such-option").rename("libone.h")
    run("cc host.c one.o -o host -lm -pthread")
    assert run("./host") == GREETING
