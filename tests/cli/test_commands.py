"""`tscript lower`, `roundtrip` and `diff`, and what all commands share."""

import re
import subprocess
import sys

import pytest
from cli.scripts import ADD, DUMP, FACTORY, PASSES, SIGN

import tscript
from tscript.cli import COMMANDS
from tscript.passes import PASS_NAMES


def test_lower_lists_stops_and_shows_each(cli, write):
    write("k.py", ADD)
    assert cli("lower", "--list").split() == list(PASS_NAMES)
    assert cli("lower", "k.py") == tscript.lower(tscript.parse(ADD)).script()
    flat = cli("lower", "k.py", "--after", "flatten", "--unchecked")
    assert flat == tscript.lower(tscript.parse(ADD), "flatten", checked=False).script()
    each = cli("lower", "k.py", "--each")
    assert [line.split()[2].rstrip(":") for line in each.split("\n") if line.startswith("# after")] == list(PASS_NAMES)
    assert "# after lower_blocks: no change" in each
    assert "did you mean `flatten`" in cli("lower", "k.py", "--after", "flaten", code=2)
    assert "already lowered past" in cli("lower", "-", "--after", "lower_blocks", stdin=flat, code=2)


def test_a_users_pass(cli, write):
    write("k.py", ADD)
    write("mine.py", PASSES)
    doubled = cli("lower", "k.py", "--pass", "mine:double@lower_blocks")
    assert cli("run", "-", "[1]", "2", stdin=doubled) == "B = [0, 6]\n"
    assert "lower_blocks\ndouble\n" in cli("lower", "--list", "--pass", "mine:double@lower_blocks")
    assert f"{len(PASS_NAMES) + 1} lowered stages" in cli("roundtrip", "k.py", "--pass", "mine:double")
    for command in ("lower", "roundtrip"):
        output = cli(command, "k.py", "--pass", "mine:repeat", code=1)
        assert "the pass `repeat` gave ill-formed IR: `i` is defined twice" in output
        assert re.search(r"\n>[ \d]+\| +for i in range\(n\):", output)
        assert "raised ZeroDivisionError at" in cli(command, "k.py", "--pass", "mine:crash", code=1)
    assert "MODULE:NAME" in cli("lower", "k.py", "--pass", "mine.py", code=2)


def test_roundtrip_sums_up_a_folder(cli, write):
    write("dumps/0.py", DUMP)
    write("dumps/deeper/1.py", SIGN + SIGN)
    write("dumps/notes.py", "print('no script')")
    write("dumps/.hidden/2.py", SIGN)
    assert cli("roundtrip", "dumps").split("\n") == [
        "checked 2 files",
        "read back the same: 3 definitions, 5 tensor functions and 1 Relax function",
        "only carried along, as text: 1 metadata placeholder",
        "skipped, having no script: 1 other file",
        "",
    ]
    assert "1 definition and 2 tensor functions" in cli("roundtrip", "dumps:next", "--dialect", "tirx")


def test_roundtrip_goes_on_after_a_finding(cli, write):
    write("k/a.py", SIGN.replace("T.float32", "T.flaot32") + FACTORY + ADD)
    write("k/b.py", "# coding: no-such-encoding" + SIGN)
    output = cli("roundtrip", "k", "--lowered", code=1)
    assert "FAILED k/a.py:sign" in output
    assert "FAILED k/a.py:make.ends" in output
    assert "read back the same: 1 definition" in output
    assert "1 unbound kernel" in output
    assert "1 faulty definition and 1 faulty input" in output


def test_diff_ignores_names_and_shows_both_scripts(cli, write):
    write("a.py", ADD)
    assert cli("diff", "a.py", write("b.py", ADD.replace("A", "X").replace("k", "step"))) == ""
    output = cli("diff", "a.py", write("c.py", ADD.replace("+ k", "- k")), code=1)
    assert [line[0] for line in output.split("\n") if "B[i + 1] =" in line] == [">", ">"]
    write("d.py", ADD.replace("range(n)", "range(1 + (n - 1))"))
    cli("diff", "a.py", "d.py", code=1)
    cli("diff", "a.py", "d.py", "--loose")
    cli("diff", write("both.py", ADD + ADD.replace("def add", "def twin")) + ":add", "both.py:twin")
    assert "`twin` is only in both.py" in cli("diff", "a.py", "both.py", code=1)


@pytest.mark.parametrize("options", [[], ["--loose"]])
def test_diff_pairs_picked_functions_and_shows_each_under_its_own_name(cli, write, options):
    script = """
@T.prim_func(private=True)
def helper(x: T.int32) -> T.int32:
    return x
@T.prim_func
def {0}(x: T.int32) -> T.int32:
    return {0}(x - {1}) + {2}
"""
    for last in ("x", "helper(x)"):
        write("a.py", script.format("f", 1, last))
        assert cli("diff", "a.py:f", write("b.py", script.format("g", 1, last)) + ":g", *options) == ""
        output = cli("diff", "a.py:f", write("b.py", script.format("g", 2, last)) + ":g", *options, code=1)
        _, left, right = output.split("\n--- ")
        assert "def f(" in left and "def g(" in right
        assert "g(x - 2)" in right and "f(" not in right


def test_diff_marks_the_line_of_a_relax_function(cli, write):
    output = cli("diff", write("a.py", DUMP), write("b.py", DUMP.replace("return x\n", "return (x,)\n")), code=1)
    assert [line.split("|")[1].strip() for line in output.split("\n") if line[:1] == ">"] == ["return x", "return (x,)"]


def test_diff_walks_the_passes_of_a_folder(cli, write):
    changed = DUMP.replace("return 1", "return 2")
    for name, text in {"8_Start": DUMP, "9_Idle": DUMP, "10_Fold": changed, "11_Idle": changed}.items():
        write(f"dumps/{name}.py", text)
        write(f"others/{name}.py", DUMP)
    output = cli("diff", "dumps", code=1)
    assert [line for line in output.split("\n") if line.startswith("===")] == ["=== 10_Fold"]
    assert "in `one`" in output
    assert output.endswith("1 of the 3 passes after the first dump changed something\n")
    assert cli("diff", "dumps:on_a_gpu").startswith("0 of the 3 passes")
    assert cli("diff", "dumps", "others", code=1).count("in `one`") == 2
    assert "give two inputs" in cli("diff", "dumps/8_Start.py", code=2)


@pytest.mark.parametrize("command", ["build", "diff", "lower", "roundtrip", "run"])
def test_bad_inputs(cli, write, command):
    def given(path, code):
        return cli(command, *[path] * (1 + (command == "diff")), code=code)

    assert "there is no file" in given("absent.py", 2)
    assert "there is no @T.prim_func" in given(write("plain/k.py", "x = 1"), 1)
    assert "there is no @T.prim_func" in given("plain", 1)
    assert "k.py:3:" in given(write("k.py", SIGN.replace("T.float32", "T.flaot32")), 1)
    cli(command, code=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert re.search(rf"^ +tscript {command}\b", cli(command, "--help"), re.MULTILINE)


def test_a_warning_is_shown_plainly(cli, write):
    shadowing = "from tvm.script import tir as T\n" + SIGN.replace('return "negative"', "x = x + 1")
    assert cli("roundtrip", write("k.py", shadowing)).startswith("k.py:6:9: warning: ")


def test_only_an_internal_fault_shows_a_traceback(cli, write, monkeypatch):
    monkeypatch.setattr("tscript.cli.lower.lower", lambda *args, **keywords: [][0])
    assert "internal error" in cli("lower", write("k.py", SIGN), code=3)


def test_a_missing_compiler_is_one_message(write, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    done = subprocess.run([sys.executable, "-m", "tscript", "run", write("k.py", SIGN), "1"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.count(b"\n") == 1
    assert b"no-such-compiler" in done.stderr


def test_a_closed_pipe_is_quiet(write):
    command = [sys.executable, "-m", "tscript", "lower", write("k.py", ADD), "--each"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
