"""Traces in both of TVM's forms."""

import json

import pytest
from schedule.programs import assert_keeps_results, program

import tscript
from tscript import Schedule, ScheduleError, Trace

STAGES = """
P = T.alloc_buffer((4, 8), "int32")
for i, j in T.grid(4, 8):
    with T.block("P"):
        vi, vj = T.axis.remap("SS", [i, j])
        P[vi, vj] = M[vi, vj] * 2
for i, k in T.grid(4, 8):
    with T.block("B"):
        vi, vk = T.axis.remap("SR", [i, k])
        with T.init(): B[vi] = 0
        B[vi] += P[vi, vk]
"""
PYTHON = """\
b0 = sch.get_sblock(name="B", func_name="main")
l1, l2 = sch.get_loops(block=b0)
v3, v4 = sch.sample_perfect_tile(loop=l2, n=2, max_innermost_factor=16, decision=[2, 4])
l5, l6 = sch.split(loop=l2, factors=[v3, v4], preserve_unit_iters=True, disable_predication=False)
b7, = sch.get_producers(block=b0)
l8 = sch.sample_compute_location(block=b7, decision=1)
sch.compute_at(block=b7, loop=l8, preserve_unit_loops=True, index=-1)
v9 = sch.sample_categorical(candidates=[0, 16], probs=[0.5, 0.5], decision=1)
sch.annotate(block_or_loop=l1, ann_key="pragma_auto_unroll_max_step", ann_val=v9)
sch.enter_postproc()
sch.parallel(loop=l1)
"""
JSON = [
    [
        ["GetSBlock", [], ["B", "main"], ["b0"]],
        ["GetLoops", ["b0"], [], ["l1", "l2"]],
        ["SamplePerfectTile", ["l2"], [2, 16], ["v3", "v4"]],
        ["Split", ["l2", "v3", "v4"], [True, False], ["l5", "l6"]],
        ["GetProducers", ["b0"], [], ["b7"]],
        ["SampleComputeLocation", ["b7"], [], ["l8"]],
        ["ComputeAt", ["b7", "l8"], [True, -1], []],
        ["SampleCategorical", [], [[0, 16], [0.5, 0.5]], ["v9"]],
        ["Annotate", ["l1", "v9"], ["pragma_auto_unroll_max_step"], []],
        ["EnterPostproc", [], [], []],
        ["Parallel", ["l1"], [], []],
    ],
    [[2, [2, 4]], [5, 1], [7, 1]],
]


def applied(trace, body=STAGES, **options):
    trace.apply_to_schedule(sch := Schedule(program(body)), **options)
    return sch


def test_a_schedule_records_its_steps_in_both_forms():
    exec(PYTHON, {"sch": (sch := Schedule(program(STAGES)))})
    assert sch.trace.as_python() == PYTHON.splitlines()
    assert json.loads(json.dumps(sch.trace.as_json())) == JSON
    assert [int(sch.get(loop).extent) for loop in sch.get_loops("P")] == [4, 2, 1, 4]
    assert_keeps_results(program(STAGES), sch.mod)


@pytest.mark.parametrize(
    "read",
    [
        lambda: Trace.from_python(PYTHON),
        lambda: Trace.from_python(PYTHON.replace("get_sblock", "get_block").replace("\n", "\r\n")),
        lambda: Trace.from_python("def apply_trace(sch: tir.Schedule) -> None:\n  " + PYTHON.replace("\n", "\n  ")),
        lambda: Trace.from_json(JSON),
        lambda: Trace.from_json(json.dumps(JSON).replace("GetSBlock", "GetBlock")),
        lambda: Trace.from_json([JSON, [1e-5], {"kind": "llvm"}, [["TENSOR", "int32", [8]]]]),
        lambda: Trace.from_json(json.dumps([0, [JSON, None, {"kind": "llvm"}, []]])),
    ],
    ids=["python", "classic python", "function", "json", "classic json", "record", "line of a database"],
)
def test_every_form_replays_alike(read):
    assert str(applied(read()).trace) == PYTHON


def test_postprocessing_can_be_left_out():
    trace = Trace.from_python(PYTHON)
    assert trace.as_python(remove_postproc=True) == PYTHON.splitlines()[:-2]
    assert "T.parallel" not in applied(trace, remove_postproc=True).mod.script()


def test_another_decision_changes_the_steps_that_use_it():
    sch = applied(Trace.from_python(PYTHON.replace("decision=[2, 4]", "decision=[4, 2]")))
    assert [int(sch.get(loop).extent) for loop in sch.get_loops("B")] == [4, 4, 2]


def test_a_seed_fixes_the_decisions():
    def tiles(seed):
        sch = Schedule(program(STAGES), seed=seed)
        return tuple(sch.sample_perfect_tile(sch.get_loop("k"), 3, max_innermost_factor=2))

    found = list(map(tiles, range(12)))
    assert found == list(map(tiles, range(12)))
    assert len(set(found)) > 2
    assert all(a * b * c == 8 and c <= 2 for a, b, c in found)


def test_expressions_functions_and_loops_without_handles_are_kept_as_text():
    body = 'P = T.alloc_buffer((7,), "int32")\nfor i in range(7): P[i] = A[i]\nfor i in range(7): B[i] = P[i]'
    sch = Schedule(func := program(body))
    sch.version(func.body[-1], func.params[-1].var > 2)
    sch.cut(sch.get_loop("i", nth=0), ["0", "n"])
    sch.transform_layout(sch.get_block("P", nth=1), "P", lambda i: (0, i // 4, i % 4), pad_value=lambda a, b, c: c)
    for trace in Trace.from_python(str(sch.trace)), Trace.from_json(json.dumps(sch.trace.as_json())):
        tscript.assert_structural_equal(applied(trace, body).mod, sch.mod)
    assert_keeps_results(func, sch.mod)


def test_a_trace_is_taken_whole_or_not_at_all():
    sch = Schedule(func := program(STAGES))
    with pytest.raises(ScheduleError, match=r"(?s)depend on each other.*steps.py:12"):
        Trace.from_python(PYTHON + "sch.parallel(l5)", "steps.py").apply_to_schedule(sch)
    assert (sch.mod["main"].script(), sch.trace.insts) == (func.script(), [])


@pytest.mark.parametrize(
    ("trace", "message"),
    [
        ("sch.split(l0, [2])", "no earlier step gives `l0`"),
        ("sch.get_block(__import__('os').getcwd())", "neither a constant nor the result of a step"),
        ("for _ in range(2): sch.enter_postproc()", "only calls on `sch`"),
        ("sch.get_loop(", "this is not Python"),
        ("sch.splitt()", "did you mean `split`"),
        ("sch.reindex()", "does not offer"),
        ("a, b, c = sch.get_loops('B')", "gives 2 results here, and the trace names 3"),
        ("b = sch.get_block('B')\nsch.unroll(b)", "expected a loop"),
        ([[["Split", [], [], []]], []], "lacks `loop`"),
        ([[["Split"]], []], "is not .kind, inputs, attrs, outputs."),
        ([[["Unroll", ["l0"], [], []]], []], "no earlier step gives `l0`"),
        ({}, "a list of steps and a list of decisions"),
    ],
    ids=str,
)
def test_a_faulty_trace(trace, message):
    with pytest.raises(ScheduleError, match=message):
        applied(Trace.from_python(trace) if isinstance(trace, str) else Trace.from_json(trace))
