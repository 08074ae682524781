"""Whole files, as people keep and save them."""

import pytest

import tscript
from tscript import parser

CLEAN = """from tscript import tir as T

@T.prim_func
def größe(A: T.Buffer((4, 8), "float32")):
    for i in range(4):
        A[i, 0] = A[i, 1] + 1
"""
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "coding line": f"# coding: latin-1\n{CLEAN}".encode("latin-1"),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "two spaces": CLEAN.replace("    ", "  ").encode(),
    "pasted": "".join(f"      {line}" for line in CLEAN.splitlines(keepends=True)).encode(),
    "form feed": CLEAN.replace("@T", "\f\n\f@T").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "continued": CLEAN.replace(" + ", " \\\n + ").replace(", 8", ",  # columns\n8").encode(),
    "quoted annotation": CLEAN.replace("A: ", "A: '").replace('")):', "\")'):").encode(),
    "decomposed": CLEAN.replace("ö", "o\u0308").encode(),
    "alias": CLEAN.replace("from tscript import tir as T", "import tscript.tir as S").replace("T.", "S.").encode(),
}
AROUND = '''
import os
from tscript import tir as T

os.remove(__file__)
ROWS, HALF = 4, 4
SHAPE = (ROWS, 2 * HALF)
NOTE = """
@T.prim_func
def quoted(): pass
"""

class Helper:
    async def run(self, *, flag=lambda: {1, 2}):
        try:
            yield [k async for k in self if (n := k)]
        except* ValueError:
            raise

@T.prim_func
def größe(A: T.Buffer(SHAPE, f"float{16 * 2}")):
    """Adds one."""
    for i in range(ROWS):
        A[i, 0] = A[i, 1] + 1

ROWS = 5
'''
FACTORY = """
def make(rows, dtype, unused):
    columns = 2 * rows

    @T.prim_func
    def kernel(A: T.Buffer((columns,), dtype)):
        A[0] = scale
    return kernel
"""


@pytest.mark.parametrize("content", [*SAVED.values(), AROUND.encode()], ids=[*SAVED, "other python"])
def test_a_file_reads_as_the_clean_one(tmp_path, content):
    path = tmp_path / "kernel.py"
    path.write_bytes(content)
    assert tscript.parse_file(path).script() == tscript.parse(CLEAN).script()
    assert path.exists()


def test_bytes_that_are_not_text(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(tscript.ScriptError, match="cannot be decoded"):
        tscript.parse_file(path)


@pytest.mark.parametrize("change", ["if flag:\n    N = [8]", "N.append(1)", "N[0] = 8", "for N in other: pass"])
def test_a_constant_that_python_may_change_is_not_guessed(change):
    with pytest.raises(tscript.ScriptError, match="`N` is not known while reading"):
        tscript.parse(f"N = [4]\n{change}\n@T.prim_func\ndef f(A: T.Buffer(N)):\n    pass\n")


def test_a_nested_kernel_names_all_that_it_lacks():
    [definition] = parser.definitions(FACTORY)
    assert definition.path == "make.kernel"
    with pytest.raises(tscript.ScriptError) as caught:
        definition.read()
    assert caught.value.lacks == {"rows", "dtype", "scale"}
    bound = tscript.parse(FACTORY, extra_vars={"rows": 3, "dtype": "int8", "scale": 2})
    assert 'def kernel(A: T.Buffer((6,), "int8")):\n    A[0] = T.int8(2)' in bound.script()


RELAX = """
from tvm.script import relax as Rx
WIDTH = 4
@I.ir_module
class Model:
  @Rx.function
  def forward(x: Rx.Tensor((WIDTH,))):
    cls = Model
    return x.T
"""


def test_an_unknown_relax_function_is_kept_as_text_with_what_it_needs():
    module = tscript.parse(RELAX)
    assert module["forward"].text == "@R.function\ndef forward(x: R.Tensor((WIDTH,))):\n  cls = Module\n  return x.T"
    assert module.preamble == ("WIDTH = 4",)
    assert not tscript.structural_equal(module, tscript.parse(RELAX.replace("return x", "return cls")))


@pytest.mark.parametrize(
    "python",
    [
        'print(f"{\n    max(1, 2)\n} and {", ".join(["a", "b"])}")',
        'print(f"{x  # a " and a } in a comment\n}")',
        'print(f"{f"{f"{1}"}"!r:>{width}} {{ \\N{BULLET} \\"", rf"\\{x}")',
        "print(t'{d['k']:{'>'}10}')",
        "type Pair[K: int = str] = tuple[K, K]",
    ],
)
def test_newer_python_around_a_kernel_is_skipped(python):
    assert tscript.parse(f"{python}\n{CLEAN}\n{python}").script() == tscript.parse(CLEAN).script()


def test_a_field_may_hold_the_quotes_of_its_string():
    function = tscript.parse("""@T.prim_func\ndef f():\n    return f"{dict(a="}")["a"]}{"x":>2}" """)
    assert tscript.interpret(function)["f"]() == "} x"


def test_an_open_field_is_named():
    with pytest.raises(tscript.ScriptError, match="of an f-string is never closed") as caught:
        tscript.parse(f'{CLEAN}print(f"{{x")\n')
    assert caught.value.line == 7


WEIGHTS = """metadata = tvm.ir.load_json(\"\"\"{
  \\"b64ndarrays\\": [\\"P6G0lvBA\\"]
}\"\"\")
@I.ir_module
class Module:
    @T.prim_func
    def f():
        T.evaluate(metadata["weights"][0])
"""


@pytest.mark.parametrize("width", [None, 20])
def test_the_table_of_metadata_prints_back(width):
    module = tscript.parse(WEIGHTS)
    text = module.script(width=width)
    assert "P6G0lvBA" in text
    assert tscript.structural_equal(tscript.parse(text), module)
    assert not tscript.structural_equal(tscript.parse(WEIGHTS.replace("P6G0", "AAAA")), module)


def test_two_tables_of_metadata_do_not_print_as_one():
    other = WEIGHTS.replace("P6G0", "AAAA").replace("def f", "def g")
    with pytest.raises(tscript.ScriptError, match="different values of `metadata`"):
        tscript.parse(WEIGHTS + other).script()
