"""Short seeded runs of the fuzzer, and the programs with which it once found a fault."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings

import tscript
from tscript.machine.toolchain import find_compiler
from tscript.testing import assert_same_results, samples
from tscript.testing.fuzz import Coverage, fuzz
from tscript.testing.runnable import sample

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))


def test_generated_programs_agree():
    coverage = Coverage()
    assert [str(finding) for _, finding in fuzz(map(sample, range(16)), coverage)] == []
    assert coverage.compared == 16


def test_under_the_sanitizers():
    if "__clang__" in find_compiler().macros:
        pytest.skip("the sanitized run preloads gcc's runtime")
    command = [
        sys.executable,
        "-m",
        "tscript.testing.fuzz",
        "--count",
        "3",
        "--seed",
        "30",
        "--ends-only",
        "--sanitize",
    ]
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
