"""The stubs and the page of operators follow the table. `make generated` writes them."""

import ast
from pathlib import Path

import pytest

from tscript import ir, tir, tirx
from tscript.tools.reference import generated_files

ROOT = Path(__file__).parent.parent
FILES = generated_files()


@pytest.mark.parametrize("path", FILES)
def test_generated_files_are_fresh(path, request):
    if request.config.getoption("--update"):
        (ROOT / path).write_text(FILES[path], encoding="utf-8")
    assert (ROOT / path).read_text(encoding="utf-8") == FILES[path], "run `make generated`"


@pytest.mark.parametrize(("module", "names"), [("tir", dir(tir)), ("tirx", dir(tirx)), ("ir", ir.__all__)])
def test_a_stub_declares_and_documents_every_name(module, names):
    body = ast.parse(FILES[f"tscript/{module}.pyi"]).body
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    variables = {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    assert (functions.keys() | variables) - {"__getattr__", "_Module"} == set(names)
    assert all(map(ast.get_docstring, functions.values()))


def test_stubs_give_each_dialect_its_own_parameters():
    assert "def atan2(x1: Any, x2: Any) -> Any:" in FILES["tscript/tir.pyi"]
    assert "def call_extern(dtype: Any, func_name: Any, *args: Any) -> Any:" in FILES["tscript/tir.pyi"]
    assert "def sblock(" in FILES["tscript/tirx.pyi"]
    assert "def block(" not in FILES["tscript/tirx.pyi"]
