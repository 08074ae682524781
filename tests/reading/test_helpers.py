"""Plain functions that kernels call, factories, and what a file imports from its neighbours."""

import numpy as np
import pytest

import tscript
from tscript import parser
from tscript.tools.errors import missing_definitions

HEAD = "import functools, math\nfrom tscript import tir as T\n"
KERNEL = """
@T.prim_func
def f(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32")):
    for i in range(8):
        B[i] = h(A[i])
"""
DATA = [-7, -2, 0, 1, 3, 4, 9, 40]
HELPERS = {
    "assignments": "def h(x):\n    y, z = x + 1, 3\n    y *= z\n    return y - x",
    "defaults and keywords": """
def g(x, /, k=2, *rest, by: "tuple[int, ...]" = 1, **more):
    return x * k + by + sum(rest) + more.get("w", 0)
def h(x):
    return g(x) + g(x, 3, 4, by=5, w=6)""",
    "loops": """
def h(x):
    total, n = 0, 5
    for k, c in enumerate((2, 3, 5, 7)):
        if k == 1:
            continue
        if c == 7:
            break
        total = total * x + c
    else:
        total = 0
    while n % 4:
        n += 1
    return total + n""",
    "run-time returns": """
def h(x):
    if x < 0:
        if x < -5:
            return 100
        x = -x
    elif x == 3:
        return 33
    for limit in (2, 10):
        if x < limit:
            return limit + x
    return x""",
    "run-time assignments": "def h(x):\n    a = b = 1\n    if x % 2:\n        a, b = x, 2\n    return a * 10 + b",
    "a guarded division": "def h(x):\n    if x == 0:\n        return 0\n    return 100 // x",
    "containers": """
def fill(terms, x):
    terms.append(x)
def h(x):
    terms, weights = [], {k: k * k for k in {1, 2}}
    same = terms
    fill(terms, x)
    terms += [2]
    weights[3] = 9
    return sum(same) * math.prod(weights.values())""",
    "closures": """
def h(x):
    def scaled(v, k):
        return v * k + late
    late = 4
    steps = [lambda v, k=k: v + k for k in range(3)] + [functools.partial(scaled, k=2)]
    return functools.reduce(lambda v, step: step(v), steps, x)""",
    "recursion": "def h(x, n=3):\n    return x if n == 0 else h(x + n, n - 1)",
    "a later constant": "N = 1\ndef h(x):\n    return x + N\nN = 2",
    "a class": """
import enum
class Kind(enum.IntEnum):
    A = 3
    B = A + 1
class Tools:
    @staticmethod
    def twice(x):
        return 2 * x
def h(x):
    return Tools.twice(x) + Kind.B""",
    "a choice in the file": """
N = 1
for k in range(3):
    N *= 2
if N > 100:
    def h(x):
        return x
elif N == 8:
    def h(x):
        return x + N
else: N = 0""",
}


def results(program):
    out = np.zeros(8, "int32")
    tscript.interpret(program)["f"](np.array(DATA, "int32"), out)
    return out.tolist()


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_a_helper_computes_what_python_does(helper):
    exec(HEAD + helper, python := {})
    assert results(tscript.parse(HEAD + helper + KERNEL)) == [python["h"](x) for x in DATA]


@pytest.mark.parametrize(
    ("helper", "message"),
    [
        ("def h(x):\n    if x > 0:\n        return 1", "every path must return"),
        ("def h(x):\n    while x > 0:\n        x -= 1", "cannot count at run time"),
        ("def h(x):\n    for k in range(3):\n        if x:\n            break", "`break` cannot depend on a run-time"),
        ("def h(x):\n    if x:\n        T.evaluate(x)\n    return x", "a statement under a run-time condition"),
        ("def h(x):\n    if x:\n        y = 1\n    return y", "depends on the run-time condition of line 4"),
        ("L = []\ndef h(x):\n    L.append(1)\n    return len(L)", "only a list or a dict that it has made"),
        ("y = 1\ndef h(x):\n    y += 1\n    return y", "`h` has not set it yet"),
        ("def h(x):\n    raise ValueError('no ' + 'such mode')", "is reached: no such mode"),
        ("def h(x):\n    assert 1 > 2, 'odd'", "`assert` fails: odd"),
        ("def h(x):\n    return h(x)", "200 levels deep"),
        ("def h(x):\n    while True:\n        pass", "computes too much"),
        ("def h(x):\n    for k in range(99):\n        x = x + x\n    return x", "computes too much"),
        ("def h(x):\n    return open('f')", "never runs Python"),
        ("@numba.njit\ndef h(x):\n    return x", "made by `@njit`"),
        ("if flag:\n    def h(x):\n        return x", "`h` is not known"),
        ("@T.macro\ndef h(x):\n    y = x\n    return y", "`h` is a macro"),
        ("def h(x):\n    T.If(x > 0).__enter__()\n    return x", "must close the frames"),
    ],
)
def test_what_a_helper_cannot_do(helper, message):
    with pytest.raises(tscript.ScriptError, match=message):
        tscript.parse(HEAD + helper + KERNEL)


def test_a_macro_that_only_returns_is_a_value():
    assert results(tscript.parse(f"{HEAD}@T.macro\ndef h(x):\n    return x * 3{KERNEL}")) == [3 * x for x in DATA]


def test_a_helper_makes_statements_with_the_builder():
    text = """
def clip(B, i, x):
    with T.If(x > 3):
        with T.Then():
            T.buffer_store(B, 3, [i])
        with T.Else():
            T.buffer_store(B, x, indices=[i])
"""
    program = tscript.parse(HEAD + text + KERNEL.replace("B[i] = h(", "clip(B, i, "))
    assert results(program) == np.minimum(DATA, 3).tolist()


def test_a_helper_uses_the_python_api_of_tvm():
    text = """
from tvm import tir, DataType, DataTypeCode
def h(x):
    assert DataType("uint8").type_code == DataTypeCode.UINT != DataType(x.dtype).type_code
    v = tir.Var("v", "int32")
    return tir.Let(v, x + DataType("float16").bits, tir.if_then_else(tir.all(v > 15, v < 20), v, tir.indexdiv(v, 2)))
"""
    assert results(tscript.parse(HEAD + text + KERNEL)) == [4, 7, 16, 17, 19, 10, 12, 28]


def test_a_long_loop_in_the_file_leaves_work_for_its_constants():
    text = "loss = 0\nfor step in range(99999):\n    loss += 1\nW = sum([1] * 500)\nh = lambda x: W"
    assert results(tscript.parse(HEAD + text + KERNEL)) == [500] * 8


FACTORY = """
def lanes(target):
    return target.attrs.get("lanes", 1) if target.kind.name == "cpu" else 1

def make(x, target, step=2, bias=None, op=None):
    rows, _ = x.shape
    step = step * 10
    if bias is None:
        bias = lanes(target)

    @T.prim_func
    def kernel(A: T.Buffer((rows,), x.dtype)):
        A[0] = step + bias
"""
OBJECTS = {"x.shape": (4, 8), "x.dtype": "int8", "target.kind.name": "cpu", "target.attrs": {"lanes": 3}}


@pytest.mark.parametrize(("more", "value"), [({}, 23), ({"step": 3}, 33), ({"bias": 5}, 25)])
def test_a_factory_takes_arguments_and_defaults(more, value):
    text = tscript.parse(FACTORY, extra_vars=OBJECTS | more).script()
    assert f'(A: T.Buffer((4,), "int8")):\n    A[0] = T.int8({value})' in text


def hint(text, **given):
    with pytest.raises(tscript.ScriptError) as caught:
        parser.definitions(text, extra_vars=given)[0].read()
    return missing_definitions([caught.value])


def test_a_hint_asks_for_attributes_and_never_for_functions():
    assert hint(FACTORY) == "-D target.kind.name=VALUE -D x.dtype=VALUE -D x.shape=VALUE"
    assert hint(FACTORY, **{key: OBJECTS[key] for key in list(OBJECTS)[:3]}) == "-D target.attrs=VALUE"
    assert hint(FACTORY.replace("step + bias", "op(1)"), **OBJECTS) is None
    assert hint("@T.prim_func\ndef f(A: T.Buffer((n,))):\n    A[0] = other(1)") == "-D n=VALUE"


def test_the_kernel_of_a_branch_that_is_not_taken_is_found():
    kernel = "        N = {}\n        @T.prim_func\n        def k(A: T.Buffer((N,))):\n            pass\n"
    found = parser.definitions(f"def make(wide=True):\n    if wide:\n{kernel.format(8)}    else:\n{kernel.format(2)}")
    assert [each.read().params[0].buffer.shape[0].value for each in found] == [8, 2]


PACKAGE = {
    "pkg/__init__.py": "from . import sizes\nfrom .sizes import N as WIDTH",
    "pkg/sizes.py": "import os\nos.remove(__file__)\nN = 5",
    "pkg/ops/__init__.py": "",
    "pkg/ops/beside.py": "from ..sizes import N\nfrom .kernel import f\ndef h(x):\n    return x + N",
    "pkg/ops/circle.py": "from .circle import h",
    "pkg/ops/broken.py": "def h(x:",
}


def read_in_package(folder, imports):
    for name, text in (PACKAGE | {"pkg/ops/kernel.py": f"{HEAD}N = 0\n{imports}{KERNEL}"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return tscript.parse_file(folder / "pkg/ops/kernel.py")


@pytest.mark.parametrize(
    "imports",
    [
        "from .beside import h",
        "from beside import h",
        "from .beside import *",
        "from pkg.ops.beside import (h,)",
        "from . import beside\nh = beside.h",
        "import pkg.ops.beside\nh = pkg.ops.beside.h",
        "import beside as b\nh = b.h",
        "from .. import WIDTH\nh = lambda x: x + WIDTH",
        "from pkg import sizes\nh = lambda x: x + sizes.N",
    ],
)
def test_an_import_is_read_and_not_run(tmp_path, imports):
    assert results(read_in_package(tmp_path, imports)) == [x + 5 for x in DATA]
    assert (tmp_path / "pkg/sizes.py").exists()


@pytest.mark.parametrize(
    ("module", "message"),
    [(".circle", "is not there"), (".gone", "is not there"), (".broken", "never closed"), ("torch", "comes from")],
)
def test_an_import_that_cannot_be_read_says_why(tmp_path, module, message):
    with pytest.raises(tscript.ScriptError, match=f"`h` is not known while reading: .*{message}") as caught:
        read_in_package(tmp_path, f"from {module} import h")
    assert missing_definitions([caught.value]) is None


def test_other_members_of_a_module_are_carried_as_text():
    members = "    @I.pyfunc\n    def g(self, x):\n        return {*x}\n    def __repr__(self):\n        return 'M'\n"
    module = tscript.parse(f"@I.ir_module\nclass M(Base):\n{members}    @T.prim_func\n    def f():\n        return 3\n")
    assert module["g"].text == "@I.pyfunc\ndef g(self, x):\n    return {*x}"
    assert tscript.structural_equal(tscript.parse(module.script()), module)
    assert tscript.interpret(module)["f"]() == 3
    with pytest.raises(tscript.ScriptError, match="in a module, so it needs"):
        tscript.parse("@I.ir_module\nclass M:\n    def f(x: T.int32):\n        pass\n")
