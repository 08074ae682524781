"""The decorators read the same language, with the values around them."""

import runpy
import sys
import textwrap

import pytest

import tscript

HEADER = "from tscript import ir as I, tir as T\n"


@pytest.fixture
def run(tmp_path):
    def run(text, first=""):
        path = tmp_path / "program.py"
        path.write_text(first + HEADER + textwrap.dedent(text))
        return runpy.run_path(str(path))["result"]

    return run


def expect(found, text):
    tscript.assert_structural_equal(found, tscript.parse(textwrap.dedent(text)))


@pytest.mark.parametrize("first", ["", "from __future__ import annotations\n"])
def test_values_are_captured_also_for_annotations(run, first):
    program = """
        def make(size, dtype, step):
            @T.prim_func(private=True)
            def f(A: T.Buffer((size,), dtype)):
                A[0] = step(A[1])
            return f
        result = make(4, "int32", lambda value: T.max(value, 0) + 1)
    """
    plain = '@T.prim_func(private=True)\ndef f(A: T.Buffer(4, "int32")):\n  A[0] = T.max(A[1], 0) + 1'
    expect(run(program, first), plain)


def test_a_module_with_a_macro_and_sibling_calls(run):
    program = """
        @I.ir_module
        class result:
            @T.macro
            def leave(value):
                return value + 1
            @T.prim_func
            def f(i: T.int32) -> T.int32:
                result.leave(result.g(i))
            @T.prim_func
            def g(i: T.int32) -> T.int32:
                return i
    """
    plain = """
        @T.prim_func
        def f(i: T.int32) -> T.int32:
            return g(i) + 1
        @T.prim_func
        def g(i: T.int32) -> T.int32:
            return i
    """
    expect(run(program), plain)


def test_macros_keep_their_values_and_work_as_methods(run):
    program = """
        index = 3
        @T.macro
        def put(B):
            B[index] = 1
        @T.macro(hygienic=False)
        def put_here(B):
            B[index] = 2
        index = 2

        class Stage:
            def __init__(self, size):
                self.copy = T.alloc_buffer((size,))
            @T.macro
            def load(self, source):
                self.copy[0] = source[0]

        @T.prim_func(private=True)
        def result(A: T.Buffer(4)):
            stage = T.meta_var(Stage(8))
            stage.load(A)
            for index in range(2):
                put(A)
                put_here(A)
    """
    plain = """
        @T.prim_func(private=True)
        def f(A: T.Buffer(4)):
            copy = T.alloc_buffer((8,))
            copy[0] = A[0]
            for i in range(2):
                A[3] = 1
                A[i] = 2
    """
    expect(run(program), plain)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [('T.Buffer(4, "flaot32")', "there is no dtype"), ("T.flaot32", "there is no `T.flaot32`")],
)
def test_a_fault_in_an_annotation_that_python_evaluates_has_its_place(run, annotation, message):
    # Since 3.14 Python leaves annotations unevaluated, so the reader finds the fault, at the name after `T.`.
    column = 10 if sys.version_info < (3, 14) else 12
    with pytest.raises(tscript.ScriptError, match=message) as caught:
        run(f"@T.prim_func\ndef f(A: {annotation}):\n    pass\n")
    assert (caught.value.line, caught.value.column) == (3, column)


def test_a_class_takes_the_dialect_of_its_functions(run):
    program = """
        from tscript import tirx as X
        @I.ir_module
        class result:
            @X.prim_func(s_tir=True)
            def f():
                t = 1
    """
    assert run(program)["f"].body[0].var.mutable


DECORATED_LATER = """
    size = 2
    def make(size):
        def fill(v: T.Buffer((size,), "int32")):
            v[0] = 1
        return fill
    result = T.prim_func(make(5))
"""


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="annotations are evaluated late")
def test_a_signature_keeps_the_local_that_python_saw(run):
    expect(run(DECORATED_LATER), '@T.prim_func\ndef fill(v: T.Buffer(5, "int32")):\n  v[0] = 1')


def test_a_global_does_not_stand_in_for_a_local_that_is_gone(run):
    with pytest.raises(tscript.ScriptError, match="it was a local of `make`, which has ended"):
        run(DECORATED_LATER, "from __future__ import annotations\n")
