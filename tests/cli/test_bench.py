"""What `bench` shows and refuses. Its arithmetic is tested on a made-up clock."""

import re

import numpy as np
import pytest

from tscript.analysis.signatures import Parameter, Signature, ValueType
from tscript.tools.bench import Timing, measure
from tscript.tools.durations import duration

GATHER = """
@T.prim_func
def gather(X: T.Buffer(("n",)), index: T.Buffer((20,), "int32"), step: T.int32, Y: T.Buffer((20,), "float32")):
    assert step > -100, "too low"
    for i in range(20):
        Y[i] = X[index[i]]
"""
ROW = r" +[\d.]+ [mµn]?s +[\d.]+% +\d+\n"


def test_it_compares_two_builds(cli, write):
    shown = cli("bench", write("k.py", GATHER), "gather", "--size", "n=50", "--arg", "step=77", "--seconds", "0")
    heading = r"gather\(float32\[50\], int32\[20\], 77, float32\[20\]\)\n +median +spread +calls\n"
    assert re.fullmatch(rf"{heading}optimised{ROW}unoptimised{ROW}gain: [\d.]+x\n", shown)
    shown = cli("bench", "k.py", "--size", "n=50", "--seconds", "0", "--no-optimize")
    assert re.search(rf"calls\nunoptimised{ROW}$", shown)
    assert "too low" in cli("bench", "k.py", "--size", "n=50", "--arg", "step=-200", code=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "add --size n=N"),
        ("--size m=3", "has no `m`; it has n"),
        ("--size n=-3", "`n` must be from 0 to"),
        ("--size n", "NAME=VALUE"),
        ("--size n=3 --arg step=x", "'x' is not of type int32"),
        ("12", "`12` is not a function"),
    ],
)
def test_misuse(cli, write, words, message):
    assert message in cli("bench", write("k.py", GATHER), *words.split(), code=2)


def test_quick_calls_are_batched_and_each_batch_starts_afresh():
    now, highest = [0.0], [0]

    def count(array):
        now[0] += 2**-13
        array += 1
        highest[0] = max(highest[0], array[0])

    count.signature = Signature((Parameter("A", ValueType("tensor"), written=True),), ValueType("none"), False)
    timing = measure(count, [np.zeros(1)], seconds=2**-6, clock=lambda: now[0])
    assert (timing.median, timing.spread, timing.batch, len(timing.samples)) == (2**-13, 0, 16, 8)
    assert highest == [16]


def test_the_figures():
    timing = Timing((100, 3, 5, 1, 4), 1)
    assert (timing.median, timing.spread) == (4, 0.5)
    assert list(map(duration, (12.34, 0.00099996, 4.567e-5, 2e-10))) == ["12.3 s", "1 ms", "45.7 µs", "0.2 ns"]


def test_a_profile_names_each_nest_by_its_line(cli, write):
    second = "    for j in range(1, 20):\n        Y[j] += Y[j - 1]\n"
    shown = cli("bench", write("k.py", GATHER + second), "--size", "n=50", "--seconds", "0", "--profile")
    assert sorted(re.findall(r"line (\d+)", shown)) == ["5", "7"]
