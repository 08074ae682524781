"""Running out of stack or of memory is an error, on any thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tscript

SCRIPT = """
@I.ir_module
class Module:
    @T.prim_func
    def ping(n: T.int32) -> T.int32:
        return 0 if n == 0 else Module.pong(n - 1) + 1

    @T.prim_func(private=True)
    def pong(n: T.int32) -> T.int32:
        scratch = T.alloc_buffer((8000,), "int32")
        T.call_extern("handle", "memset", scratch.data, 0, T.uint64(4))
        return Module.ping(n) + scratch[0]

    @T.prim_func
    def fan_out(depths: T.Buffer((16,), "int32")):
        for i in T.parallel(16):
            depths[i] = Module.ping(depths[i])

    @T.prim_func
    def nested(n: T.int32):
        for i in T.parallel(2):
            Module.nested(n + i)

    @T.prim_func
    def call_back(callback: T.handle):
        scratch = T.alloc_buffer((15000,), "int32")
        T.call_packed(callback, callback)
        T.call_extern("handle", "memset", scratch.data, 0, T.uint64(4))

    @T.prim_func
    def symbolic(n: T.int64):
        for i in T.parallel(4):
            scratch = T.alloc_buffer((n, n), "float32")
            T.call_extern("handle", "memset", scratch.data, 0, T.uint64(4))

    @T.prim_func
    def huge():
        scratch = T.alloc_buffer((2**30, 2**30), "float32")
        T.call_extern("handle", "memset", scratch.data, 0, T.uint64(4))
"""


@pytest.fixture(scope="module")
def module():
    return tscript.build(tscript.parse(SCRIPT))


def test_runaway_recursion_on_the_pool(module):
    with pytest.raises(RecursionError):
        module["fan_out"](np.array([5] * 8 + [-1] * 8, "int32"))
    with pytest.raises(RecursionError):
        module["nested"](0)
    module["fan_out"](depths := np.full(16, 500, "int32"))
    assert depths.tolist() == [500] * 16


def test_runaway_recursion_through_callbacks(module):
    for callback in (module["call_back"], module["call_back"].packed):
        with pytest.raises(RecursionError):
            module["call_back"](callback)


def test_runaway_recursion_on_a_small_stack(module):
    before = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as thread, pytest.raises(RecursionError):
            thread.submit(module["call_back"], module["call_back"].packed).result()
    finally:
        threading.stack_size(before)


def test_a_temporary_that_does_not_fit(module):
    for call in (module["huge"], lambda: module["symbolic"](2**28), lambda: module["symbolic"](2**40)):
        with pytest.raises(MemoryError, match="scratch"):
            call()
    module["symbolic"](100)
