"""`T`, `I`, `tvm` and the other dotted names that a script may use."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError, did_you_mean
from tscript.dialects import NATIVE, TIRX, Dialect
from tscript.reading.context import Context
from tscript.reading.forms.legacy import old_form
from tscript.reading.forms.numpy import LIBRARIES
from tscript.reading.forms.vendor import REFUSED, Instruction, refusal
from tscript.reading.frames import BUILDER_FORMS
from tscript.reading.graphs.values import Operator
from tscript.reading.metadata import Metadata
from tscript.reading.specials import FORMS, Special
from tscript.reading.values import TypeName, Unknown

_TENSOR_IR = re.compile(r"(tscript|tvm(\.script(\.parser|\.ir_builder)?)?)\.tirx?|tvm\.tirx\.script")
_SAME_AS = {
    **dict.fromkeys(("tscript.ir", "tvm.script.ir", "tvm.script.parser.ir"), "I"),
    **dict.fromkeys(("tvm.script.relax", "tvm.script.parser.relax"), "R"),
    **dict.fromkeys(("tscript.ir_module", "tvm.script.ir_module"), "I.ir_module"),
    "tvm.script.prim_func": "T.prim_func",
    "tvm.target.Target": "T.target",
    "tvm.ir.Range": "T.Range",
    **dict.fromkeys(("tvm.runtime.DataType", "tvm_ffi.dtype"), "tvm.DataType"),
    **dict.fromkeys(("tvm.runtime.DataTypeCode", "tvm_ffi.DataTypeCode"), "tvm.DataTypeCode"),
    "I.meta_var": "T.meta_var",
}
_TYPE_CODES = {"INT": "int32", "UINT": "uint32", "FLOAT": "float32", "HANDLE": "handle", "BFLOAT": "bfloat16"}
_API_NAMES = {"power": "pow", "indexdiv": "floordiv", "indexmod": "floormod"}
_PACKAGES = {"tvm", "tvm.script", "tvm.script.parser", "tvm.script.ir_builder", "tvm.target", "tvm.ir", "tvm.ir.Op"}
_PACKAGES |= {"tscript", "typing", "math", "functools", "numpy", "numba", "tvm.runtime", "tvm_ffi", "T.axis", "I", "R"}
_PACKAGES |= {"tvm.DataTypeCode", "numpy.linalg"}
_NUMPY_TYPES = {"bool_": "bool", "bool": "bool", "intp": "int64", "double": "float64", "single": "float32"}


class Namespace(Special):
    def __init__(self, path: str) -> None:
        self.path = self.description = path

    def member(self, name: str, dialect: Dialect) -> Any:
        return _member(self.path, name, dialect)

    def attribute(self, context: Context, name: str) -> Any:
        value = self.member(name, context.dialect)
        if isinstance(value, Unknown):
            raise ScriptError(f"`{self.path}.{name}` is not known while reading: {value.reason}")
        return value

    def __getattr__(self, name: str) -> Any:
        try:
            return self.attribute(Context(), name)
        except ScriptError as error:
            raise AttributeError(error.message) from None


class _PythonApi(Namespace):
    """`tvm.tir`, with which helpers make expressions. It is `T`, but for a few names."""

    def member(self, name: str, dialect: Dialect) -> Any:
        if name in ("op", "expr", "generic"):
            return self
        return FORMS.get(f"tvm.tir.{name}") or super().member(_API_NAMES.get(name, name), dialect)


def is_built_in(path: str) -> bool:
    """Whether an import of this dotted path needs no file."""
    return path.partition(".")[0] in _PACKAGES


def resolve(path: str, dialect: Dialect = NATIVE) -> Any:
    """What an import of this dotted path gives."""
    if path.startswith("."):
        return Unknown(f"it comes from `{path}`, which is read only where a file imports it outside its kernels")
    value: Any = Namespace("")
    for name in path.split("."):
        if not isinstance(value, Namespace):
            return Unknown(f"it comes from `{path}`, and reading never runs Python")
        try:
            value = value.member(name, dialect)
        except ScriptError as error:  # only a use of the name is a fault
            return Unknown(error.message)
    return value


@lru_cache(maxsize=4096)
def _member(owner: str, name: str, dialect: Dialect) -> Any:
    if (owner, name) == ("T", "index_map"):  # an argument of Relax's operators
        return Operator("T.index_map")
    if owner == "T":
        return tensor_name(name, dialect)
    if owner == "R":
        return FORMS.get(f"R.{name}") or Operator(f"R.{name}")
    if owner == "Tx":
        raise refusal(f"Tx.{name}", "tile primitives")
    path = f"{owner}.{name}" if owner else name
    if path in _SAME_AS:
        return resolve(_SAME_AS[path], dialect)
    if path in ("tvm.tir", "tvm.tirx"):
        return _PythonApi("T")
    if path == "T" or _TENSOR_IR.fullmatch(path):
        return Namespace("T")
    if path in _PACKAGES:
        return Namespace(path)
    if owner == "numpy" and re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name):
        return TypeName(dtypes.dtype(name))
    if owner == "tvm.DataTypeCode" and name in _TYPE_CODES:
        return dtypes.dtype(_TYPE_CODES[name]).dlpack_code
    if owner in ("math", "numpy") and name in ("pi", "e", "tau", "inf", "nan"):
        return getattr(math, name)
    if path == "numpy.newaxis":
        return None
    if owner == "numpy" and name in _NUMPY_TYPES:
        return TypeName(dtypes.dtype(_NUMPY_TYPES[name]))
    if known := LIBRARIES.get(owner, {}).get(name):
        return known
    key = path.removeprefix("T.")
    if key not in FORMS and owner in ("I", "T.axis"):
        siblings = [other.rpartition(".")[2] for other in FORMS if other.startswith(key[: -len(name)])]
        raise ScriptError(f"there is no `{path}`", hint=did_you_mean(name, siblings, f"{owner}."))
    return FORMS.get(key) or Unknown(f"it comes from `{path}`, and reading never runs Python")


def tensor_name(name: str, dialect: Dialect) -> Special:
    """`T.<name>` in a dialect."""
    native = dialect.native_names.get(name, name)
    if native in FORMS and (name in dialect.native_names or name not in dialect.spellings):
        return FORMS[native]
    if name == "axis":
        return Namespace("T.axis")
    if name in dialect.open_namespaces:
        return Instruction(name)
    if name in REFUSED:
        raise refusal(f"T.{name}", REFUSED[name])
    if unlisted := old_form(name) or BUILDER_FORMS.get(name):
        return unlisted
    try:
        return TypeName(dtypes.dtype(name))
    except ScriptError:
        raise ScriptError(f"there is no `T.{name}` in the {dialect.name} dialect", hint=_hint(name, dialect)) from None


def tensor_names(dialect: Dialect) -> list[str]:
    spelled = (dialect.spellings.get(name, name) for name in FORMS if "." not in name)
    types = (dtype.name for dtype in dtypes.SCALARS)
    return sorted({"axis", "string", *(name.partition(".")[0] for name in spelled if name), *types})


def _hint(name: str, dialect: Dialect) -> str | None:
    if name in TIRX.open_namespaces:
        return "that is the tirx spelling"
    for other in (NATIVE, TIRX):
        native = other.native_names.get(name, name)
        if other.name != dialect.name and native in FORMS and other.spellings.get(native, native) == name:
            here = dialect.spellings.get(native, native)
            return f"that is the {other.name} spelling" + (f"; here it is `T.{here}`" if here else "")
    return did_you_mean(name, tensor_names(dialect), "T.")


# Printed scripts have their imports only as comments, so these names need none.
USUAL_NAMES: dict[str, Special] = {
    **{name: Namespace(name) for name in ("Tx", "I", "R", "tvm", "tscript")},
    "T": Namespace("T"),
    **dict.fromkeys(("tir", "tirx"), _PythonApi("T")),
    "script": Namespace("tvm.script"),
    "ir_module": FORMS["I.ir_module"],
    "TypeVar": FORMS["typing.TypeVar"],
    "metadata": Metadata(),
}
