"""`--schedule` and `--pass`, on each command that takes them."""

import json
from pathlib import Path

import numpy as np
import pytest

import tscript

SCRIPT = """\
from tscript import tir as T

@T.prim_func
def total(A: T.Buffer((4, 6), "float32"), B: T.Buffer((4,), "float32")):
    for i in range(4):
        B[i] = 0
        for k in range(6):
            B[i] += A[i, k]
"""
STEPS = 'i = sch.get_loop("i", func_name="main")\nouter, inner = sch.split(i, [None, 2])\n'
PLAN = 'sch.begin_plan()\nk = sch.get_loop("k")\nsch.split(k, [None, 3])\n'
DOUBLE = """\
from tscript import passes as P

def double(func):
    return P.rewrite(func, lambda n: n * 2 if isinstance(n, P.Load) and n.buffer.name == "A" else None)
"""
ROWS = json.dumps([[row] * 6 for row in range(4)])


@pytest.fixture(autouse=True)
def files(write):
    write("k.py", SCRIPT)
    write("steps.py", STEPS)
    write("both.py", STEPS + PLAN)
    write("mine.py", DOUBLE)


def test_every_form_of_a_trace_lowers_alike(cli, write):
    data = tscript.Trace.from_python(STEPS).as_json()
    record = [0, [data, [0.5], {"kind": "llvm"}, []]]
    wanted = cli("lower", "k.py", "--schedule", "steps.py", "--after", "lower_blocks")
    assert "i_0" in wanted
    for text in (json.dumps(data, indent=1), json.dumps(record) + "\n", "\ufeff" + STEPS.replace("\n", "\r\n")):
        assert cli("lower", "k.py", "--schedule", write("t.txt", text), "--after", "lower_blocks") == wanted


def test_a_plan_is_applied_to_the_lowered_module(cli):
    assert "k_0" not in cli("lower", "k.py", "--schedule", "both.py", "--after", "check_bounds")
    assert "k_0" in cli("lower", "k.py", "--schedule", "both.py", "--after", "plan")


@pytest.mark.parametrize("more", [(), ("--interpret",)])
def test_run(cli, more):
    assert "[ 0.,  6., 12., 18.]" in cli("run", "k.py", ROWS, "--schedule", "both.py", *more)
    assert "[ 0., 12., 24., 36.]" in cli("run", "k.py", ROWS, "--pass", "mine:double@lower_views", *more)


def test_the_cache_tells_schedules_and_passes_apart(cli):
    choices = [(), ("--schedule", "steps.py"), ("--schedule", "both.py"), ("--pass", "mine:double")]
    paths = [cli("build", "k.py", *words).strip() for words in choices]
    assert len(set(paths)) == len(choices)
    for path, factor in zip(paths, (6, 6, 6, 12), strict=True):
        tscript.load(path)["total"](np.ones((4, 6), "float32"), out := np.zeros(4, "float32"))
        assert out.tolist() == [factor] * 4


def test_bench_compares_with_the_build_that_has_no_schedule(cli):
    output = cli("bench", "k.py", "--schedule", "steps.py", "--seconds", "0")
    assert "\nscheduled" in output
    assert "\nunscheduled" in output


def test_verify(cli):
    assert "every stage agrees" in cli("verify", "k.py", "--schedule", "both.py")


def test_the_page_shows_each_step(cli):
    cli("trace", "k.py", "--schedule", "both.py")
    page = Path("trace.html").read_text(encoding="utf-8")
    places = [page.index(text) for text in ("sch.split(loop=i", "check_bounds", "sch.split(loop=k", "make_packed_api")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('open("ran", "w")\n', "t.py:1:1: error: a trace holds only calls on `sch`"),
        ('k = sch.get_loop("k")\nsch.parallel(k)\n', "line 8 writes `B[i]` when k = 1"),
        ('\nk = sch.get_loop("kk")\n', "t.py:2:1: error: get_loop"),
        ("[[], 1]", "t.py: a trace in JSON is a list of steps"),
        ("[[", "t.py: this is not JSON"),
    ],
)
def test_a_faulty_trace(cli, write, text, message):
    assert message in cli("lower", "k.py", "--schedule", write("t.py", text), code=1)
    assert not Path("ran").exists()


@pytest.mark.parametrize("engine", [tscript.build, tscript.interpret])
def test_a_scheduled_function_is_main_and_keeps_its_symbol(engine):
    module = engine(tscript.Schedule(tscript.parse(SCRIPT)).mod)
    assert list(module) == ["total"]
    assert module["main"] is module["total"]


def test_a_printed_plan_is_a_schedule_for_the_same_code(cli, write):
    write(
        "big.py",
        SCRIPT.replace("(4, 6)", "(400, 600)")
        .replace("(4,)", "(400,)")
        .replace("(4)", "(400)")
        .replace("(6)", "(600)"),
    )
    steps = cli("lower", "big.py", "--plan")
    assert "parallel(" in steps
    replayed = cli("lower", "big.py", "--schedule", write("plan.py", steps), "--after", "schedule")
    assert replayed == cli("lower", "big.py", "--after", "schedule")
