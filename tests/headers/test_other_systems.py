"""Libraries for macOS, which are linked and not run, and for musl, which are run."""

import platform
from pathlib import Path

import numpy as np
import pytest
from headers.hosts import WARNINGS, needs, on_x86, run

import tscript

# Between them these use threads, the heap, strings, weights, recursion, and each function of the FFI's runtime.
SCRIPT = tscript.parse("""
@I.ir_module
class Module:
    @T.prim_func
    def scale(A: T.Buffer(("n",), "float32"), w: T.Buffer((2,), "float32")):
        held = T.alloc_buffer((len(A),), "float32")
        for i in T.parallel(len(A)):
            held[i] = A[i] * w[0] + T.exp(A[i] - A[i])
        for i in T.parallel(len(A)):
            A[i] = held[len(A) - 1 - i] + w[1]

    @T.prim_func
    def total(A: T.Buffer(("n",), "float32")) -> T.string:
        s = T.float64(0)
        for i in range(len(A)):
            s += A[i]
        return f"{s:.1f}"

    @T.prim_func
    def depth(n: T.int32) -> T.int32:
        digits = T.alloc_buffer((64,), "int8")
        if n == 0:
            return 0
        for i in range(64):
            digits[i] = T.int8(n + i)
        below = Module.depth(n - 1)
        return below + T.int32(digits[below % 64] - T.int8(n + below % 64)) + 1

    @T.prim_func
    def relay(x: T.uint64, thing: T.handle) -> T.handle:
        T.call_packed("listener", x)
        return thing
""")
WEIGHTS = {"w": np.array([2, 10], "float32")}
HOST = r"""
#include <stdio.h>
#include "k.h"

int main(void) {
    static float a[1000];
    int32_t depth;
    tscript_value text;
    tscript_error error;
    for (int n = 0; n < 1000; n++) a[n] = (float)n;
    if (k_scale(a, 1000, &error) || k_total(a, 1000, &text, &error) || k_depth(3000, &depth, &error))
        return puts(error.message) < 0;
    printf("%g %s %d\n", a[0], tscript_string_data(&text), depth);
    return !k_relay(1, text, &text, &error) || puts(error.message) < 0;
}
"""
PRINTED = "2009 1010000.0 3000\nno function is registered as `listener`\n"

MUSL_HEADERS = Path(f"/usr/include/{platform.machine()}-linux-musl")
LIBC = """
    ___chkstk_darwin __assert_rtn __bzero __sched_cpucount __stack_chk_fail __stack_chk_guard _tlv_bootstrap atoi
    bzero clock_gettime dladdr dlopen dlsym expf fclose fflush fgets fopen free fscanf fwrite getenv madvise malloc
    memchr memcmp memcpy memmove memset posix_memalign printf pthread_atfork pthread_attr_destroy pthread_attr_init
    pthread_attr_setdetachstate pthread_attr_setstacksize pthread_cond_broadcast pthread_cond_init pthread_cond_wait
    pthread_create pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock pthread_sigmask puts realloc
    sched_getaffinity sched_yield sigfillset snprintf stdout strchr strcpy strcspn strlen strrchr strspn strstr
    strtod strtof strtol sysconf vsnprintf
"""
LIB_SYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [dyld_stub_binder, {}]
...
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("host.c").write_text(HOST)


def export(output, **options):
    tscript.export(SCRIPT, output, params=WEIGHTS, **options).rename("k.h")


@pytest.fixture(scope="module")
def for_macos(tmp_path_factory):
    """A compiler for an architecture. musl's headers and a list of libc's names stand in for Apple's SDK."""
    sdk = tmp_path_factory.mktemp("sdk")
    (sdk / "usr/lib").mkdir(parents=True)
    (sdk / "usr/include").symlink_to(MUSL_HEADERS)
    (sdk / "usr/lib/libSystem.tbd").write_text(LIB_SYSTEM.format(", ".join(f"_{name}" for name in LIBC.split())))
    return lambda architecture: f"clang --target={architecture}-apple-macos11 -isysroot {sdk} -fuse-ld=lld"


needs_macos_tools = needs("clang", "lld", "llvm-ar", "llvm-objdump", "musl-gcc")


@on_x86
@needs_macos_tools
@pytest.mark.parametrize(("architecture", "output"), [("arm64", "k.o"), ("arm64", "libk.a"), ("x86_64", "libk.dylib")])
def test_a_program_for_macos_links(for_macos, architecture, output):
    compiler = for_macos(architecture)
    export(output, compiler=compiler, **({"cpu": "x86-64-v2,x86-64-v3"} if architecture == "x86_64" else {}))
    run(f"{compiler} {WARNINGS} host.c {output} -o host")
    libraries = [line.split()[0] for line in run("llvm-objdump --macho --dylibs-used host").splitlines()[1:]]
    assert libraries == ["@rpath/libk.dylib"] * output.endswith(".dylib") + ["/usr/lib/libSystem.B.dylib"]


@on_x86
@needs_macos_tools
def test_what_is_refused_for_macos(for_macos):
    calling = tscript.parse('@T.prim_func\ndef f() -> T.int32:\n    return T.call_extern("int32", "_absent")')
    with pytest.raises(tscript.BuildError, match="no library defines: _absent;"):
        tscript.export(calling, "libk.dylib", compiler=for_macos("arm64"))
    with pytest.raises(tscript.BuildError, match="only on x86-64, and on 64-bit Arm under Linux"):
        tscript.export(calling, "libk.dylib", compiler=for_macos("arm64"), cpu="armv8-a,armv8.5-a")
    with pytest.raises(tscript.BuildError, match=r"build a \.a file"):
        tscript.export(calling, "k.o", compiler=for_macos("x86_64"), cpu="x86-64,x86-64-v3")
    with pytest.raises(tscript.BuildError, match=r"a \.dylib is for macOS"):
        tscript.export(calling, "libk.dylib", compiler="clang --target=x86_64-linux-gnu")


@needs("musl-gcc")
@pytest.mark.parametrize(("output", "linking"), [("libk.a", "-static"), ("libk.so", "")])
def test_a_musl_host(output, linking, monkeypatch):
    monkeypatch.setenv("TSCRIPT_THREADS", "3")
    export(output, compiler="musl-gcc")
    run(f"musl-gcc {WARNINGS} {linking} host.c ./{output} -o host")
    assert run("./host") == PRINTED
