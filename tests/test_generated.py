"""The stubs and the pages of reference follow the source. `make generated` writes them."""

import ast
import re
from pathlib import Path

import pytest

import tscript
from tscript import ir, passes, testing, tir, tirx
from tscript.tools.api_reference import api_files
from tscript.tools.reference import generated_files

ROOT = Path(__file__).parent.parent
FILES = generated_files() | api_files()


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


def test_each_public_name_has_an_entry_with_a_text():
    entries = dict(re.findall(r"(?ms)^### `(\w+)`\n(.*?)(?=^#|\Z)", FILES["docs/api.md"] + FILES["docs/nodes.md"]))
    names = {*tscript.__all__, *passes.__all__, *testing.__all__} - {"Stmt", "AxisKind", "LoopKind"}
    assert [name for name in names if not re.search(r"(?m)^[^|\n].*[.]$", entries.get(name, ""))] == []
    assert "| `var` | `Var` | defines |  |  |" in entries["For"] and "`PARALLEL`" in entries["For"]


def test_the_changelog_starts_with_this_version():
    assert re.search(r"(?m)^## (.*)", (ROOT / "docs/changelog.md").read_text())[1] == tscript.__version__
