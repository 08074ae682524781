"""Asked for all faults, reading goes on after each. A guilty line ends with `# part of the message`."""

import textwrap

import pytest

import tscript
from tscript import parser
from tscript.reading.recovery import MAX_ERRORS

HEAD = 'def f(A: T.Buffer((4, 4), "int32"), n: T.int32, x: T.int32 | T.string):'
CASES = {
    "independent": """
        for i in range(4):
            A[i, 0] = cuont  # `cuont` is not defined
            A[i, 1] = "one"  # cannot store a value of type string
            A[i, 0, 0] = 2  # has 2 dimensions
    """,
    "names of a faulty statement": """
        t, (u, *v) = 1, (A[0, 0, 0], 2)  # has 2 dimensions
        w = t + u + v[0]
        B = T.alloc_buffer(4, "flaot32")  # no dtype
        for i in range(4):
            w = w + 1
            B[i] = w
        A[0, 0] = 1 / n  # `/` on two integers
    """,
    "a name that is assigned again": """
        total = 0
        total += missing  # `missing` is not defined
        total = total + 1
        total = A[0, 0, 0]  # has 2 dimensions
        total = 0.5  # would lose information
    """,
    "bodies under faulty first lines": """
        for i, j in T.grid(4, 0.5):  # must be an integer
            with T.blokc("b"):  # no `T.blokc`
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(A[0, 0])
                with T.init():
                    A[vi, vj] = 0
                while 0.5:  # must be a bool
                    A[0, 0, 0] = 0  # has 2 dimensions
                    break
        T.where(n > 0)  # belongs inside
    """,
    "clauses": """
        if n > 0:
            A[0, 0, 0] = 0  # has 2 dimensions
        elif FLAG:  # `FLAG` is not defined
            t = 1
            A[1, 0, 0] = 0  # has 2 dimensions
        else:
            t = 2
        A[0, 0] = t
    """,
    "a faulty test of a variant": """
        if isinstance(x, T.itn32):  # no `T.itn32`
            return x + 1
        return len(x)
    """,
    "a faulty jump": """
        if isinstance(x, int):
            return x + y  # `y` is not defined
        return len(x)
    """,
    "macros": """
        @T.inline
        def again(k):
            if k > missing:  # `missing` is not defined
                again(k - 1)
        again(3)
        A[0, 0, 0] = 0  # has 2 dimensions
    """,
    "the limit on work": """
        A[0, 0, 0] = 0  # has 2 dimensions
        y = [0] * 10**10  # computes too much
        A[1, 0, 0] = 0
    """,
}
SIGNATURE = """@T.prim_func
def f(
    A: T.Buffer(("m", "k"), "flaot32"),  # no dtype
    B: T.Buffer((4,)),
    k: T.int64,
    scale: T.flaot32,  # no `T.flaot32`
) -> list:  # expected a type
    for i in range(m):
        B[0] = A[i, 0] * scale
    B[k, 0] = 0  # has 1 dimension
    return 1
"""


def function(body):
    return f"@T.prim_func\n{HEAD}\n{textwrap.indent(textwrap.dedent(body), '    ')}"


def all_faults(text):
    [definition] = parser.definitions(text, all_faults=True)
    with pytest.raises(tscript.ScriptError) as caught:
        definition.read()
    return caught.value.errors


@pytest.mark.parametrize("text", [*map(function, CASES.values()), SIGNATURE], ids=[*CASES, "signature"])
def test_each_fault_is_reported_and_nothing_else(text):
    lines = enumerate(text.splitlines(), 1)
    expected = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    errors = all_faults(text)
    assert [error.line for error in errors] == list(expected)
    for error in errors:
        assert expected[error.line] in error.message


def test_parse_stops_at_the_first():
    with pytest.raises(tscript.ScriptError, match="cuont") as caught:
        tscript.parse(function(CASES["independent"]))
    assert len(caught.value.errors) == 1


def test_there_is_an_end_to_the_faults_of_one_function():
    errors = all_faults(function("t = A[0, 0, 0]\n" + "A[0, 0, 0] = 0\nA[0, 0] = t\n" * 200))
    assert len(errors) == MAX_ERRORS + 1
    assert all("has 2 dimensions" in error.message for error in errors)
