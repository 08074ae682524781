"""Handles, and the state of a schedule."""

import pytest
from schedule.programs import program

import tscript

CHAIN = """
P = T.alloc_buffer((8,), "int32")
for i in range(8):
    P[i] = A[i]
for j in range(n):
    B[j] = P[j]
    for k in range(2, 6):
        C[k] = P[k] + B[j]
"""


def test_in_plain_loops_a_store_stands_for_a_block():
    sch = tscript.Schedule(func := program(CHAIN))

    def names(blocks):
        return "".join(sch.get(each).name for each in blocks)

    assert [names(sch.get_child_blocks(each)) for each in ("root", sch.get_loop("j"))] == ["PBC", "BC"]
    assert [names(sch.get_producers(each)) for each in "PBC"] == ["", "P", "PB"]
    assert [names(sch.get_consumers(each)) for each in "PBC"] == ["BC", "C", ""]
    assert names(sch.get_output_blocks("root")) == "BC"
    assert [sch.get(loop).extent.script().strip()[-1] for loop in sch.get_loops("C")] == ["n", "4"]
    tscript.assert_structural_equal(sch.mod["main"], func)


def test_nth_picks_among_loops_of_one_name():
    sch = tscript.Schedule(program("for i in range(3): A[i] = 0\nfor i in range(5): A[i] += 1"))
    assert [int(sch.get(sch.get_loop("i", nth=nth)).extent) for nth in (0, 1)] == [3, 5]


def test_a_copy_goes_on_by_itself_with_the_same_handles():
    sch = tscript.Schedule(program(CHAIN))
    loop, other = sch.get_loop("i"), sch.copy()
    other.unroll(loop)
    sch.parallel(loop)
    assert [each.get(loop).kind.value for each in (sch, other)] == ["parallel", "unroll"]
    assert ["unroll" in str(each.trace) for each in (sch, other)] == [False, True]


def test_a_module_of_several_functions_needs_one_chosen():
    func = '@T.prim_func\ndef {}(A: T.Buffer((8,), "int32")):\n    for i in range(8): A[i] = 0\n'
    sch = tscript.Schedule(tscript.parse(func.format("f") + func.format("g")))
    with pytest.raises(tscript.ScheduleError, match="no function is chosen; the module has `f` and `g`"):
        sch.get_loop("i")
    sch.work_on("g")
    sch.unroll(sch.get_loop("i"))
    assert ["T.unroll" in sch.mod[name].script() for name in "fg"] == [False, True]
