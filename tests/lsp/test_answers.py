"""What the language server finds in a text, without the protocol. A `|` in a question marks the cursor."""

import pytest

from tscript.lsp.completion import completions
from tscript.lsp.document import Document
from tscript.lsp.hover import hover
from tscript.lsp.lowering import lowered
from tscript.lsp.navigation import definition
from tscript.lsp.ranges import Place, Range
from tscript.lsp.remarks import Edit, Remark, remark_of

TEXT = """\
from tscript import ir as I, tir as T
from sizes import half

TILE = 4 * 8

@T.macro
def clear(X, at):
    X[at] = 0

@I.ir_module
class Module:
    @T.prim_func
    def norm(A: T.Buffer(("n", TILE), "float32"), scale: T.float64) -> T.float32:
        total = T.float32(0)
        for i in range(half(TILE)):
            pass
        for i, j in T.grid(len(A), T.int64(TILE)):
            square = A[i, j] * scale
            if j // 2 == 0:
                total = total + T.float32(square)
            elif i > 3:
                total += T.sqrt(T.call_extern("f", dtype="float32"))
        return total

    @T.prim_func
    def main(B: T.Buffer((8, TILE), "float32"), dtype: T.int8) -> T.float32:
        row = T.alloc_buffer((TILE,), dtype="int16", scope="local")
        with T.block("b"):
            v = T.axis.spatial(1, 0)
            clear(row, v)
        return Module.norm(B, 2)
"""


@pytest.fixture
def document(tmp_path):
    (tmp_path / "sizes.py").write_text("\n\ndef half(n):\n    return n // 2\n")
    (tmp_path / "k.py").write_text(TEXT)
    return Document(TEXT, str(tmp_path / "k.py"))


def cursor(question):
    assert TEXT.count(question.replace("|", "")) == 1
    return TEXT.index(question.replace("|", "")) + question.index("|")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("norm(|A:", 'A: T.Buffer((n, 32), "float32")'),
        ("= A|[i, j]", 'A: T.Buffer((n, 32), "float32")'),
        ("for i, |j", "j: int64"),
        ("elif |i", "i: int32"),
        ("squ|are =", "square: float64"),
        ("|total = T.float32(0)", "total: float32\n```\nA local that is assigned again"),
        ("|row = ", 'row: T.Buffer((32,), "int16", scope="local")'),
        ("X[|at]", "at: int32"),
        ("half(|TILE)", "TILE = 32"),
        ("T.sq|rt", "T.sqrt(x)\n```\nThe square root"),
        ("axis.|spatial", "T.axis.spatial("),
        ("j /|/ 2", "T.floordiv(a, b)\n```\nThe quotient, rounded down"),
        ("@I.ir_|module", "I.ir_module("),
        ("Module.|norm", "def norm(A: Tensor((n, 32), float32), scale: float64) -> float32"),
    ],
)
def test_hover(document, question, answer):
    assert hover(document, cursor(question))[0].startswith(f"```python\n{answer}")


@pytest.mark.parametrize("question", ['|dtype="int16"', "pa|ss", 'block("|b")', "TILE = 4 |* 8", "  |      pass"])
def test_nothing_to_hover_over(document, question):
    assert hover(document, cursor(question)) is None


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("= |A[i, j]", "norm(|A:"),
        ("A[|i, j]", "for |i, j"),
        ("float32(|square)", "|square ="),
        ("return |total", "|total = T.float32(0)"),
        ("(8, |TILE)", "|TILE = "),
        ("|clear(row", "def |clear"),
        ("Module.|norm", "def |norm"),
        ("|Module.norm", "class |Module"),
        ("|T.sqrt", "tir as |T"),
    ],
)
def test_definition(document, question, answer):
    span = definition(document, cursor(question))
    assert (span.source.filename, span.start) == (document.filename, cursor(answer))


@pytest.mark.parametrize(
    ("question", "file", "line"),
    [
        ("range(|half", "sizes.py", "def half(n):"),
        ("T.|sqrt", "tir.pyi", "def sqrt("),
        ("axis.|spatial", "tir.pyi", "    def spatial("),
    ],
)
def test_a_definition_in_another_file(document, question, file, line):
    span = definition(document, cursor(question))
    assert span.source.filename.endswith(file) and span.source.line_text(span.row).startswith(line)


@pytest.mark.parametrize(
    ("imported", "typed", "offered", "absent"),
    [
        ("from tscript import tir as T", "x = (T.", {"exp", "block", "float32", "axis"}, {"sblock"}),
        ("from tvm.script import tirx as T", "T.sb", {"sblock"}, {"block"}),
        ("import tscript.tir as K", "K.axis.", {"remap", "spatial"}, {"exp"}),
        ("", "I.", {"ir_module"}, {"exp"}),
        ("", "x = 1  # T.", set(), {"exp"}),
        ("", 'x = "T.', set(), {"exp"}),
        ("", "R.", set(), {"function"}),
        ("", "A.T.", set(), {"exp"}),
    ],
)
def test_completion(imported, typed, offered, absent):
    document = Document(f"{imported}\n@T.prim_func\ndef f():\n    {typed}", "k.py")
    names = {each.name for each in completions(document, 4, len(typed) + 4)}
    assert offered <= names and not absent & names


def remarks_of(text):
    document = Document(text, "k.py")
    found = {remark_of(document, fault, unit.rows) for unit in document.units for fault in document.faults(unit)}
    if not found:
        found = set(lowered(document, document.definitions[0].read(), range(1, 99)))
    offsets = {remark: [document.offset(*place) for place in remark.range] for remark in found}
    return sorted((remark.kind, text[start:end]) for remark, (start, end) in offsets.items())


@pytest.mark.parametrize(
    ("statement", "marked"),
    [
        ("A[0] = missing[1] + 2", "missing"),
        ("A[0] = T.expp(A[1])", "T.expp"),
        ("A[0] = 1 + T.exp(A[1], A[2])", "T.exp(A[1], A[2])"),
        ("A[0] = T.exp() + 1", "T.exp()"),
        ("A[0] = A[1, (2)] * 2", "A[1, (2)]"),
        ("A[0] = 2 * ((A[1] + 1) << (A[2] -\n  1))", "(A[1] + 1) << (A[2] -\n  1)"),
        ("A[0] = len(A, A)", "len(A, A)"),
        ("if A[0] > 1 and T.exp(): A[0] = 1", "T.exp()"),
        ("if A[0] > 1: A[0] = T.exp()", "T.exp()"),
        ("for i in T.grid(1.5):\n        pass", "T.grid(1.5)"),
        ("raise ValueError(1, 2)", "raise ValueError(1, 2)"),
        ("A[0] = 1 +* 2", "*"),
        ("A[0] = (1", "("),
        ("A[0] = A[2 + 2]", "A[2 + 2]"),  # only lowering finds this one
    ],
)
def test_a_fault_is_marked_whole(statement, marked):
    assert remarks_of(f'@T.prim_func\ndef f(A: T.Buffer((4,), "float32")):\n    {statement}\n') == [("error", marked)]


def test_kinds_of_remark():
    shadowing = "from tvm.script import tir as T\n@T.prim_func\ndef f(x: T.int32):\n    if x:\n        x = 1\n"
    assert remarks_of(shadowing) == [("warning", "x")]
    factory = "def make(n):\n    @T.prim_func\n    def f(A: T.Buffer((n,))):\n        A[0] = 1\n"
    assert remarks_of(factory) == [("information", "n")]


@pytest.mark.parametrize(("body", "count"), [("X[0] = k", 0), ("X[0] = = k", 1)])
def test_a_generic_function_needs_no_call(body, count):
    document = Document(f"@T.jit\ndef f(X, k: T.constexpr):\n    {body}\n", "k.py")
    assert len({fault.message for unit in document.units for fault in document.faults(unit)}) == count


def test_remarks_follow_their_rows():
    def on(row):
        return Remark("hint", "", Range(Place(row, 0), Place(row, 1)))

    edit = Edit.between(list("abcd"), list("aXYcd"))
    assert edit.carried(map(on, (1, 2, 3, 4))) == [on(1), on(4), on(5)]
    assert Edit.between(list("aab"), list("ab")).carried(map(on, (1, 2, 3))) == [on(1), on(2)]
