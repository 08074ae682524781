"""A module imports only from the layers before its own, and the front end loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import tscript

ROOT = Path(tscript.__file__).parent
ROWS = """
    core, ops, nodes, arith, analysis, dialects,
    syntax, reading parser, writing printer,
    machine, transforms, schedule, autoschedule, graph, lowering, interpreter, backend_c, runtime, building, driver,
    tir tirx ir passes, testing, tools, lsp mypy_plugin, cli, __main__ __init__
"""
LAYERS = {name: number for number, row in enumerate(ROWS.split(",")) for name in row.split()}
# The convenience methods of nodes, which import upward when they are called.
UPWARD = {("nodes/base.py", "printer"), ("nodes/functions.py", "analysis"), ("nodes/functions.py", "driver")}


def imported_layers(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *inner in (f"{prefix}{alias.name}".split(".") for alias in node.names):
                if package == "tscript":
                    yield inner[0] if inner and inner[0] in LAYERS else "__init__"


def test_the_import_order():
    upward = set()
    for file in ROOT.rglob("*.py"):
        path = file.relative_to(ROOT)
        own = path.parts[0].removesuffix(".py")
        assert own in LAYERS, f"give {own} its place among the layers"
        upward |= {(path.as_posix(), each) for each in imported_layers(file) if LAYERS[each] > LAYERS[own]}
    assert upward == UPWARD


SCRIPT = """
from tscript import tir as T

@T.prim_func
def f(A: T.Buffer((4,), "float16")):
    A[0] = T.exp(T.float16(0.1) + 1)
"""


@pytest.mark.parametrize(
    "code",
    [
        "import tscript; node = tscript.parse_file('k.py'); node.script(); node.script('tirx')",
        "import k; k.f.script()",
        "from tscript.cli import tscript; tscript.main(['roundtrip', 'k.py'], standalone_mode=False)",
    ],
)
def test_parsing_and_printing_load_nothing_heavy(tmp_path, code):
    (tmp_path / "k.py").write_text(SCRIPT)
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = set(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split())
    assert "tscript.printer" in loaded
    assert not loaded & {"numpy", "tvm_ffi", "clang", "hypothesis", "tscript.lowering"}
