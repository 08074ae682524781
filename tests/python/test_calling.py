"""Kernels are called as they are, call each other, and are specialised under @T.jit."""

from __future__ import annotations

import inspect
import multiprocessing
import pickle

import numpy as np
import pytest
import tvm_ffi

import tscript
from tscript import ir as I
from tscript import tir as T
from tscript.parser import definitions
from tscript.testing import assert_roundtrip
from tscript.tools.errors import Misuse
from tscript.tools.kernels import find


@T.prim_func
def axpy(x: T.Buffer(("n",), np.float32), y: T.Buffer(("n",), np.dtype("float32")), a: float = 2.0):
    for i in range(len(x)):
        y[i] += a * x[i]


@T.prim_func
def twice(x: T.Buffer(("n",), "float32"), y: T.Buffer(("n",), "float32")):
    axpy(x, y)
    axpy(y=y, x=x, a=10)


@T.prim_func
def is_even(n: int) -> bool:
    return True if n == 0 else is_odd(n - 1)


@T.prim_func
def is_odd(n: int) -> bool:
    return False if n == 0 else is_even(n - 1)


@T.prim_func
def ramp(n: int):
    out = T.zeros(n, np.int16)
    for i in range(1, n):
        out[i] = i
    return out


@T.jit
def total(x):
    s = 0
    for v in x:
        s += v
    return s


@T.jit
def scaled(A: T.Buffer((N,), "int32"), bias: T.Optional(T.int32) = None, *, N: T.constexpr, by: T.constexpr = 2):  # noqa: F821
    for i in range(N):
        A[i] *= by
        if bias is not None:
            A[i] += bias


def test_a_kernel_is_built_at_its_first_call_only(monkeypatch):
    x, y = np.arange(3, dtype="float32"), np.ones(3, "float32")
    axpy(x, y)
    monkeypatch.setattr("tscript.driver.build", None)
    axpy(x, y, a=0.5)
    assert y.tolist() == [1, 3.5, 6]
    assert str(axpy.signature).endswith("a: float64 = 2.0) -> None")
    assert str(inspect.signature(axpy)) == "(x, y, a=2.0)"


def test_kernels_of_a_file_call_each_other():
    x, y = np.ones(2, "float32"), np.zeros(2, "float32")
    twice(x, y)
    assert y.tolist() == [12, 12]
    assert (is_even(7), is_odd(7)) == (False, True)
    assert isinstance(twice, tscript.PrimFunc)
    assert twice.signature.params[1].written
    assert tscript.IRModule((twice, axpy)).names == ("axpy", "twice")
    for dialect in ("classic", "tirx"):
        assert_roundtrip(twice, dialect)


def test_a_kernel_calls_two_of_one_name_and_one_that_was_parsed():
    def adder(k):
        @T.prim_func
        def add(x: T.int32) -> T.int32:
            return x + k

        return add

    first, second, third = adder(1), adder(10), tscript.parse(adder(100).script())

    @T.prim_func
    def caller(x: T.int32):
        return first(second(third(x)))

    assert caller(1000) == 1111


def test_functions_as_attributes():
    @I.ir_module
    class Module:
        @T.prim_func(private=True)
        def double(x: T.int32 = 4) -> T.int32:
            return x * 2

        @T.prim_func
        def main(x: T.int32 = 1, word: T.string = "é") -> T.string:
            return f"{word}{Module.double(x) + Module.double()}"

    built = tscript.build(Module)
    assert Module.main(2) == built.main(2) == built["main"](x=2) == tscript.interpret(Module).main(2) == "é12"
    assert Module.main is Module.main
    assert pickle.loads(pickle.dumps(built)).main(word="x") == "x10"
    for owner in (Module, built):
        with pytest.raises(AttributeError, match="mian"):
            _ = owner.mian


def test_a_returned_tensor_is_an_array():
    for result in (ramp(3), tscript.build(ramp).ramp(3), tscript.interpret(ramp).ramp(3)):
        np.testing.assert_array_equal(np.asarray(result), np.array([0, 1, 2], "int16"), strict=True)
        assert np.shares_memory(np.asarray(result), np.from_dlpack(result))
        assert tuple(result.shape) == (3,)
        assert total(result) == tscript.interpret(total.specialize(x=result)).total(result) == 3
    assert isinstance(result, tvm_ffi.Tensor)


def test_kernels_go_to_other_processes():
    assert is_even(2)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(is_even, [3, 4]) == [False, True]
    assert pickle.loads(pickle.dumps(total)) is total


def test_one_build_for_each_dtype_rank_and_contiguity():
    x = np.arange(100, 112)
    total._calls.clear()
    for array in (x.astype("int8"), x[:5].astype("int8"), x / 3, (x / 3)[::-2], (x / 3)[::3], x[:0] / 3):
        assert total(array) == pytest.approx(array.sum(), rel=1e-14)
    assert total.specialize(x=x[:2]) is total.specialize(x=T.Buffer((7,), "int64"))
    assert len(total._calls) == 3
    with pytest.raises(TypeError, match="argument `x` is a list"):
        total([1, 2])
    with pytest.raises(TypeError, match="complex128"):
        total(x * 1j)


def test_a_generic_kernel_takes_its_arguments_as_python_does():
    @T.jit
    def affine(x, /, type=2, *, shift=0.5):
        return x * type + shift

    assert (affine(1), affine(1, 3), affine(1, shift=1, type=4), affine(np.float32(1), 2.0)) == (2.5, 3.5, 5, 2.5)
    with pytest.raises(TypeError, match=r"affine\(\) missing 1 required"):
        affine()


def test_only_a_kernel_that_cannot_take_long_keeps_the_gil():
    bodies = {"return n + 1": False, "for i in range(n): pass": True, 'T.call_extern("int32", "abs", n)': True}
    for body, releases in bodies.items():
        (kernel := tscript.parse(f"@T.prim_func\ndef f(n: T.int32):\n    {body}\n"))(1)
        assert kernel.__call__.packed.release_gil is releases


def test_constexprs_leave_the_signature():
    assert str(scaled.specialize(N=2, bias=None).signature) == "(A: Tensor((2,), int32)) -> None"
    assert str(scaled.specialize(N=3).signature) == "(A: Tensor((3,), int32), bias: int32) -> None"
    assert scaled.specialize(N=3) is scaled.specialize(N=3, by=2) is not scaled.specialize(N=3, by=2.0)
    scaled(a := np.array([1, 2], "int32"), N=2)
    scaled(a, 5, N=2, by=10)
    assert a.tolist() == [25, 45]
    for wrong, words in (({}, "needs a value for `N`"), ({"N": 1, "M": 1}, "`M`"), ({"N": 1, "bias": 1}, "only None")):
        with pytest.raises(TypeError, match=words):
            scaled.specialize(**wrong)


def test_a_generic_kernel_says_what_it_needs_to_be_built():
    with pytest.raises(TypeError, match="specialize"):
        tscript.build(total)
    with pytest.raises(Misuse, match="pick a kernel that calls it"):
        find(definitions("@T.jit\ndef g(x):\n    return x\n@T.prim_func\ndef f():\n    return g(1)\n"), "g")


def test_a_file_is_read_with_the_variants_that_its_calls_need():
    text = """
@T.jit
def first(x, plus: T.constexpr = 0):
    return x[0] + plus

@T.jit
def sized(A: T.Buffer(("N",), "int8"), B: T.Buffer((2, 2), "float32"), N: T.constexpr):
    return first(A) + first(B[:, 1], plus=N)
"""
    module = tscript.parse(text, extra_vars={"N": 3})
    assert module.names == ("first", "first_1", "sized")
    assert_roundtrip(module)
    assert tscript.interpret(module).sized(np.ones(3, "int8"), np.full((2, 2), 0.5, "float32")) == 4.5
    with pytest.raises(tscript.ScriptError, match="constexpr `N`"):
        tscript.parse(text)
