"""Damaged text is either still a script, which then round-trips, or gets a ScriptError that points into it."""

import random
import re
import warnings

import pytest
from properties.generated import DIALECTS, program

import tscript
from tscript.testing.roundtrip import assert_reads_back

PIECES = re.compile(r'"(?:[^"\\\n]|\\.)*"|\w+|\n *| +|.')
NOISE = (
    *"()[]{},:.=*-@\"'\\#\t\0é\n",
    *("\n    ", " if ", " else ", " for ", " in ", " not ", "lambda ", "None", "True", "**", "//", "()", "[]", '""'),
    *("0", "-1", "1.5", "1e999", "99999999999999999999999", "T", "T.", "T.int32", "T.handle", '"float32"', 'f"{'),
)


def mutated(text, rng):
    pieces = PIECES.findall(text)
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(pieces))
        alike = [piece for piece in pieces if piece[0].isalpha() == pieces[at][0].isalpha()]
        pieces[at : at + 1] = rng.choice(
            [[], [rng.choice(alike)], [rng.choice(alike)], [rng.choice(NOISE)], [pieces[at], rng.choice(NOISE)]]
        )
    return "".join(pieces)


def is_refused(text):
    try:
        with warnings.catch_warnings(action="ignore", category=tscript.ScriptWarning):
            node = tscript.parse(text)
    except tscript.ScriptError as error:
        assert 1 <= error.line <= text.count("\n") + 1
        assert "^" in str(error)
        return True
    assert_reads_back(node, "classic")
    return False


@pytest.mark.parametrize("dialect", DIALECTS)
def test_mutated_text_gives_only_script_errors(dialect):
    refused = []
    for seed in range(100):
        text, rng = program(seed, dialect=dialect).script(dialect), random.Random(seed)
        for damaged in (mutated(text, rng) for _ in range(8)):
            try:
                refused.append(is_refused(damaged))
            except Exception as error:
                error.add_note(damaged)
                raise
    assert 0.5 < sum(refused) / len(refused) < 1
