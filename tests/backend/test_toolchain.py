"""The compiler and the options."""

import shlex

import pytest

import tscript
from tscript import BuildError

TEXT = "@T.prim_func(private=True)\ndef one():\n    T.ret(1)"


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


def test_the_linker_is_not_asked_to_list_its_inputs(tmp_path):
    """mold has no -t, and `zig cc` no way at all."""
    (script := tmp_path / "cc.sh").write_text(
        'case "$* " in *,-t[,\\ ]* | *--trace* | *--dependency-file*) exit 1;; esac\nexec cc "$@"\n'
    )
    for libraries in ([], ["m"]):
        module = tscript.build(tscript.parse(TEXT), compiler=shlex.join(["sh", str(script)]), libraries=libraries)
        assert module["one"]() == 1
