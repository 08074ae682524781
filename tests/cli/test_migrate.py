import textwrap
from pathlib import Path

import pytest

from tscript import ScriptError
from tscript.tools.migrate import migrate

CLASSIC = """\
# coding: latin-1
import sys
from tvm.script import ir as I, tir as T  # the namespaces

N = 8  # größe, and T.block in a comment


@T.prim_func
def double(A: T.Buffer((N,), "float32"), B: T.Buffer((N,), "float32")):
    T.func_attr({'tir.noalias': True})
    C = T.alloc_buffer( (N,) )   # scratch
    for i in range(N):
        with T.block("T.block"):
            vi = T.axis.spatial(N, i)
            x = A[vi]
            y: T.float32 = (x  # twice
                            + x)
            B[vi] = y


print("T.block", file=sys.stderr)"""
TIRX = (
    CLASSIC.replace("tir as", "tirx as")
    .replace("prim_func", "prim_func(s_tir=True)")
    .replace("'tir.", "'tirx.")
    .replace("T.alloc_", "T.sblock_alloc_")
    .replace("T.block(", "T.sblock(")
    .replace("x = A", "x: T.let = A")
    .replace("y: T.float32", "y: T.let[T.float32]")
)


def kernel(dialect, body, package="tvm.script"):
    module, options = ("tirx", "(s_tir=True)") if dialect == "tirx" else ("tir", "")
    head = f"from {package} import {module} as T\nN = 4\n@T.prim_func{options}\n"
    return head + 'def f(A: T.Buffer((8,), "int32"), n: T.int32):\n' + textwrap.indent(body, "    ") + "\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_what_must_change_changes(cli, line_end):
    classic, tirx = (text.replace("\n", line_end).encode("latin-1") for text in (CLASSIC, TIRX))
    file = Path("k.py")
    file.write_bytes(classic)
    file.chmod(0o751)
    Path("link.py").symlink_to(file)
    assert '+        with T.sblock("T.block"):' in cli("migrate", "k.py", "--to", "tirx")
    assert file.read_bytes() == classic
    assert "1 file converted" in cli("migrate", "link.py", "--to", "tirx", "--write")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (tirx, 0o751)
    assert "1 file already in tirx" in cli("migrate", "k.py", "--to", "tirx", "--write")
    cli("migrate", "k.py", "--to", "classic", "--write")
    assert file.read_bytes() == classic
    assert sorted(path.name for path in Path().iterdir()) == ["k.py", "link.py"]


@pytest.mark.parametrize(
    ("classic", "tirx"),
    [
        ("x, y = n, (A[0] + 1)", "x, y = T.bind(n), T.bind((A[0] + 1))"),
        ("x = 1; m = T.meta_var(2); A[m] = x", "x: T.let = 1; m = T.meta_var(2); A[m] = x"),
        ("x = 0\nif n > 0:\n    x = x + 1", "x: T.let = 0\nif n > 0:\n    x: T.let = x + 1"),
        ("x = T.LetStmt(n)", "x = T.bind(n)"),
        ("T.ret(n)  # done", "return n  # done"),
        ("T.evaluate(T.ret(n))", "return n"),
        ("T.ret(\n    n  # done\n)", "return (\n    n  # done\n)"),
        ("T.evaluate(\n    T.ret(n)\n)", "return (\n    (n)\n)"),
        ("A[0:N] = A[n : n + N] + A[:8:2]", "A[0:N] = A[T.Ramp(n, 1, N)] + A[T.Ramp(0, 2, 4)]"),
        ("A[0] = A[2:3]", "A[0] = A[2]"),
        ('p = T.allocate([N], "int8", "local")', 'p = T.alloc_buffer([N], "int8", scope="local").data'),
        ('B = T.Buffer(8, "int32", data=A.data)\nB[0] = 1', 'B = T.decl_buffer(8, "int32", data=A.data)\nB[0] = 1'),
        (
            'B = T.decl_buffer(8, "int8", None, [], 0, "local")',
            'B = T.decl_buffer(8, "int8", None, [], 0, scope="local")',
        ),
        ("with T.LetStmt(n) as x: A[0] = x\nA[1] = 0", "x = T.bind(n); A[0] = x\nA[1] = 0"),
        ('with T.Assert(n > 0, "no"):\n    A[0] = 1\nA[1] = 0', 'T.Assert(n > 0, "no")\nA[0] = 1\nA[1] = 0'),
        (
            'T.func_attr({"target": T.target("cuda -libs=a,b", host="llvm -opt-level=0 -fast-math")})',
            'T.func_attr({"target": T.target({"kind": "cuda", "libs": ["a", "b"]}, '
            'host={"kind": "llvm", "opt-level": 0, "fast-math": True})})',
        ),
        ("@T.macro\ndef m(v):\n    x = v\nm(n + 1)", "@T.macro\ndef m(v):\n    x: T.let = v\nm(n + 1)"),
    ],
)
def test_to_tirx(classic, tirx):
    assert migrate(kernel("classic", classic), "tirx").text == kernel("tirx", tirx)


@pytest.mark.parametrize(
    ("tirx", "classic"),
    [
        ("x = n + 1\nA[0] = x", "x = n + 1\nA[0] = x"),
        ("x: T.let[T.i32] = n", "x: T.int32 = n"),
        ("T.Return(T.BitwiseAnd(n, n))", "T.ret(T.bitwise_and(n, n))"),
        ("B = T.alloc_buffer((N,))", "B = T.decl_buffer((N,))"),
        ('B = T.alloc_local((N,), "int8")', 'B = T.decl_buffer((N,), "int8", scope="local")'),
    ],
)
def test_to_classic(tirx, classic):
    assert migrate(kernel("tirx", tirx), "classic").text == kernel("classic", classic)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from tvm.script import tir\n@tir.prim_func",
            "from tvm.script import tirx as tir\n@tir.prim_func(s_tir=True)",
        ),
        ("import tvm.script.tir as X\n@X.prim_func", "import tvm.script.tirx as X\n@X.prim_func(s_tir=True)"),
        (
            "# from tvm.script import tir as T\n@T.prim_func(private=True)",
            "# from tvm.script import tirx as T\n@T.prim_func(private=True, s_tir=True)",
        ),
    ],
)
def test_imports_and_decorators(before, after):
    function = "\ndef f():\n    pass\n"
    assert migrate(before + function, "tirx").text == after + function
    assert migrate(after + function, "classic").text == before + function


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_body_of_a_with_moves_out_with_its_comments(line_end):
    classic = """\
with T.allocate([N], "int32", "local") as p:  # raw
    # a view
    with T.decl_buffer(N, "int32", p) as B:
        B[0] = (n +
                1)
        assert n > 0, '''two
        lines'''
        # last
    with T.LetStmt(n) as x:
        A[0] = x
A[1] = 0"""
    tirx = """\
p = T.alloc_buffer([N], "int32", scope="local").data  # raw
# a view
B = T.decl_buffer(N, "int32", p)
B[0] = (n +
        1)
assert n > 0, '''two
        lines'''
# last
x = T.bind(n)
A[0] = x
A[1] = 0"""
    old, new = (each.replace("\n", line_end) for each in (kernel("classic", classic), kernel("tirx", tirx)))
    assert migrate(old, "tirx").text == new


def test_kernels_that_a_harness_decorates_are_converted_with_a_warning():
    cases = """
class TestFold(tvm.testing.CompareBeforeAfter):
    def before(A: T.Buffer(N, "int32")):
        x = A[0]
        A[1] = x

    def expected():
        y = 1
        T.evaluate(y)

    def plain_python():
        z = T.int32(1)
        return z
"""
    migration = migrate(kernel("classic", "pass") + cases, "tirx")
    assert migration.text == kernel("tirx", "pass") + cases.replace("x =", "x: T.let =").replace("y =", "y: T.let =")
    [warning] = migration.warnings
    assert (warning.span.text, warning.message[:11]) == ("before", "2 functions")
    assert "T.prim_func(s_tir=True)" in warning.hint


def test_the_bases_of_a_class_are_not_unbound_names():
    inner = "import tvm\nclass Case(tvm.testing.Base):\n    @tvm.script.ir_module\n    class Module:\n"
    inner += "        @T.prim_func{}\n        def f():\n            pass\n"
    converted = migrate(kernel("classic", "pass") + inner.format(""), "tirx").text
    assert converted == kernel("tirx", "pass") + inner.format("(s_tir=True)")


def test_a_tscript_file_keeps_its_mutable_variables():
    body = "x = 0\nx += n\nA[0] = x"
    assert migrate(kernel("classic", body, "tscript"), "tirx").text == kernel("tirx", body, "tscript")
    assert migrate(kernel("tirx", body, "tscript"), "classic").text == kernel("classic", body, "tscript")


@pytest.mark.parametrize(
    ("source", "body", "line", "message"),
    [
        ("classic", "with T.LetStmt(n) as x, T.LetStmt(x) as y:\n    A[0] = y", 5, "T.LetStmt under `with`"),
        ("classic", "if N > 4:\n    with T.LetStmt(n) as x:\n        A[0] = x", 6, "T.LetStmt under `with`"),
        ("classic", "with T.LetStmt(1) as n:\n    A[0] = n", 5, "`n` is bound twice"),
        ("classic", "with T.LetStmt(1) as x:\n    A[0] = x\n" * 2, 7, "`x` is bound twice"),
        ("classic", "for i in range(2):\n    with T.LetStmt(1) as x:\n        i = x", 7, "`i` is bound twice"),
        ("classic", "if n > 0:\n    with T.LetStmt(1) as n:\n        A[0] = n\n    A[1] = n", 8, "mean something else"),
        ("classic", "with T.LetStmt(1) as N:\n    A[0] = N\nA[1] = N", 7, "would mean something else"),
        (
            "classic",
            'with T.LetStmt(n) as x:\n    T.attr(0, "k", x)\n    A[0] = x\nA[1] = 0',
            5,
            "would mean something else",
        ),
        ("classic", 'p = T.allocate_const([1], "int8", [1])', 5, "does not have T.allocate_const"),
        ("classic", 'T.func_attr({"target": T.target("llvm" + " -mcpu=x")})', 5, "options in a target's string"),
        ("classic", 'p: T.handle("void") = A.data', 5, "cannot express"),
        ("classic", "p: T.handle = T.address_of(A[0])", 5, "change a pointer's type"),
        ("classic", "A[0] = 1\nif N > 4:\n    x = n", 7, "no kernel reaches this binding"),
        ("classic", "A[0] = 1\nx = y = n + 1", 6, "would mean something else"),
        ("classic", "A[0] = SIZE", 5, "`SIZE` is not defined"),
        ("tirx", "x = 0\nfor i in range(4):\n    x = x + i", 7, "does not have mutable variables"),
        ("tirx", "x: T.int64 = n", 5, "in the classic dialect, a variable of type int64"),
        ("tirx", 'B = T.decl_buffer(("n",), "int32", A.data)', 5, "sizes written as strings"),
    ],
)
def test_what_cannot_be_converted_is_listed_by_line(source, body, line, message):
    with pytest.raises(ScriptError) as caught:
        migrate(kernel(source, body), "classic" if source == "tirx" else "tirx")
    assert any(error.line == line and message in error.message for error in caught.value.errors), caught.value


def test_a_file_with_a_problem_is_left_alone(cli, write):
    good = kernel("classic", "x = n")
    bad = good + 'def helper():\n    return T.block("b")\ndef bare(n: T.int32):\n    x = n\nbare(1)\n'
    write("folder/good.py", good + "import tvm.tir\n")
    write("folder/bad.py", bad)
    write("folder/other.py", "x = 1")
    output = cli("migrate", "folder", "--to", "tirx", "--write", code=1)
    assert "bad.py:7:12: error: T.block must change" in output
    assert "bad.py:8:5: error: `bare` has no @T.prim_func" in output
    assert "good.py:6:8: warning: the Python around the kernels uses `tvm.tir`" in output
    assert output.endswith("1 file converted, 1 file left alone\n")
    assert Path("folder/bad.py").read_text() == bad


def test_misuse(cli, write):
    assert "+@T.prim_func(s_tir=True)" in cli("migrate", "-", "--to", "tirx", stdin=kernel("classic", "pass"))
    cli("migrate", "-", "--to", "tirx", "--write", code=2)
    cli("migrate", write("k.py", CLASSIC) + ":double", "--to", "tirx", code=2)
    assert "there is no @T.prim_func" in cli("migrate", write("empty.py", ""), "--to", "tirx", code=1)


def test_length_has_no_limit():
    body = "x0 = " + " + ".join(["n"] * 5000) + "".join(f"\nx{k + 1} = x{k} + 1" for k in range(1100))
    assert migrate(kernel("classic", body), "tirx").text.count(": T.let = ") == 1101
