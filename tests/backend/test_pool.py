"""The thread pool."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tscript

SCRIPT = """
@T.prim_func
def fill(out: T.Buffer(("m", "n"), "int32"), bad: T.int32):
    for i in T.parallel(out.shape[0]):
        assert i < bad, f"row {i}."
        for j in T.parallel(out.shape[1]):
            out[i, j] = out[i, j] + T.Cast("int32", i * 100 + j)
"""
PROCESS = f"""
import os, numpy as np, tscript

def threads():
    return len(os.listdir("/proc/self/task"))

def run():
    for module in modules:
        out = np.zeros((50, 1), "int32")
        module["fill"](out, 50)
        assert out[49, 0] == 4900

modules = [tscript.build(tscript.parse({SCRIPT!r}), checked=checked) for checked in (True, False)]
before = threads()
run()
print(threads() - before, flush=True)
if os.fork() == 0:
    run()
    print(threads(), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""


@pytest.fixture(scope="module")
def fill():
    return tscript.build(tscript.parse(SCRIPT))["fill"]


def test_each_iteration_runs_once_under_several_callers(fill):
    def check(rows):
        out = np.zeros((rows, 7), "int32")
        for _ in range(50):
            fill(out, rows)
        return np.array_equal(out, 50 * (np.arange(rows)[:, None] * 100 + np.arange(7)))

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(check, range(70)))


def test_the_lowest_failure_is_reported(fill):
    for bad in range(0, 200, 3):
        with pytest.raises(AssertionError, match=rf"row {bad}\."):
            fill(np.zeros((200, 500), "int32"), bad)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_modules_share_one_pool_and_a_forked_child_gets_its_own():
    environment = os.environ | {"TSCRIPT_THREADS": "3"}
    job = subprocess.run([sys.executable, "-c", PROCESS], env=environment, capture_output=True, text=True, timeout=120)
    assert job.stdout.split() == ["2", "3"], job.stderr
