"""Outputs: loading them again, and using them from C."""

import shutil
import subprocess
import sys

import pytest

import tscript
from tscript import export

SCRIPT = """
@T.prim_func
def label(name: T.string, n: T.int32) -> T.string:
    scratch = T.alloc_buffer((n + 100,), "int32")
    for i in T.parallel(n + 100):
        scratch[i] = i
    if n == 0:
        return "a static string"
    text = name
    for i in range(n):
        text = f"{text}{scratch[i]}"
        assert i < 5, f"ValueError: {text} is too long"
    return text

@T.prim_func
def doubled(A: T.Buffer(("n",), "float32")):
    out = T.alloc_buffer(A.shape, "float32")
    for i in range(A.shape[0]):
        out[i] = A[i] * 2
    return out
"""
HOST = r"""
#include <stdio.h>
#include "demo.h"

/* TVM-FFI reads the word before an object, as the `delete_space` of a TVMFFIObjectAllocHeader. */
static bool lacks_header(tscript_value value) { return ((void **)value.as.pointer)[-1] != NULL; }

int main(void) {
    tscript_value value;
    tscript_error error;
    for (int n = 0; n < 7; n += 3) {
        if (demo_label(tscript_string("x"), n, &value, &error)) {
            printf("%s: %s\n", error.kind, error.message);
        } else {
            if (lacks_header(value)) return 2;
            puts(tscript_string_data(&value));
            tscript_release(value);
        }
    }
    const float input[] = {1, 2};
    if (demo_doubled(input, 2, &value, NULL) || lacks_header(value)) return 1;
    printf("%g\n", ((float *)tscript_as_tensor(value)->data)[1]);
    tscript_release(value);
    return 0;
}
"""


def constant(value):
    return tscript.parse(f"@T.prim_func\ndef get():\n    T.ret({value!r})")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_c_program_needs_no_runtime_and_leaks_nothing(tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    export(tscript.parse(SCRIPT), tmp_path / "demo.c")
    (tmp_path / "host.c").write_text(HOST)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if compiler == "gcc" else []
    flags = ["-Wall", "-Wextra", "-Werror", *checks, "-lm", "-pthread"]
    subprocess.run([compiler, "host.c", "demo.c", "-o", "host", *flags], cwd=tmp_path, check=True)
    lines = subprocess.run([tmp_path / "host"], check=True, capture_output=True, text=True).stdout.splitlines()
    assert lines[:2] == ["a static string", "x012"] and lines[3] == "4"
    assert lines[2].startswith("ValueError: ") and "x012345 is too long" in lines[2]


def test_a_library_describes_itself_and_a_replaced_one_is_loaded_anew(tmp_path):
    path = tmp_path / "libk.so"
    export(constant("the first string"), path, exact=True)
    first = tscript.load(path)
    export(constant(2), path)
    assert (first["get"](), tscript.load(path)["get"]()) == ("the first string", 2)
    assert first.manifest.options["exact"] and str(first["get"].signature) == "() -> string"
    assert tscript.structural_equal(tscript.parse(first.manifest.source), constant("the first string"))
    assert "int k_get(int32_t *result, tscript_error *error);" in (tmp_path / "libk.h").read_text()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["libk.h", "libk.so"]
    with pytest.raises(KeyError, match="did you mean `get`"):
        first["gets"]


def test_other_files_are_refused(tmp_path):
    library = tscript.build(constant(2)).path.read_bytes()
    for content, message in [
        (b"text", "not a library that tscript built"),
        (library[:-2000], "cut short"),
        (library.replace(b'_format": 1', b'_format": 7'), "has format 7"),
    ]:
        (tmp_path / "other.so").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            tscript.load(tmp_path / "other.so")


def test_the_driver_imports_nothing_heavy():
    code = "import sys, tscript.driver; print({'numpy', 'tvm_ffi'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
