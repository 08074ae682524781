"""A faulty pass is named, its fault is shown, and the program that shows it is small."""

import pickle
import re

import pytest
from hypothesis import Phase, given, settings

import tscript
from tscript.passes import PASS_NAMES, Block, For, IntImm, PassError, Store, UserPass, Var, dtype, rewrite, walk
from tscript.testing import assert_roundtrip, functions

FILL = tscript.parse("""
@T.prim_func
def fill(A: T.Buffer((4,), "int32")):
    for i in range(4):
        with T.block("A"):
            vi = T.axis.spatial(4, i)
            A[vi] = vi
""")


def unbind(func):
    return rewrite(func, lambda node: node.replace(var=Var("other", node.var.dtype)) if type(node) is For else None)


def repeat(func):
    return rewrite(func, lambda node: [node, node] if type(node) is For else None)


def double(func):
    return rewrite(func, lambda node: node.replace(value=node.value * 2) if type(node) is Store else None)


@pytest.mark.parametrize(("broken", "fault"), [(unbind, "nothing gives it a value"), (repeat, "is defined twice")])
@pytest.mark.slow
def test_a_failure_shrinks_and_prints_as_a_script(broken, fault):
    @settings(max_examples=500, phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)
    @given(functions())
    def holds(func):
        assert_roundtrip(broken(func))

    with pytest.raises(AssertionError, match=fault) as caught:
        holds()
    script = re.search(r"@T.prim_func.*(?=,\n\))", "\n".join(caught.value.__notes__), re.DOTALL)[0]
    assert len(script.splitlines()) < 10
    assert any(type(node) is For for node in walk(tscript.parse("    " + script)))


def test_an_ill_formed_result_names_the_pass_and_marks_the_line():
    with pytest.raises(PassError, match=r"(?s)pass `unbind` gave ill-formed IR.*\n>[ \d]+\| +with T.block") as caught:
        tscript.lower(FILL, passes=[unbind])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(AssertionError, match=r"the pass `repeat` gave ill-formed IR: `i` is defined twice"):
        assert_roundtrip(FILL, passes=[UserPass(repeat, after="lower_blocks")])


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda func: None, "must return a PrimFunc, not NoneType"),
        (lambda func: func.replace(body=(IntImm(1),)), "cannot hold IntImm"),
        (lambda func: func.replace(body=list(func.body)), "cannot hold list"),
    ],
)
def test_a_result_that_is_no_ir(broken, message):
    with pytest.raises(tscript.ScriptError, match=message):
        tscript.lower(FILL, passes=[broken])


def test_a_pass_runs_where_it_is_placed():
    saw_blocks = []

    def look(func):
        saw_blocks.append(any(type(node) is Block for node in walk(func)))
        return func

    tscript.lower(FILL, passes=[UserPass(look, after="lower_blocks"), look])
    assert saw_blocks == [True, False]


def test_lowering_can_stop_after_a_users_pass():
    tscript.assert_structural_equal(tscript.lower(FILL, "double", passes=[double]), double(FILL))


def test_a_pass_may_have_the_name_of_one_of_ours():
    def unroll(func):
        return func

    assert "unroll" in PASS_NAMES
    tscript.assert_structural_equal(tscript.lower(FILL, "unroll", passes=[unroll]), tscript.lower(FILL, "unroll"))


def test_a_round_trip_failure_names_the_pass():
    def unsayable(func):  # an axis takes its type from its bounds, so no text gives it this one
        narrow = Var("vi", dtype("int8"))
        axis = next(node for node in walk(func) if type(node) is Block).axes[0]
        return rewrite(func, lambda node: narrow if node is axis.var else () if type(node) is Store else None)

    with pytest.raises(AssertionError, match=r"(?s)after the pass `unsayable`.*dtype differs.*printed.*read back"):
        assert_roundtrip(FILL, passes=[unsayable])
