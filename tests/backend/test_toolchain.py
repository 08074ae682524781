"""The compiler, the cache and the options."""

import pytest

import tscript
from tscript.backend_c.toolchain import BuildError

TEXT = "@T.prim_func(private=True)\ndef one():\n    T.ret(1)"


def test_builds_are_cached_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("TSCRIPT_CACHE", str(tmp_path))
    first = tscript.build(tscript.parse(TEXT))
    made = first.path.stat().st_ino
    assert first["one"]() == 1 and first.path.parent == tmp_path
    assert tscript.build(tscript.parse(TEXT)).path.stat().st_ino == made
    assert tscript.build(tscript.parse(TEXT), exact=True).path != first.path


@pytest.mark.parametrize(("compiler", "message"), [("no-such-cc", "cannot run the C compiler"), ("false", "failed")])
def test_only_building_needs_a_compiler(monkeypatch, compiler, message):
    monkeypatch.setenv("CC", compiler)
    assert "T.ret(1)" in tscript.lower(tscript.parse(TEXT)).script()
    with pytest.raises(BuildError, match=message):
        tscript.build(tscript.parse(TEXT))


def test_a_missing_c_function_fails_the_build():
    with pytest.raises(BuildError, match="no library defines: not_in_libc"):
        tscript.build(tscript.parse('@T.prim_func\ndef f():\n    T.call_extern("int32", "not_in_libc")'))


def test_options_are_checked():
    func = tscript.parse(TEXT)
    with pytest.raises(TypeError, match="did you mean `exact`"):
        tscript.build(func, exakt=True)
    with pytest.raises(ValueError, match="128, 256 or 512"):
        tscript.lower(func, vector_bits=100)
    lowered = tscript.lower(func, exact=True)
    with pytest.raises(tscript.ScriptError, match="lowered with exact=True"):
        tscript.build(lowered, exact=False)
    built = tscript.build(lowered)
    assert built["one"]() == 1 and built.manifest.options["exact"]
