"""Wrapped text means the same to Python and to tscript, and fits."""

import ast
import copy
import pickle
from pathlib import Path

import pytest

import tscript
from tscript.syntax.words import words
from tscript.writing.wrapping import wrapped

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))


@pytest.mark.parametrize("width", [1, 30, 50, 72])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
@pytest.mark.filterwarnings("ignore::tscript.ScriptWarning")
def test_cases_read_back_at_any_width(case, width):
    program = tscript.parse_file(case)
    text = program.script(width=width)
    assert ast.dump(ast.parse(text)) == ast.dump(ast.parse(program.script()))
    tscript.assert_structural_equal(tscript.parse(text), program)
    if "R.function" not in text and width > 1:
        for line in text.splitlines():
            assert len(line) <= width or sum(word.kind != "symbol" for word in words(line)) == 1, line


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("A[i] = first_term + second * third_one", "A[i] = (\n    first_term\n    + second * third_one\n)"),
        ("x = T.max(a_long_name, another)", "x = T.max(\n    a_long_name, another\n)"),
        ("T.reads(A[first, second], B[third, 0])", "T.reads(\n    A[first, second],\n    B[third, 0],\n)"),
        ("if first_test and not second_test:", "if (\n    first_test\n    and not second_test\n):"),
        ("def f(a: T.int32) -> T.handle('x'):", "def f(\n    a: T.int32\n) -> T.handle('x'):"),
        ("for outer, middle, inner, last in T.grid(2):", "for (\n    outer, middle, inner, last\n) in T.grid(2):"),
        ("f(lambda left, right: left + right, [0])", "f(\n    lambda left, right:\n    left + right,\n    [0],\n)"),
        (
            'assert p, "words that are too many to fit"',
            'assert p, (\n    "words that are too "\n    "many to fit"\n)',
        ),
    ],
)
def test_layout(line, expected):
    assert "\n".join(wrapped(line, 0, 30)) == expected


def test_a_string_is_never_cut_inside_an_escape():
    message = '\x01\\"\u200b\U000e0001é ' * 20
    function = tscript.parse(f"@T.prim_func\ndef f(x: T.int32):\n    assert x > 0, {message!r}")
    for width in range(20, 34):
        tscript.assert_structural_equal(tscript.parse(function.script(width=width)), function)


def test_deep_indentation_leaves_only_single_words_too_long():
    loops = "".join(f"{'    ' * depth}for i{depth} in T.unroll(2):\n" for depth in range(1, 25))
    function = tscript.parse(f"@T.prim_func\ndef f(A: T.Buffer((4,))):\n{loops}{'    ' * 25}A[i1] = A[i2] + 1.0")
    text = function.script(width=72)
    tscript.assert_structural_equal(tscript.parse(text), function)
    assert all(sum(w.kind != "symbol" for w in words(line)) == 1 for line in text.splitlines() if len(line) > 72)


def test_a_long_sum_wraps_pickles_and_copies():
    function = tscript.parse(f"@T.prim_func\ndef f(x: T.int32):\n    return {' + '.join(['x'] * 5000)}")
    text = function.script(width=72)
    assert text.count("+ x\n") == 4999
    for twin in (tscript.parse(text), pickle.loads(pickle.dumps(function)), copy.deepcopy([function])[0]):
        tscript.assert_structural_equal(twin, function)


def test_the_width_is_positive():
    with pytest.raises(ValueError, match="at least 1"):
        tscript.parse_file(CASES[0]).script(width=0)
