"""Programs that were written against the release keep working, and what users stored with it opens whole."""

import json
import runpy
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from release.surface import surface

import tscript
from tscript.passes import UserPass

RANDOM = np.random.default_rng(0)
A, W = (RANDOM.integers(-3, 4, shape).astype("float32") for shape in ((13, 8), (8, 8)))  # no sum of these rounds


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def check(kernel):
    result, expected = np.zeros_like(A), (A @ W.T) ** 2
    assert kernel(A, W, 12, result) == f"row 12 adds up to {expected[12].sum():.0f}"
    np.testing.assert_array_equal(result, expected)
    with pytest.raises(IndexError, match="13"):
        kernel(A, W, 13, result)


def test_its_names_parameters_and_flags(release):
    then, now = json.loads((release / "surface.json").read_text()), surface()
    assert then.keys() - now.keys() == set()
    for name, old in then.items():
        if old and (new := now[name]):
            assert new["positional"][: len(old["positional"])] == old["positional"], name
            assert set(old["keywords"]) <= set(new["keywords"]) and set(new["required"]) <= set(old["required"]), name


def test_its_examples(release, capsys):
    examples = release / "examples"
    assert tscript.build(tscript.parse_file(examples / "sign.py"))["sign"](-2.5) == "negative"
    runpy.run_path(str(examples / "tensorize/matmul.py"), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out


def test_its_pass_names(release):
    names = [file.stem[3:] for file in sorted((release / "stages").iterdir())]
    assert len(names) == 47
    func = tscript.parse("@T.prim_func\ndef f(x: T.int32) -> T.int32:\n    return x + 1")
    for name in names:
        stopped = tscript.parse(tscript.lower(func, name).script())
        assert tscript.interpret(tscript.lower(stopped))["f"](1) == 2
    ran = []
    tscript.lower(func, passes=[UserPass(lambda f, name=name: ran.append(name) or f, name) for name in names])
    assert set(ran) == set(names)


@pytest.mark.slow
def test_what_it_printed_after_each_pass(release):
    """All go into one library, under names of their own, since the compiler is slow to start."""
    functions, numbers = [], []
    for file in sorted((release / "stages").iterdir()):
        numbers.append(number := file.stem[:2])
        text = file.read_text().replace("kernel", f"kernel{number}").replace("second_power", f"second_power{number}")
        functions += tscript.parse(text).functions
    built = tscript.build(tscript.IRModule(tuple(functions)), compiler="cc -O0")
    for number in numbers:
        check(built[f"kernel{number}"])


def test_its_library_beside_a_new_one(release):
    flags = ["-O1", "-fno-strict-aliasing", "-fPIC", "-shared", "-Wl,-Bsymbolic,-z,nodelete"]
    subprocess.run(["cc", *flags, "old.c", "-o", "libold.so", "-lm", "-pthread"], cwd=release, check=True)
    old = tscript.load(release / "libold.so")
    assert (old.manifest.format, old.manifest.source) == (1, (release / "script.py").read_text())
    new = tscript.build(tscript.parse(old.manifest.source))
    assert old["kernel"].signature == new["kernel"].signature
    for module in (old, new, old):
        check(module["kernel"])
