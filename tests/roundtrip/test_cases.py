"""Each script in `cases/` reads, prints, reads back equal, and prints the same again."""

from pathlib import Path

import pytest

import tscript

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))
NOT_IN_TIRX = {"handles", "legacy_forms"}


@pytest.mark.parametrize("dialect", ["classic", "tirx"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore:(?s).*makes a new")
def test_round_trip(path, dialect):
    program = tscript.parse_file(path)
    if dialect == "tirx" and path.stem in NOT_IN_TIRX:
        with pytest.raises(tscript.ScriptError, match="the tirx dialect cannot express"):
            program.script(dialect)
        return
    text = program.script(dialect)
    again = tscript.parse(text)
    tscript.assert_structural_equal(program, again)
    assert again.script(dialect) == text
    assert tscript.structural_hash(again) == tscript.structural_hash(program)


@pytest.mark.parametrize(
    "path", [path for path in CASES if path.read_text("utf-8").startswith("# from tscript")], ids=lambda path: path.stem
)
def test_a_case_in_printed_form_prints_as_itself(path):
    assert tscript.parse_file(path).script() == path.read_text("utf-8")
