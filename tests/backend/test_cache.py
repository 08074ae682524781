"""The cache: what it saves, and what it survives."""

import ctypes
import errno
import os
import pathlib
import pickle
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import tscript
from tscript import cli
from tscript.backend_c.linking import Linker
from tscript.core.cache import Cache
from tscript.core.options import Options
from tscript.syntax import parsing

SOURCE = "int one(void) { return 1; }"
ONE = tscript.parse("@T.prim_func\ndef one():\n    T.ret(1)")


@pytest.fixture(autouse=True)
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("TSCRIPT_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache" / "builds"


def compiles(**options):
    """The library's bytes, and whether the compiler ran."""
    ran = []
    return Linker(Options(**options), lambda: ran.append(True)).library(SOURCE).read_bytes(), bool(ran)


def test_the_compiler_runs_once_for_each_command(builds):
    assert [compiles()[1], compiles()[1], compiles(exact=True)[1]] == [True, False, True]
    assert builds.stat().st_mode & 0o777 == builds.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("suffix", [".so", ".json", "*"])
def test_a_truncated_entry_is_made_again(builds, suffix):
    whole, _ = compiles()
    for file in builds.glob(f"*{suffix.strip('*')}"):
        os.truncate(file, file.stat().st_size // 2)
    assert compiles() == (whole, True)


def test_sixteen_builds_at_once():
    with ThreadPoolExecutor(16) as pool:
        assert len({content for content, _ in pool.map(lambda _: compiles(), range(16))}) == 1
    assert not compiles()[1]


def test_a_killed_build_leaves_no_entry(tmp_path, builds):
    (script := tmp_path / "cc.sh").write_text(
        f'cc "$@" || exit\nfor last; do :; done\ncase "$last" in *.so) [ -e "{tmp_path}/killed" ] && exit\n'
        f'touch "{tmp_path}/killed"; echo half > "$last"; kill -9 $PPID;; esac\n'
    )
    compiler = shlex.join(["sh", str(script)])
    code = f"import tscript.backend_c.linking as k; k.Linker(k.Options(compiler={compiler!r})).library({SOURCE!r})"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert compiles(compiler=compiler) == (compiles()[0], True)


def test_a_full_disk_is_a_clear_error_that_leaves_nothing(builds, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pathlib.Path, "write_bytes", write_half)
    with pytest.raises(tscript.BuildError, match="No space left"):
        compiles()
    assert not list(builds.iterdir())


@pytest.mark.parametrize("fault", ["shared", "a file", "read-only"])
def test_an_unusable_folder_is_left_alone(builds, fault):
    if fault == "a file":
        builds.parent.write_text("")
    elif fault == "read-only" and os.geteuid() == 0:
        pytest.skip("root may write anywhere")
    else:
        builds.mkdir(parents=True)
        builds.chmod(0o777 if fault == "shared" else 0o500)
    with pytest.warns(RuntimeWarning, match="cannot use the cache"):
        module = tscript.build(ONE)
    assert module["one"]() == 1 and not module.path.is_relative_to(builds)


def test_the_least_recently_used_go_first(builds, monkeypatch):
    monkeypatch.setenv("TSCRIPT_CACHE_MB", "1")
    cache, contents = Cache.open(), [bytes([n]) * 300_000 for n in range(4)]
    paths = [cache.store(content, ".o") for content in contents[:3]]
    (builds / ".abandoned").mkdir()
    for path in (*paths, builds / ".abandoned"):
        os.utime(path, (time.time() - 10**6,) * 2)
    cache.store(contents[0], ".o")
    cache.store(contents[2], ".o")
    newest = cache.store(contents[3], ".o")
    assert set(builds.iterdir()) == {paths[0], paths[2], newest}


def test_the_command_clears_only_builds(builds):
    compiles()
    (mine := builds.parent / "notes.txt").write_text("kept")
    assert "3 files" in CliRunner().invoke(cli.tscript, ["cache"]).output
    assert CliRunner().invoke(cli.tscript, ["cache", "clear"]).exit_code == 0
    assert not list(builds.iterdir()) and mine.exists() and compiles()[1]


def mount_noexec(monkeypatch, folder):
    """As on such a mount, nothing in the folder can be loaded."""
    statvfs, load = os.statvfs, ctypes.CDLL
    flagged = SimpleNamespace(f_flag=os.ST_NOEXEC)
    monkeypatch.setattr(os, "statvfs", lambda path: flagged if path.is_relative_to(folder) else statvfs(path))
    monkeypatch.setattr(ctypes, "CDLL", lambda path: load(path.replace(str(folder), "/not mapped", 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a mount is noexec")
def test_a_cache_on_a_noexec_mount(tmp_path, builds, monkeypatch):
    assert tscript.build(ONE)["one"]() == 1
    mount_noexec(monkeypatch, builds)
    tscript.export(ONE, tmp_path / "k.so")
    assert tscript.build(ONE)["one"]() == tscript.load(tmp_path / "k.so")["one"]() == 1
    mount_noexec(monkeypatch, Cache.temporary().folder)
    with pytest.raises(ValueError, match=f"the cache {builds} and the temporary folder .* are mounted noexec"):
        tscript.load(tmp_path / "k.so")


def test_the_grammars_tables_follow_the_rules_of_builds(builds, monkeypatch):
    def unpickles():
        loaded.clear()
        assert parsing._grammar.__wrapped__().get_terminal("NAME")
        return bool(loaded)

    loaded, load = [], pickle.load
    monkeypatch.setattr(pickle, "load", lambda file: loaded.append(file) or load(file))
    assert [unpickles(), unpickles()] == [False, True]
    [tables] = builds.glob("*.pickle")
    builds.chmod(0o777)
    assert not unpickles()
    builds.chmod(0o700)
    tables.write_bytes(tables.read_bytes() + b"changed")
    assert [unpickles(), unpickles()] == [False, True]
    assert CliRunner().invoke(cli.tscript, ["cache", "clear"]).exit_code == 0
    assert list(builds.parent.rglob("*")) == [builds]
