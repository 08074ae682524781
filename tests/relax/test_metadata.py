"""The constants of a module, in the tables that each TVM prints."""

import base64
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import tscript
from tscript import parser
from tscript.cli import tscript as command
from tscript.testing import assert_roundtrip

WEIGHT = np.array([[1.0, -2.5, np.inf], [0.0, 1e-30, 7.0]], "float32")
MODULE = """
from tvm.script import {tir} as T
@I.ir_module
class Module:
    @R.function
    def main(x: R.Object):
        return R.call_packed("f", metadata["{key}"][0], {keyword}=R.Object)
"""


def serialized(array):
    code = {"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind]
    header = struct.pack("<QQiiiBBH", 0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, code, array.itemsize * 8, 1)
    return base64.b64encode(header + np.array([*array.shape, array.nbytes], "<i8").tobytes() + array.tobytes()).decode()


def script(form, array=WEIGHT):
    key, field = ("ir.GenericConst", "value") if form == "tirx" else ("relax.expr.Constant", "data")
    if form == "old":
        nodes = [{"keys": [key], "data": [1]}, {"data": [2]}, {"type_key": key, "attrs": {"data": "0"}}]
        table = {"root": 0, "nodes": nodes, "b64ndarrays": [serialized(array)]}
    else:
        rows = [("ffi.String", key), ("ffi.Tensor", serialized(array)), (key, {field: 1}), ("ffi.Array", [2])]
        nodes = [{"type": kind, "data": data} for kind, data in [*rows, ("ffi.Map", [0, 3])]]
        table = {"root_index": 4, "nodes": nodes}
    escaped = json.dumps(table, indent=2).replace("/", "\\\\/").replace('"', '\\"')
    names = {"tir": "tirx", "keyword": "ty_args"} if form == "tirx" else {"tir": "tir", "keyword": "sinfo_args"}
    return f'metadata = tvm.ir.load_json("""{escaped}""")' + MODULE.format(key=key, **names)


def constant(module):
    return module["main"].result.args[1].data.numpy()


@pytest.mark.parametrize("form", ["classic", "tirx", "old"])
@pytest.mark.parametrize("array", [WEIGHT, np.array(-1), np.array([True, False]), np.zeros((0, 2), "uint8")], ids=str)
def test_constants_are_read_and_printed(form, array):
    module = tscript.parse(script(form, array))
    np.testing.assert_array_equal(constant(module), array, strict=True)
    for dialect in ("classic", "tirx"):
        assert_roundtrip(module, dialect)
        assert serialized(array) in module.script(dialect)
    assert not tscript.structural_equal(module, tscript.parse(script(form, WEIGHT + 1)))


def test_metadata_has_a_limit_of_its_own_and_keeps_line_numbers(monkeypatch, tmp_path):
    text = script("tirx", weight := np.arange(10_000, dtype="float32"))
    monkeypatch.setattr(parser, "MAX_TEXT", 1000)
    monkeypatch.setattr(parser, "_MOST_BYTES", 4001)
    (path := tmp_path / "model.py").write_text(text)
    module = tscript.parse_file(path)
    np.testing.assert_array_equal(constant(module), weight)
    assert "def main" in text.split("\n")[module["main"].span.line - 1]
    assert len(pickle.dumps(module)) < 1.2 * weight.nbytes  # the IR does not keep the table's text alive
    monkeypatch.setattr(parser, "MAX_METADATA", 10_000)
    with pytest.raises(tscript.ScriptError, match="GB of metadata"):
        tscript.parse_file(path)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"][0]', '"][1]', "the metadata has no"),
        (serialized(WEIGHT)[-12:-4], "", "has 24 bytes, not"),
        ("ffi.Tensor", "ffi.Bytes", "as a tensor"),
        ("4,", "4", "damaged"),
    ],
)
def test_a_damaged_table_is_named(old, new, reason):
    assert reason in tscript.parse(script("classic").replace(old, new))["main"].reason


def test_constants_beside_a_function_that_stays_text():
    unknown = '    @R.function\n    def other():\n        return metadata["relax.expr.Constant"][0].data\n'
    assert_roundtrip(tscript.parse(script("classic") + unknown))


@pytest.mark.parametrize(("form", "to"), [("classic", "tirx"), ("tirx", "classic")])
def test_migrate_respells_relax_and_its_table(tmp_path, form, to):
    (path := tmp_path / "model.py").write_text(script(form) + "# the end\n")
    assert CliRunner().invoke(command, ["migrate", "--to", to, "--write", str(path)]).exit_code == 0
    expected = script(to).partition('""")')[2] + "# the end\n"
    assert path.read_text().endswith(expected.replace("R.Object", "R.Any" if to == "tirx" else "R.Object"))
    np.testing.assert_array_equal(constant(tscript.parse_file(path)), WEIGHT)


def test_import_asks_a_live_module_for_its_constants(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    text = script("tirx")
    without = text.partition('""")')[2]
    method = f"    def script(self, *, show_meta=False):\n        return {text!r} if show_meta else {without!r}\n"
    Path("live_model.py").write_text(f"class Live:\n{method}module = Live()\n")
    printed = CliRunner().invoke(command, ["print", "--import", "live_model:module"]).output
    np.testing.assert_array_equal(constant(tscript.parse(printed)), WEIGHT)
