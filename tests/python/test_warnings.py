"""Warnings where a literal port of Python gives other numbers. Any other warning fails a test."""

import pickle

import pytest

import tscript
from tscript.tools.check import build_faults

SIGNATURE = (
    'a: T.Buffer((4,), "int8"), w: T.Buffer((4,), "int32"), x: T.Buffer((4, 4), "float32"), '
    'y: T.Buffer((4,), "float64"), z: T.Buffer((4,), "int64"), k: T.int32'
)
LOOP = "for i in range(4): "
# The last line of each is the guilty one, unless a line has a `#`. `«old|new»` shows the cure.
CASES = [
    ("product wraps as int8", "total = 0", LOOP + "total += «a[i]|T.int32(a[i])» * a[i]"),
    ("product wraps as int8", "w[0] = «|T.int8»(a[0] * a[1])"),
    ("sum wraps as int8", "s = a[0] + «a[1]|T.int16(a[1])»  #", "x[0, 0] = s"),
    ("product wraps as int32", "z[0] = «w[0]|T.int64(w[0])» * w[1]"),
    ("seven digits", "dt = «0.1|T.float64(0.1)»  #", "y[0] *= dt"),
    ("seven digits", "dt«|: T.float32» = 0.1  #", "y[0] = dt"),
    ("seven digits", "y[0] = T.cos(2 * math.pi * «k|T.float64(k)» / 7)"),
    ("seven digits", "y[0] = «|T.float64»(0.1 * k)"),
    ("seven digits", "y[0] = «|np.array»([0.1, 0.2])[k]"),
    ("`float` gives a float32", "y[0] = «float|T.float32»(k) * 2"),
    ("`int` gives an int32", "n = «int|T.int64»(y[0])  #", "z[0] = n + 1"),
    ("before anything writes", "t = T.«alloc_buffer|zeros»((4,))", LOOP + "t[0] += x[i, 0]"),
    ("before anything writes", "t = T.«alloc_buffer|zeros»((4,))", "for i in range(4):", " if w[i]: t[w[i]] += 1"),
    ("before anything writes", "t = T.«alloc_buffer|zeros»((2, 4))", "row = t[1]", "y[0] = row[k]  #", "t[0, 0] = 1"),
    ("is a copy", "row = x[1«, :|»]", "x[1, 0] = 5", "y[0] = row[0]"),
    ("is a copy", "row = «|T.float32x4»(x[1, :])", "for i in range(4):", " y[i] = row[0]  #", " x[i, 0] = 5"),
]
QUIET = [
    ["w[0] = (a[0] & 7) * (a[1] & 7) + (a[0] + 1) * 100"],
    ["z[0] = k * k + 1"],
    ["half = 0.5", "y[0] = half", "y[1] = x[0, 0] * 0.1", "y[2] = y[0] * 0.1 + T.sqrt(k)"],
    ["s = 0.0", LOOP + "s += x[i, 0]", "y[0] = s"],
    ["w[0] = int(y[0])", "x[0, 0] = float(k) / 3"],
    ["t = T.alloc_buffer((4,))", LOOP + "t[i] = t[i - 1] + 1 if i else 0", "y[0] = t[3]"],
    ["t = T.alloc_buffer((4,))", "for i in range(4):", " for j in range(i): y[i] += t[j]", " t[i] = 1"],
    ["row = x[1, :]", "x[0, 0] = 5", "x[1, :] = row * 2"],
]


def kernel(lines):
    head = "import math\nimport numpy as np\nfrom tscript import tir as T\n"
    return tscript.parse(f"{head}@T.prim_func\ndef f({SIGNATURE}):\n" + "".join(f"    {line}\n" for line in lines))


def chosen(line, side):
    before, _, rest = line.partition("«")
    choices, _, after = rest.partition("»")
    return before + choices.split("|")[side] + after if rest else line


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[-1])
def test_a_warning_has_its_line_and_its_cure_silences_it(case):
    words, *lines = case
    func = pickle.loads(pickle.dumps(kernel([chosen(line, 0) for line in lines])))
    with pytest.warns(tscript.ScriptWarning, match=words) as warned:
        tscript.interpret(func)
    guilty = next((number for number, line in enumerate(lines) if "#" in line), len(lines) - 1)
    assert [each.message.span.line for each in warned] == [guilty + 6]
    assert warned[0].message.hint
    tscript.interpret(kernel([chosen(line, 1) for line in lines]))


@pytest.mark.parametrize("lines", QUIET, ids=lambda lines: lines[-1])
def test_what_gives_the_expected_numbers_has_no_warning(lines):
    tscript.interpret(kernel(lines))


def test_a_build_and_check_warn_but_not_of_printed_casts():
    func = kernel(["w[0] = a[0] * a[1]"])
    for action in (tscript.build, lambda func: build_faults(func, {})):
        with pytest.warns(tscript.ScriptWarning, match="wraps"):
            action(func)
    tscript.interpret(tscript.parse(func.script()))
