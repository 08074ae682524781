"""Generated programs read back from their text, before and after each pass."""

import pytest
from hypothesis import given, settings
from properties.generated import DIALECTS, check, program

import tscript
from tscript import nodes, passes
from tscript.nodes.traversal import walk
from tscript.ops import OPS
from tscript.testing import assert_roundtrip, expressions, functions, modules, statements
from tscript.testing.runnable.everyday import FEATURES, everyday_sample
from tscript.testing.runnable.samples import Dice

SEEDS = range(600)


@pytest.mark.parametrize("first", SEEDS[::100])
def test_seeded_programs(first):
    for seed in range(first, first + 100):
        check(seed)


def test_seeded_programs_after_every_pass():
    for seed in range(12):
        check(seed, lowered=True)


def test_everyday_python_reads_as_ir_that_reads_back():
    samples = [everyday_sample(Dice(seed), "f") for seed in range(60)]
    for each in samples:
        assert_roundtrip(each.program)
    assert_roundtrip(samples[1].program, lowered=True)
    assert set().union(*(each.features for each in samples)) >= FEATURES


def test_buildable_programs_compile():
    made = {f"f{seed}": program(seed, buildable=True).replace(symbol="f") for seed in range(24) if seed % 8 >= 2}
    assert sorted(tscript.build(tscript.IRModule.of(made))) == sorted(made)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("strategy", [expressions, statements, functions, modules])
def test_strategies(strategy, dialect):
    settings(max_examples=15)(given(strategy(dialect=dialect))(lambda node: assert_roundtrip(node, dialect)))()


@settings(max_examples=20)
@given(expressions("float16x4"))
def test_an_expression_has_the_wanted_type(expr):
    assert str(expr.dtype) == "float16x4"


def test_the_seeded_programs_hold_every_node_class():
    found = [node for seed in SEEDS for node in walk(program(seed, dialect=DIALECTS[seed % 2]))]
    classes = {each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, nodes.Node)}
    assert classes - {type(node) for node in found} == {nodes.Node, nodes.Expr, nodes.Stmt}
    assert {each.__name__ for each in classes} <= set(passes.__all__)
    assert any(isinstance(node, nodes.Param) and node.default is not None for node in found)
    assert {node.kind for node in found if isinstance(node, nodes.For | nodes.Axis)} == {
        *nodes.LoopKind,
        *nodes.AxisKind,
    }


def test_every_operator_is_generated_and_reads_back():
    missing = set(OPS.values())
    for seed in range(0, 20_000, 2):
        used = {node.op for node in walk(program(seed)) if isinstance(node, nodes.Call)}
        if used & missing:
            check(seed)
        if not (missing := missing - used):
            break
    assert not missing
