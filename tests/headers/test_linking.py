"""Extra sources and libraries, and building again when they change."""

import subprocess

import pytest
from click.testing import CliRunner

import tscript
from tscript import cli

SCRIPT = '@T.prim_func\ndef get() -> T.int32:\n    return T.call_extern("int32", "answer")'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "a $folder, #1").mkdir()
    monkeypatch.chdir(folder)
    return folder


def answer(**options):
    return tscript.build(tscript.parse(SCRIPT), **options)["get"]()


def test_a_change_to_a_header_or_a_source_builds_again(folder):
    (folder / "inner.h").write_text("#define HUNDREDS 100\n")
    (folder / "outer.h").write_text(
        '#include "inner.h"\nint rest(void);\nstatic int answer(void) { return HUNDREDS + rest(); }'
    )
    (folder / "tens.h").write_text("#define TENS 10\n")
    (folder / "rest.c").write_text('#include "tens.h"\nint rest(void) { return TENS + ONES; }')
    options = {"headers": ["outer.h"], "sources": ["rest.c"], "defines": ["ONES"]}
    assert answer(**options) == 111
    (folder / "inner.h").write_text("#define HUNDREDS 200\n")
    assert answer(**options) == 211
    (folder / "tens.h").write_text("#define TENS 20\n")
    assert answer(**options) == 221


def test_a_change_to_a_library_builds_again(folder):
    def make(value, *commands):
        (folder / "a.c").write_text(f"int answer(void) {{ return {value}; }}")
        for command in commands:
            subprocess.run(command.split(), check=True)

    for value in (1, 2):
        make(value, "cc -c -fPIC a.c", "ar rcs libanswer.a a.o")
        assert answer(libraries=["answer"], library_dirs=["."]) == value
    make(3, "cc -shared -fPIC a.c -o libanswer.so")
    assert answer(libraries=["answer"], library_dirs=["."]) == 3


def test_what_is_missing_is_named():
    with pytest.raises(tscript.BuildError, match="no library defines: answer"):
        answer()
    with pytest.raises(tscript.BuildError, match="-lnot_installed"):
        answer(libraries="not_installed")
    with pytest.raises(tscript.BuildError, match=r"there is no file absent\.c"):
        answer(sources="absent.c")


def test_the_command_line(folder):
    def run(*words):
        result = CliRunner().invoke(cli.tscript, words)
        return result.exit_code, result.output

    (folder / "k.py").write_text(SCRIPT)
    (folder / "include").mkdir()
    (folder / "include/a.h").write_text("int answer(void);")
    (folder / "a.c").write_text("#include <a.h>\nint answer(void) { return VALUE; }")
    flags = ["--header", "a.h", "-I", "include", "--source", "a.c", "--c-define", "VALUE=7", "-lm", "--no-threads"]
    assert run("run", "k.py", *flags) == (0, "7\n")
    assert run("build", "k.py", "-o", "libk.a", *flags)[0] == 0
    code, shown = run("inspect", "libk.a")
    assert code == 0 and "  get() -> int32\n" in shown and "threads=False" in shown and "T.call_extern" in shown
    assert run("inspect", "k.py") == (1, "error: k.py is not a library that tscript built\n")
    assert run("build", "k.py", "--c-define", "1=2")[0] == 2
    code, shown = run("build", "k.py", "-o", "a.c", *flags)
    assert code == 1 and "would replace a.c" in shown and "VALUE" in (folder / "a.c").read_text()
