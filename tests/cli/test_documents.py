"""Notebooks, Markdown and pasted text as inputs, and kernels that `migrate` cannot read."""

import json
import textwrap
from pathlib import Path

import pytest

import tscript

SETUP = "from tvm.script import tir as T\nN = 4\n"
KERNEL = """@T.prim_func
def f(A: T.Buffer((N,), "int32")):
    for i in range(N):
        with T.block("A"):
            x = i * 2

            A[i] = x
"""
PROSE = "It doesn't work :( since (N = 9.\n"
OTHER = "```c\nN = 9; // it's C\n@T.prim_func\ndef other(): pass\n```\n"


def notebook(*cells, **options):
    made = [
        {"cell_type": "markdown" if text.startswith("```") else "code", "source": text.splitlines(True), "outputs": []}
        for text in cells
    ]
    return json.dumps({"cells": made, "nbformat": 4}, **options)


MARKDOWN = f"# Title\n{PROSE}```python\n{SETUP}```\n{OTHER}{PROSE}\n```py title='k'\n{KERNEL}```\n"
CELLS = ["!pip install it's\n" + SETUP, "%%bash\nN=9", "```python\nN = 9\n```", "%env N=9", "%%time\n" + KERNEL, "f(:"]
DOCUMENTS = {
    "a.md": MARKDOWN,
    "crlf.md": MARKDOWN.replace("\n", "\r\n"),
    "quoted.md": textwrap.indent(MARKDOWN, "> ", lambda line: True),
    "list.md": f"1. ~~~\n{textwrap.indent(SETUP, '   ')}   ~~~\n2. Then:\n\n    ```\n{textwrap.indent(KERNEL, '    ')}",
    "indented.md": f"{PROSE}\n{textwrap.indent(SETUP + KERNEL, '    ')}\n{PROSE}",
    "session.md": f"```pycon\n{textwrap.indent(SETUP, '>>> ')}>>> {KERNEL.replace(chr(10), chr(10) + '... ')}\n```",
    "issue.txt": f"{PROSE}{SETUP}\n{KERNEL}{PROSE}",
    "fenced.py": MARKDOWN,
    "a.ipynb": notebook(*CELLS, indent=1) + "\n",
    "one_line.ipynb": notebook(*CELLS),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_reads_as_its_code_does(cli, name):
    Path(name).write_bytes(DOCUMENTS[name].encode())
    clean = tscript.parse(SETUP + KERNEL).script()
    assert cli("print", name) == cli("print", "-", stdin=DOCUMENTS[name]) == clean


@pytest.mark.parametrize("name", DOCUMENTS)
def test_migrating_a_document_changes_only_its_code(cli, name):
    Path(name).write_bytes(DOCUMENTS[name].encode())
    cli("migrate", name, "--to", "tirx", "--write")
    expected = DOCUMENTS[name].replace("import tir ", "import tirx ").replace("T.block", "T.sblock")
    before, _, after = expected.replace("x = i", "x: T.let = i").rpartition("@T.prim_func")
    assert Path(name).read_bytes().decode() == f"{before}@T.prim_func(s_tir=True){after}"


def test_a_folder_holds_documents(cli, write):
    for name in ("a.md", "a.ipynb"):
        write(f"course/{name}", DOCUMENTS[name])
    write("course/README.md", PROSE)
    write("course/.ipynb_checkpoints/a.ipynb", "{")
    assert "read back the same: 2 definitions" in cli("roundtrip", "course")
    assert "A = [0, 2, 4, 6]" in cli("run", "course/a.ipynb", "f", "--interpret")


@pytest.mark.parametrize("fault", ["x = i * nothing", "x = (i * 2", "x = i * 'a"])
def test_an_error_gives_the_true_place(cli, write, fault):
    text = MARKDOWN.replace("x = i * 2", fault)
    line = text.splitlines().index(" " * 12 + fault) + 1
    assert f"a.md:{line}:" in cli("print", write("a.md", text), code=1)
    write("a.ipynb", DOCUMENTS["a.ipynb"].replace("x = i * 2", fault))
    assert "a.ipynb:cell 5:6:" in cli("check", "a.ipynb", code=1)
    [finding] = json.loads(cli("check", "a.ipynb", "--format", "json", code=1))
    assert (finding["file"], finding["cell"], finding["line"]) == ("a.ipynb", 5, 6)


@pytest.mark.parametrize("text", ['{"cells": [', '{"worksheets": []}', '{"cells": [1]}', "[]"])
def test_a_damaged_notebook_is_named(cli, write, text):
    assert "notebook" in cli("print", write("a.ipynb", text), code=1)


@pytest.mark.parametrize("margin", ["", "> "])
def test_a_comparison_on_its_own_line_is_no_quotation(margin):
    code = SETUP + KERNEL.replace("i * 2", "(i\n                 > -1)")
    text = textwrap.indent(f"```\n{code}```\n", margin, lambda line: True)
    assert tscript.parse(text).script() == tscript.parse(code).script()


def test_a_fence_in_a_docstring_is_python():
    text = f'"""Use it so:\n\n```python\nN = 9\n```\n"""\n{SETUP}{KERNEL}'
    assert tscript.parse(text).script() == tscript.parse(SETUP + KERNEL).script()


FACTORY = """from tvm.script import tir as T

def make(x):
    def scratch():
        return T.alloc_buffer((1,), x.dtype)

    @T.prim_func
    def f(a: T.handle):
        n = T.int32(is_size_var=True)
        A = T.match_buffer(a, (n,), x.dtype)
        S = scratch()
        for i in range(n):
            with T.block("A"):
                twice = A[i] * 2
                S[0] = twice
                A[i] = S[0]
"""


def test_a_kernel_that_cannot_be_read_is_respelled_on_request(cli, write):
    write("k.py", FACTORY)
    assert "-D x.dtype=VALUE" in cli("migrate", "k.py", "--to", "tirx", code=1)
    output = cli("migrate", "k.py", "--to", "tirx", "--unproved", "--write")
    assert "k.py:8:9: warning: not proved: `make.f` cannot be read" in output and "without a full proof" in output
    guessed = Path("k.py").read_text()
    expected = FACTORY.replace("tir as", "tirx as").replace("T.alloc", "T.sblock_alloc").replace("T.block", "T.sblock")
    expected = expected.replace("is_size_var=True", "").replace("twice =", "twice: T.let =")
    assert guessed == expected.replace("prim_func", "prim_func(s_tir=True)")
    write("k.py", FACTORY.replace("is_size_var=True", ""))
    assert "not proved" not in cli("migrate", "k.py", "--to", "tirx", "--write", "-D", "x.dtype=int8")
    assert Path("k.py").read_text() == guessed


def test_the_file_of_an_imported_macro_is_migrated_too(cli, write):
    macro = '@T.macro\ndef zero(A):\n    with T.block("Z"):\n        A[0] = 0\n'
    write("lib/parts.py", SETUP + macro)
    write("lib/k.py", f"{SETUP}from parts import zero\n@T.prim_func\ndef f(A: T.Buffer((N,))):\n    zero(A)\n")
    assert "parts.py must be migrated too" in cli("migrate", "lib/k.py", "--to", "tirx")
    cli("migrate", "lib", "--to", "tirx", "--unproved", "--write")
    assert 'T.sblock("Z")' in Path("lib/parts.py").read_text() and "Z" in cli("print", "lib/k.py")
