"""`verify` and `reduce`, on passes that are wrong on purpose."""

import sys

import numpy as np
import pytest
from click.testing import CliRunner

import tscript
from tscript import nodes as n
from tscript import ops
from tscript.cli import tscript as command
from tscript.lowering.pipeline import UserPass
from tscript.nodes.build import TRUE
from tscript.nodes.traversal import rewrite
from tscript.testing import assert_same_results, reduce, same_finding, same_roundtrip_failure, verify, verify_dumps
from tscript.testing.arguments import copied

SCRIPT = """
@T.prim_func
def f(A: T.Buffer((6,), "int32"), B: T.Buffer((6,), "int32"), C: T.Buffer((6,), "int32")):
    for i in range(6):
        C[i] = A[i] * 3
    for i in range(1, 6):
        if A[i] != 77:
            B[i] = T.max(B[i - 1], C[i]) + A[i] // 2
"""
ARGS = [np.array([1, -3, 5, -7, 2, 4], "int32"), np.zeros(6, "int32"), np.zeros(6, "int32")]


def rewriting(rule):
    def wrong(func):
        return rewrite(func, rule)

    return wrong


truncating = rewriting(lambda e: e.replace(op=ops.DIV) if isinstance(e, n.Call) and e.op is ops.FLOORDIV else None)
overrunning = rewriting(lambda s: s.replace(stop=s.stop + 1) if isinstance(s, n.For) else None)
threading = rewriting(lambda s: s.replace(kind=n.LoopKind.PARALLEL) if isinstance(s, n.For) else None)
unbinding = rewriting(lambda s: s.body if isinstance(s, n.For) else None)
looping = rewriting(lambda s: n.While(TRUE, (s,)) if isinstance(s, n.For) else None)
crashing = rewriting(lambda node: [][0])


@pytest.mark.parametrize(
    ("wrong", "kind"),
    [
        (UserPass(truncating), "wrong result"),
        (UserPass(overrunning), "wrong error"),
        (UserPass(overrunning, "check_bounds"), "unchecked access"),
        (UserPass(threading, "outline_parallel"), "race"),
        (UserPass(unbinding), "ill-formed"),
        (UserPass(crashing, "flatten"), "crash"),
    ],
)
def test_the_guilty_pass_is_named(wrong, kind):
    finding = verify(tscript.parse(SCRIPT), args=ARGS, passes=[wrong], exact=True, optimize=False)
    assert (finding.stage, finding.kind) == ("wrong", kind)


@pytest.mark.parametrize("after", [None, "schedule"])
def test_a_stage_that_does_not_end(after):
    finding = verify(tscript.parse(SCRIPT), args=ARGS, passes=[UserPass(looping, after)], exact=True)
    assert finding.stage == "wrong" and finding.detail.startswith("it does not end")


def test_a_tile_that_is_mostly_padding_does_end():
    text = """
@T.prim_func
def f(a: T.handle, b: T.handle, c: T.handle):
    rows, columns = T.int32(), T.int32()
    A = T.match_buffer(a, (columns, 9), "int8")
    B = T.match_buffer(b, (rows, 9), "int8")
    C = T.match_buffer(c, (rows, columns), "int8")
    for i, j in T.grid(rows, columns):
        C[i, j] = T.int8(0)
        for k in range(9):
            C[i, j] += A[j, k] * B[i, k]
"""
    args = [np.ones((1, 9), "int8"), np.ones((1, 9), "int8"), np.ones((1, 1), "int8")]
    assert verify(tscript.parse(text), args=args, exact=True, vector_bits=512) is None


def test_generated_inputs_and_the_assertion():
    assert_same_results(tscript.parse(SCRIPT), exact=True)
    with pytest.raises(AssertionError, match=r"f: wrong result from the pass `wrong`: B\[\d\] is"):
        assert_same_results(tscript.parse(SCRIPT), passes=[truncating])


def test_a_crash_of_the_build_is_a_finding(monkeypatch):
    monkeypatch.setattr("tscript.testing.outcomes.build", lambda module: {"f": lambda *args: __import__("os")._exit(9)})
    finding = verify(tscript.parse(SCRIPT), args=ARGS, exact=True)
    assert (finding.stage, finding.kind) == ("C back end", "crash")


def test_a_race_that_stays_is_the_fault_of_the_source():
    text = SCRIPT.partition("    for")[0] + "    for i in T.parallel(6):\n        B[C[i]] = A[i]\n"
    finding = verify(tscript.parse(text), args=ARGS, exact=True)
    assert (finding.stage, finding.kind) == ("source", "race")


def test_copies_overlap_as_the_arguments_do():
    memory = np.arange(8)
    first, second = copied([memory[:4], memory[::-1]])
    first[1] = -1
    assert second.tolist() == [7, 6, 5, 4, 3, 2, -1, 0] and memory[1] == 1


def test_reducing_keeps_the_finding():
    program = tscript.parse(SCRIPT)
    finding = verify(program, args=ARGS, passes=[truncating])
    small = reduce(program, same_finding(program, finding, passes=[truncating]))
    assert len(small.body) == 1 and len(small.params) <= 2 and "// 2" in small.script() and "for" not in small.script()


def test_reducing_a_failed_round_trip():
    def wrong(func):
        return unbinding(func) if "T.max" in func.script() else func

    program = tscript.parse("@T.prim_func\ndef f():\n    for i in range(4):\n        T.evaluate(T.max(i, 2) + 1)\n")
    small = reduce(program, same_roundtrip_failure(program, passes=[wrong], optimize=False))
    assert "T.max" in small.script() and "+" not in small.script()


def test_dumps_allow_for_rounding_and_list_what_cannot_run():
    head = '@T.prim_func\ndef f(A: T.Buffer(("n",)), B: T.Buffer(("n",))):\n    assert A.shape[0] % 4 == 0\n'
    values = {
        "first": "A[i] / 3",
        "reciprocal": "A[i] * T.float32(1 / 3)",
        "vendor": 'T.call_extern("float32", "no_such_function", A[i])',
        "wrong": "A[i] * T.float32(0.333)",
        "later": "A[i]",
    }
    body = "    for i in range(A.shape[0]):\n        B[i] = "
    report = verify_dumps((stage, tscript.parse(head + body + value)) for stage, value in values.items())
    assert [(each.function, each.stage) for each in report.findings] == [("f", "wrong")]
    assert list(report.not_run.values()) == [["vendor"]]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(SCRIPT)

    def run(*words, code=0):
        result = CliRunner().invoke(command, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setitem(sys.modules, "my_passes", sys.modules[__name__])
    assert "B = [0, 7, 10, 14, 17, 21]" in cli("run", "k.py", "--interpret", "[1, 2, 3, 4, 5, 6]").replace(
        "[ ", "["
    ).replace("  ", " ")
    assert "every stage agrees" in cli("verify", "k.py", "--exact", "[1, 2, 3, 4, 5, 6]")
    assert "agrees (compared as unoptimised C" in cli("verify", "k.py", "--exact", "--steps", "5")
    as_c = cli("verify", "k.py", "--steps", "5", "--pass", "my_passes:truncating", code=1)
    assert "from the pass `wrong`" in as_c and "unoptimised C" in as_c
    assert "from the pass `wrong`" in cli("verify", "k.py", "--pass", "my_passes:truncating", code=1)
    cli("reduce", "k.py", "--pass", "my_passes:truncating", "-o", "small.py")
    assert "for" not in (tmp_path / "small.py").read_text()
    assert "nothing to reduce" in cli("reduce", "k.py", "--roundtrip", code=1)
    small = cli("reduce", "k.py", "--command", "! grep 77 {}", "--matching", "77")
    assert "77" in small and "for" not in small


def test_a_folder_of_dumps(cli, tmp_path):
    (folder := tmp_path / "dumps").mkdir()
    (folder / "9_first.py").write_text(SCRIPT)
    (folder / "10_flat.py").write_text(tscript.lower(tscript.parse(SCRIPT), "flatten").script())
    assert "f: 2 forms agree" in cli("verify", "dumps")
    (folder / "11_wrong.py").write_text(SCRIPT.replace("* 3", "* 4"))
    assert "f: wrong result from the pass `11_wrong`" in cli("verify", "dumps", code=1)


def test_reducing_a_function_with_a_mutable_local():
    program = tscript.parse("@T.prim_func\ndef f(x: T.float32):\n    s = x\n    s += x * 3\n    return s + 1")
    assert "+" not in reduce(program, lambda smaller: "s = " in smaller.script()).script()
