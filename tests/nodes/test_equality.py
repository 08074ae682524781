"""The comparer notices a change to any field but a name or a span. Otherwise a round trip would prove nothing."""

import dataclasses
import math
from enum import Enum
from functools import cache

import pytest
from properties.generated import program

from tscript import assert_structural_equal, nodes, ops, parse, structural_equal, structural_hash
from tscript.core.diagnostics import Source, Span
from tscript.core.dtypes import INT32, INT64, DType
from tscript.nodes.traversal import walk
from tscript.transforms.substitute import refresh

CLASSES = [each for each in vars(nodes).values() if isinstance(each, type) and issubclass(each, nodes.Node)]
FIELDS = [
    (cls, field.name)
    for cls in CLASSES
    if cls not in (nodes.Node, nodes.Expr, nodes.Stmt)
    for field in dataclasses.fields(cls)
]
OUTSIDE_THE_TEXT = {(nodes.Weight, "data"), (nodes.ForeignFunc, "reason"), (nodes.PrimFunc, "callees")}


@cache
def samples():
    found = {}
    for node in walk([program(seed) for seed in range(600)]):
        found.setdefault(type(node), []).append(node)
    return found


def other_values(value, *, is_child):
    if isinstance(value, tuple):
        extra = nodes.IntImm(12345) if is_child else 12345
        return [(*value, extra)] + ([value[:-1], (*value[:-1], extra), (extra, *value[1:])] if value else [])
    if is_child:
        return [nodes.IntImm(12345)] + [None] * (value is not None)
    if isinstance(value, DType):
        return [INT64 if value is INT32 else INT32]
    if isinstance(value, Enum):
        return [member for member in type(value) if member is not value]
    if isinstance(value, float):
        return [-value, math.nextafter(value, 1.5)] if value == value else [0.0]
    if isinstance(value, int):
        return [not value] if isinstance(value, bool) else [value + 1]
    if isinstance(value, ops.Op):
        return [ops.SUB if value is ops.ADD else ops.ADD]
    return [f"{value}x"]


def with_field(node, name, value):
    copy = node.replace()
    object.__setattr__(copy, name, value)
    return copy


def equal(a, b):
    if isinstance(a, nodes.Var):  # only a variable that is bound may pair with another
        a, b = nodes.Param(a, None), nodes.Param(b, None)
    assert structural_equal(a, b) == structural_equal(b, a)
    return structural_equal(a, b)


@pytest.mark.parametrize(("cls", "name"), FIELDS, ids=lambda value: getattr(value, "__name__", value))
def test_a_changed_field(cls, name):
    for node in samples()[cls][:8]:
        value = getattr(node, name)
        assert equal(node, with_field(node, name, value))
        if (cls, name) in OUTSIDE_THE_TEXT:
            continue
        if name == "span" or (name == "name" and cls is not nodes.Weight):
            assert equal(node, with_field(node, name, "other" if name == "name" else Span(Source(""), 0)))
        else:
            for other in other_values(value, is_child=name in cls.roles.child_names):
                assert not equal(node, with_field(node, name, other))


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [(1, 1.0, False), (1, True, False), (0, None, False), (0.0, -0.0, False), (math.nan, -math.nan, True)],
)
def test_constants_compare_with_their_type(a, b, same):
    assert structural_equal(nodes.Const(a), nodes.Const(b)) is same


def returning(params, value):
    return parse(f"@T.prim_func\ndef f({params[0]}: T.int32, {params[1]}: T.int32):\n    return {value}\n")


def test_variables_pair_one_to_one():
    assert structural_equal(returning("ab", "a - b"), returning("ba", "b - a"))
    assert not structural_equal(returning("ab", "a - b"), returning("ab", "b - a"))
    assert not structural_equal(returning("ab", "a - b"), returning("ab", "a - a"))


def test_a_free_variable_equals_only_itself():
    x, y = nodes.Var("x", INT32), nodes.Var("x", INT32)
    assert structural_equal(x + 1, x + 1)
    assert not structural_equal(x + 1, y + 1)


def test_the_hash_agrees_with_equality():
    made = [program(seed) for seed in range(100)]
    assert [structural_hash(refresh(each)) for each in made] == [structural_hash(each) for each in made]
    assert len({structural_hash(each) for each in made}) > 80


def test_the_assertion_shows_both_scripts():
    with pytest.raises(AssertionError) as caught:
        assert_structural_equal(returning("ab", "a + 1"), returning("xy", "x + 2"))
    assert [line.split("|")[1].strip() for line in str(caught.value).split("\n") if line[0] == ">"] == [
        "T.ret(a + 1)",
        "T.ret(x + 2)",
    ]


def test_text_is_not_ir():
    with pytest.raises(TypeError, match="only IR can be compared"):
        structural_equal("x", "x")
