"""Each guilty line in `cases/` ends with `# error: part of the message`, and may add `// part of the hint`."""

import pickle
from pathlib import Path

import pytest

import tscript

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_every_fault_is_reported_on_its_line(path):
    lines = enumerate(path.read_text("utf-8").splitlines(), 1)
    expected = {number: line.partition("# error: ")[2] for number, line in lines if "# error: " in line}
    with pytest.raises(tscript.ScriptError) as caught:
        tscript.parse_file(path)
    assert [error.line for error in caught.value.errors] == list(expected)
    for error in caught.value.errors:
        message, _, hint = expected[error.line].partition(" // ")
        assert message in error.message
        assert hint in (error.hint or "")


def test_an_error_shows_its_line_and_a_caret():
    with pytest.raises(tscript.ScriptError) as caught:
        tscript.parse("@T.prim_func\ndef f(count: T.int32):\n    return cuont\n", filename="f.py")
    assert str(caught.value).splitlines() == [
        "f.py:3:12: error: `cuont` is not defined",
        " 3 |     return cuont",
        "   |            ^^^^^",
        "hint: did you mean `count`?",
    ]
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.lacks) == (str(caught.value), {"cuont"})


def test_calling_a_module_says_to_pick_a_function():
    kernel = tscript.parse("@T.prim_func\ndef scale(x: T.int32):\n    return 2 * x\n")
    with pytest.raises(TypeError, match=r"module.scale\("):
        tscript.IRModule((kernel,))(x=1)
    with pytest.raises(TypeError, match=r'module\["scale"\]'):
        tscript.interpret(kernel)(1)
