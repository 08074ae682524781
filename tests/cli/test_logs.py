"""Logs of TVM's PrintAfterAll and PrintBeforeAll, and dumps that are too large to interpret."""

from pathlib import Path

import pytest

MODULE = """\
# from tvm.script import ir as I
# from tvm.script import tir as T

@I.ir_module
class Module:
    @T.prim_func
    def main(A: T.Buffer((4,), "int32")):
        for i in range(4):
            A[i] = {}
"""
TIRX = '{} Running Pass: transform.PassInfo(opt_level=0, name="{}", required=(), traceable=False)\n'
CLASSIC = "{} Running Pass: The meta data of the pass - pass name: {}, opt_level: 0, required passes: []\n\n"
PASSES = ["tir.Bind", "tir.Simplify", "tir.Narrow", "tir.Simplify"]
VALUES = ["A[i] * 2", "A[i] * 2", "A[i] + A[i]", "A[i] * 3", "A[i] * 3"]  # before the first, and after each


def log(whens=("After",), heading=TIRX):
    entries = [
        heading.format(when, name) + MODULE.format(VALUES[at + (when == "After")])
        for at, name in enumerate(PASSES)
        for when in whens
    ]
    return "Loading the model (it's slow)\n" + "[10:00:00] warning: it's odd\n".join(entries) + "Done (1 s\n  really"


@pytest.mark.parametrize("heading", [TIRX, CLASSIC], ids=["tirx", "classic"])
@pytest.mark.parametrize("whens", [["After"], ["Before"], ["Before", "After"]], ids="+".join)
def test_verify_names_the_pass(cli, write, whens, heading):
    output = cli("verify", write("passes.log", log(whens, heading)), code=1)
    assert "_tir.Narrow`: A[" in output and "not read" not in output


def test_a_log_in_other_forms(cli, write):
    Path("windows.txt").write_bytes(log().replace("\n", "\r\n").encode("utf-8-sig"))
    Path("powershell.txt").write_bytes(log().encode("utf-16"))
    Path("junk.txt").write_bytes(b"caf\xe9\n" + log().encode())
    for words in (["windows.txt"], ["powershell.txt"], ["junk.txt"], ["-"], ["-", "main"], ["junk.txt:main"]):
        assert "002_tir.Narrow" in cli("verify", *words, stdin=log(), code=1)


def test_the_other_commands(cli, write):
    write("passes.log", log())
    output = cli("diff", "passes.log", code=1)
    assert "=== 001_tir.Simplify" in output and "2 of the 3 passes" in output
    assert "4 definitions" in cli("roundtrip", "passes.log")
    cli("trace", "passes.log", "-o", "trace.html")
    assert "002_tir.Narrow" in Path("trace.html").read_text()
    assert "no logs" in cli("migrate", "passes.log", "--to", "tirx", "--write", code=2)
    assert "pick one, as in passes.log@003_tir.Simplify" in cli("print", "passes.log", code=2)


@pytest.mark.parametrize("dumps", ["passes.log", "dumps"])
def test_a_stage_is_picked_by_its_pass(cli, write, dumps):
    write("passes.log", log())
    for at, name in enumerate(PASSES):
        write(f"dumps/{at:03}_{name}.py", MODULE.format(VALUES[at + 1]))
    assert "[3, 6, 9, 0]" in cli("run", f"{dumps}@Narrow:main", "--interpret", "[1, 2, 3, 0]")
    assert "A[i] + A[i]" in cli("print", f"{dumps}@1")
    cli("diff", f"{dumps}@tir.Narrow", f"{dumps}@003")
    cli("diff", "passes.log", "dumps")
    assert "may mean 001_tir.Simplify or 003_tir.Simplify" in cli("print", f"{dumps}@Simplify", code=2)
    assert "did you mean `Narrow`" in cli("print", f"{dumps}@Narow", code=2)


def test_an_error_has_its_line_in_the_log(cli, write):
    text = log().replace("A[i] + A[i]", "missing")
    line = text[: text.index("missing")].count("\n") + 1
    assert f"passes.log:{line}:" in cli("roundtrip", write("passes.log", text), code=1)
    assert f"passes.log@001_tir.Simplify: not read: line {line}" in cli("verify", "passes.log", code=1)


def test_python_that_quotes_a_log_is_no_log(cli, write):
    assert "A[i] = 1" in cli("print", write("k.py", f"'''\n{TIRX.format('After', 'x')}'''\n{MODULE.format(1)}"))


LARGE = """
@T.prim_func
def main(A: T.Buffer((200, 200)), B: T.Buffer((200,))):
    for i, j, k in T.grid(200, 200, 200):
        B[i] += {}
"""


def test_dumps_past_the_budget_are_compared_as_c(cli, write):
    fused = 'T.call_llvm_pure_intrin("float32", "llvm.fmuladd", A[i, k], A[k, j], T.float32(0))'
    write("dumps/0_first.py", LARGE.format("A[i, k] * A[k, j]"))
    write("dumps/1_fused.py", LARGE.format(fused))
    assert "2 forms agree (2 of them compared as unoptimised C" in cli("verify", "dumps")
    for term, detail in (("A[i + 1, k]", "it raises IndexError"), ("A[i, k] * A[j, k]", "B[0] is")):
        write("dumps/2_wrong.py", LARGE.format(term))
        output = cli("verify", "dumps", code=1)
        assert f"`2_wrong`: {detail}" in output and "unoptimised C" in output
