import html
import io
import json
import os
import platform
import pty
import re
import subprocess
import sys

import pytest

import tscript
from tscript.cli import progress
from tscript.cli import tscript as command_line
from tscript.passes import PASS_NAMES
from tscript.tools import findings as findings_module

KERNEL = """
@T.prim_func
def f(A: T.Buffer((4,), "int32"), n: T.int32):  # a comment
    with T.block("b"):
        assert n > 0, "<script>alert(1)</script> & more"
        A[0] = n
"""
FAULTY = """from tvm.script import tir as T
@T.prim_func
def misspelt(x: T.float32):
    T.evaluate(T.sqroot(x))
@T.prim_func
def shadows(A: T.Buffer((4,), "int32")):
    x = 0
    for i in range(4):
        x = x + i
@I.ir_module
class Module:
    @T.prim_func
    def outside(A: T.Buffer((4,), "int32")):
        A[4] = 0
    @T.prim_func
    def vendor():
        T.tvm_storage_sync("shared")
@T.prim_func
def unbound(A: T.Buffer((SIZE,), "int32")):
    A[0] = 0
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(*words, **environment):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | environment
    subprocess.run([sys.executable, "-m", "tscript", *words], stdout=theirs, env=env, check=True)
    output = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return output


def test_print(cli, write):
    function = tscript.parse(KERNEL)
    assert cli("print", write("k.py", KERNEL)) == function.script()
    text = cli("print", "-", "--dialect", "tirx", "--width", "40", stdin=KERNEL)
    assert 'T.sblock("b")' in text
    assert max(map(len, text.splitlines())) <= 40
    tscript.assert_structural_equal(tscript.parse(text), function)
    cli("print", "k.py", "--width", "0", code=2)


@pytest.mark.parametrize("command", ["print", "check"])
def test_colour_follows_no_color(write, command):
    coloured = on_a_terminal(command, write("k.py", KERNEL))
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == on_a_terminal(command, "k.py", NO_COLOR="1")


def test_show_colours_only_a_terminal(monkeypatch, capsys):
    function = tscript.parse(KERNEL)
    monkeypatch.delenv("NO_COLOR", raising=False)
    function.show()
    assert capsys.readouterr().out == function.script() + "\n"
    monkeypatch.setattr(sys, "stdout", terminal := Terminal())
    function.show()
    assert "\x1b[35mdef\x1b[0m \x1b[1mf\x1b[0m" in terminal.getvalue()


def test_text_stays_text_in_a_notebook():
    function = tscript.parse(KERNEL)
    page = function._repr_html_()
    assert set(re.findall(r"</?(\w+)", page)) == {"pre", "code", "span"}
    assert html.unescape(re.sub(r"<[^>]*>", "", page)) == function.script()


def test_check_finds_every_fault_with_no_compiler(cli, write, monkeypatch):
    monkeypatch.setenv("CC", "/no/such/compiler")
    write("folder/helper.py", "x = 1")
    write("folder/good.py", KERNEL)
    write("folder/k.py", FAULTY)
    write("folder/open.py", "@T.prim_func\ndef f(:")
    findings = json.loads(cli("check", "folder", "--format", "json", code=1))
    assert [(each["file"], each["line"], each["severity"]) for each in findings] == [
        ("folder/k.py", 4, "error"),
        ("folder/k.py", 9, "warning"),
        ("folder/k.py", 14, "error"),
        ("folder/k.py", 17, "error"),
        ("folder/k.py", 19, "error"),
        ("folder/open.py", 2, "error"),
    ]
    assert findings[4]["hint"] == "add -D SIZE=VALUE"
    text = cli("check", "folder", "-D", "SIZE=4", code=1)
    assert "folder/k.py:4:18: error: there is no `T.sqroot`" in text
    assert text.endswith("checked 3 files: 4 errors, 1 warning\n")


def test_check_goes_on_after_a_faulty_statement(cli):
    kernel = KERNEL + '    A[0] = cuont\n    A[1] = "one"\n    A[2, 0] = n\n'
    findings = json.loads(cli("check", "-", "--format", "json", stdin=kernel, code=1))
    assert [each["line"] for each in findings] == [7, 8, 9]


def test_check_passes_warnings_and_fails_without_a_script(cli, write):
    assert "0 errors, 1 warning" in cli("check", write("k.py", FAULTY) + ":shadows")
    assert json.loads(cli("check", "-", "--format", "json", stdin=KERNEL)) == []
    assert "there is no @T.prim_func" in cli("check", write("empty.py", "x = 1"), code=1)


def test_private_functions_are_no_fault(cli):
    private = "@T.prim_func(private=True)\ndef {}(A: T.Buffer((4,))):\n    A[0] = 1.0\n"
    members = "".join(f"    {line}\n" for name in "fg" for line in private.format(name).splitlines())
    assert "0 errors" in cli("check", "-", stdin=f"@I.ir_module\nclass Module:\n{members}")


def test_the_progress_bar_is_for_terminals_and_is_erased(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert list(progress.progress("abc")) == ["a", "b", "c"]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    list(progress.progress("abc"))
    assert terminal.getvalue().endswith(f"\r[{'#' * 20}{'-' * 10}] 2/3\r\x1b[K")


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("trace k/0.py", f"1/{len(PASS_NAMES)}"),
        ("bench k/0.py --arg n=1 --seconds 0", "unoptimised"),
        *(
            (f"{command} k", "1/2")
            for command in ("check", "diff", "roundtrip", "trace", "verify", "migrate --to tirx")
        ),
    ],
)
def test_long_commands_show_the_bar(write, monkeypatch, words, label):
    write("k/0.py", KERNEL)
    write("k/1.py", KERNEL)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert not command_line.main(words.split(), standalone_mode=False)
    *bars, erased = terminal.getvalue().rpartition("\x1b[K")[0].split("\r")
    assert any(bar.endswith(f"] {label}") for bar in bars) and not erased


def test_check_builds_a_repeated_program_once_but_reports_faults_in_each_file(cli, write, monkeypatch):
    built, build_faults = [], findings_module.build_faults
    monkeypatch.setattr(findings_module, "build_faults", lambda *args: built.append(args) or build_faults(*args))
    for number, index in enumerate([0, 0, 4, 4, 0]):
        write(f"dumps/{number}.py", "\n" * number + f"@T.prim_func\ndef f(A: T.Buffer(4)):\n    A[{index}] = 0")
    found = json.loads(cli("check", "dumps", "--format", "json", code=1))
    assert [(each["file"], each["line"]) for each in found] == [("dumps/2.py", 5), ("dumps/3.py", 6)]
    assert len(built) == 3


MODEL = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def copy(A: T.Buffer(4), B: T.Buffer(4)):
        for i in range(4):
            B[i] = A[i]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        y = {}
        return y
"""


def test_check_reads_the_relax_of_each_file_though_their_kernels_are_the_same(cli, write):
    call = 'R.call_tir(Module.copy, (x,), R.Tensor(({},), "float32"))'
    for number, value in enumerate(["R.nn.relu(x)", call.format(4), call.format(5), "R.nn.relu(x)"]):
        write(f"d/{number}.py", MODEL.format(value))
    found = [(each["file"], each["severity"]) for each in json.loads(cli("check", "d", "--format", "json", code=1))]
    assert found == [("d/0.py", "warning"), ("d/2.py", "error"), ("d/3.py", "warning")]
    alone = MODEL[MODEL.index("    @R.function") :].format("R.nn.relu(x)")
    assert "`main` is not built" in cli("check", write("alone.py", f"@I.ir_module\nclass Module:\n{alone}"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names levels of x86-64")
def test_commands_and_lists_of_cpus(cli, write):
    file = write("k.py", KERNEL)
    assert "0 errors" in cli("check", file, "--cpu", "x86-64-v2,x86-64-v3")
    assert "which is for one CPU" in cli("lower", file, "--cpu", "x86-64-v2,x86-64-v3", code=2)
    printed = cli("lower", file, "--cpu", "x86-64-v2", "--cpu", "x86-64-v3")
    assert "write --cpu x86-64-v2,x86-64-v3" in printed and '"vector_bits": 256' in printed


def test_a_name_in_a_folder_does_not_stop_at_an_unreadable_file(cli, write):
    write("k/0.py", "# coding: no-such-encoding" + KERNEL)
    write("k/1.py", KERNEL)
    assert "checked 2 files: 1 error" in cli("check", "k:f", code=1)
