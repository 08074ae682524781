"""Short seeded runs of the fuzzer, and the programs with which it once found a fault."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import tscript
from tscript.machine.toolchain import find_compiler
from tscript.testing import assert_same_results, samples
from tscript.testing.fuzz import Coverage, fuzz
from tscript.testing.outcomes import built
from tscript.testing.reference import numpy_answer
from tscript.testing.runnable import sample
from tscript.testing.runnable.samples import IMPORT

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))


def test_generated_programs_agree():
    coverage = Coverage()
    assert [str(finding) for _, finding in fuzz(map(sample, range(16)), coverage)] == []
    assert coverage.compared >= 15 and coverage.inputs["compared with NumPy too"] > 20
    assert coverage.changed["vectorize"] and coverage.changed["outline_parallel"] and coverage.notes


def test_the_generator_reaches_what_once_went_wrong():
    features = set().union(*(sample(seed).features for seed in range(100)))
    assert features >= {
        "loops that leave out the ends",
        "temporaries that may not be written",
        "elementwise stages",
        "an index that may be out of range",
        "declared strides",
        "indices of narrow types",
        "calls with views",
        "views that drop an inner axis",
    }


def test_a_guard_page_stops_a_read_beside_an_array():
    text = '@T.prim_func\ndef f(A: T.Buffer((4,), "int32"), k: T.int32):\n    return A[k]\n'
    module = tscript.nodes.as_module(tscript.lower(tscript.parse(text), checked=False))
    before, inside, after = built(module, [("f", [np.arange(4, dtype="int32"), k]) for k in (-1, 3, 4)])
    assert [outcome.result for outcome in inside] == [3, 3]
    assert "SIGSEGV" in before[0].crash and "SIGSEGV" in after[0].crash


def test_numpy_gives_up_on_a_loop_of_no_end():
    text = f"{IMPORT}@T.prim_func\ndef f(n: T.int32):\n    while n > 0:\n        pass\n"
    assert numpy_answer(text, "f", [1]).outcome is None and numpy_answer(text, "f", [0]).outcome


@pytest.mark.slow
def test_under_the_sanitizers():
    if "__clang__" in find_compiler().macros:
        pytest.skip("the sanitized run preloads gcc's runtime")
    seeds = ["--count", "3", "--seed", "52"]  # of a batch that is compiled with -O0
    command = [sys.executable, "-m", "tscript.testing.fuzz", *seeds, "--ends-only", "--sanitize"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "3 compared" in done.stdout, done.stdout + done.stderr


def test_a_seed_decides_a_sample():
    assert [sample(seed).text for seed in (8, 9)] == [sample(seed).text for seed in (8, 9)]


@settings(max_examples=30)
@given(samples())
def test_samples_take_their_arguments(each):
    assert len(tscript.nodes.as_module(each.program)[each.function].params) == len(each.args)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_found(case):
    assert_same_results(tscript.parse_file(case), vector_bits=128)
