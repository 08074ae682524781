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


# Counts the threads of a machine with 64 cores, whose /proc and /sys are in the current folder.
QUOTA_HOST = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#undef CPU_COUNT
#define CPU_COUNT(cores) 64
#define fopen(path, mode) fopen(&(path)[1], mode)
#include "fill.c"

int main(void) { return printf("%ld", ts_thread_count()) < 0; }
"""
VERSION_1 = "4:cpuset:/other\n3:cpuacct,cpu:/a/b\n0::/\n"


def version_1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "50000"}


@pytest.fixture(scope="module")
def count_threads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quota")
    tscript.export(tscript.parse(SCRIPT), folder / "fill.c")
    (folder / "host.c").write_text(QUOTA_HOST)
    subprocess.run(["cc", "host.c", "-o", "host", "-lm", "-pthread"], cwd=folder, check=True)
    return folder / "host"


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize(
    ("groups", "files", "setting", "expected"),
    [
        (None, {}, "", 64),
        ("0::/\n", {"cpu.max": "max 100000"}, "", 64),
        ("0::/\n", {"cpu.max": "200000 100000"}, "", 2),
        ("0::/\n", {"cpu.max": "200000 100000"}, "5", 5),
        ("0::/\n", {"cpu.max": "9900000 100000"}, "", 64),
        ("0::/a/b:c d\n", {"a/b:c d/cpu.max": "1000 100000"}, "", 1),
        ("0::/a/b\n", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "250000 100000"}, "", 3),
        (VERSION_1, version_1("a/b", "-1") | version_1("other", "50000"), "", 64),
        (VERSION_1, version_1("a/b", "200000") | version_1("a", "-1"), "", 4),
        (VERSION_1, version_1(".", "75000"), "", 2),  # a container, which sees only its own group
    ],
)
def test_the_thread_count_follows_a_cpu_quota(count_threads, tmp_path, groups, files, setting, expected):
    texts = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": groups} if groups else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert int(subprocess.check_output([count_threads], cwd=tmp_path, env={"TSCRIPT_THREADS": setting})) == expected
