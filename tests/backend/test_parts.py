"""A module is built in parts, each of which is lowered and compiled once."""

import subprocess

import numpy as np
import pytest

import tscript
from tscript.building import compilation, jobs

SCALE = """
@T.prim_func
def {name}(A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[i] * {factor}
"""
GATHER = """
@T.prim_func
def {name}(A: T.Buffer((4,), "int32"), B: T.Buffer((4,), "int32")):
    for i in range(4):
        B[i] = A[A[i]]
"""


def scalings(**factors):
    return tscript.parse("".join(SCALE.format(name=name, factor=factor) for name, factor in factors.items()))


def factor_of(function):
    out = np.zeros(8, "float32")
    function(np.ones(8, "float32"), out)
    return out[0]


@pytest.fixture
def lowered(monkeypatch, tmp_path):
    """The names of the functions with loops that lowering has been given."""
    names, lowered_with_warnings = [], compilation.lowered_with_warnings

    def recording(module, options):
        names.extend(name for name, func in module.prim_funcs.items() if "range(" in func.script())
        return lowered_with_warnings(module, options)

    monkeypatch.setenv("TSCRIPT_CACHE", str(tmp_path))
    monkeypatch.setattr(compilation, "lowered_with_warnings", recording)
    monkeypatch.setattr(jobs, "core_count", lambda: 1)
    return names


def test_only_what_changed_is_lowered_again_and_equal_functions_once(lowered):
    module = tscript.build(scalings(a=2, b=3, twin=2))
    assert ([factor_of(module[name]) for name in module], sorted(lowered)) == ([2, 3, 2], ["a", "b"])
    lowered.clear()
    tscript.build(scalings(a=2, b=3, twin=2))
    assert lowered == []
    assert factor_of(tscript.build(scalings(a=2, b=5, twin=2))["b"]) == 5
    assert lowered == ["b"]


def test_an_error_names_its_own_function_and_line_after_a_move():
    text = GATHER.format(name="first") + GATHER.format(name="second")
    for blank_lines in (0, 3):
        module = tscript.build(tscript.parse("\n" * blank_lines + text))
        for name, line in (("first", 5), ("second", 10)):
            with pytest.raises(IndexError, match=f"{name}, line {line + blank_lines}:"):
                module[name](np.full(4, 9, "int32"), np.zeros(4, "int32"))


def test_progress_counts_the_parts(monkeypatch, tmp_path):
    monkeypatch.setenv("TSCRIPT_CACHE", str(tmp_path))
    told = []
    tscript.build(scalings(a=6, b=7), progress=lambda done, total: told.append((done, total)))
    assert told == [(1, 3), (2, 3), (3, 3)]


def test_two_archives_of_parts_link_into_one_program(tmp_path):
    tscript.export(scalings(a=2, b=3), tmp_path / "libone.a")
    tscript.export(scalings(a=4, b=5), tmp_path / "libtwo.a")
    (tmp_path / "main.c").write_text(
        '#include "libone.h"\n#include "libtwo.h"\n'
        "int main(void) { float a[8] = {1}, b[8], c[8]; return one_b(a, b, 0) || two_a(b, c, 0) || c[0] != 12; }"
    )
    subprocess.run(["cc", "main.c", "libone.a", "libtwo.a", "-lm", "-ldl", "-pthread"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
