"""Walking, rewriting, copying and pickling."""

import copy
import pickle
from functools import reduce

from properties.generated import program

from tscript import assert_structural_equal, parse, structural_equal, structural_hash
from tscript.passes import For, IntImm, Store, Var, dtype, free_variables, refresh, rewrite, substitute, walk

FUNC = parse("""
@T.prim_func
def f(A: T.Buffer((4,), "int32"), n: T.int32):
    for i in range(n):
        A[i] = 7
    A[0] = 8
""")


def test_walk_goes_parents_first_and_can_stay_out():
    names = [type(node).__name__ for node in walk(FUNC.body, into=lambda node: isinstance(node, For))]
    assert names == ["For", "IntImm", "Var", "Var", "Store", "Map", "Store"]


def test_rewrite_shares_what_it_does_not_change():
    assert rewrite(FUNC, lambda node: None) is FUNC
    changed = rewrite(FUNC, lambda node: IntImm(9) if isinstance(node, IntImm) and node.value == 8 else None)
    assert changed.body[0] is FUNC.body[0]
    assert (changed.body[1].value.value, FUNC.body[1].value.value) == (9, 8)


def test_a_statement_may_become_any_number_of_statements():
    assert rewrite(FUNC, lambda node: [] if isinstance(node, For) else None).body == FUNC.body[1:]
    assert len(rewrite(FUNC, lambda node: [node, node] if isinstance(node, Store) else None).body[0].body) == 2


def test_variables_are_substituted_and_refreshed():
    loop, n = FUNC.body[0], FUNC.params[1].var
    assert [var.name for var in free_variables(loop)] == ["n", "A"]
    assert substitute(loop, {n: 3}).stop.value == 3
    fresh = refresh(loop)
    assert fresh.var is not loop.var
    assert fresh.stop is n
    assert_structural_equal(fresh, loop)


def test_generated_programs_pickle():
    for seed in range(60):
        assert_structural_equal(pickle.loads(pickle.dumps(made := program(seed))), made)


def test_depth_costs_no_recursion():
    x, y = Var("x", dtype("int32")), Var("y", dtype("int32"))
    total = reduce(lambda a, b: a + b, [x] * 5000)
    assert sum(node is x for node in walk(total)) == 5000
    back = substitute(substitute(total, {x: y}), {y: x})
    assert structural_equal(back, total)
    assert structural_equal(back, total, loose=True)
    assert structural_hash(back) == structural_hash(total) == structural_hash(pickle.loads(pickle.dumps(total)))
    assert copy.deepcopy(total) is total
    assert len(repr(total)) < 1000
