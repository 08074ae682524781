"""The table above a script, which TVM prints with `show_meta=True`: the JSON of a graph of TVM's objects."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from typing import Any

from tscript.dialects import NATIVE, Dialect
from tscript.nodes.tensors import TensorData
from tscript.writing.literals import quoted
from tscript.writing.page import Line


def escaped(table: str) -> str:
    return "\n".join(quoted(row)[1:-1] for row in table.split("\n"))


def table_statement(name: str, table: str) -> list[Line]:
    rows = escaped(table)
    return [Line(0, line, is_verbatim=True) for line in f'{name} = tvm.ir.load_json("""{rows}""")'.split("\n")]


def constants_table(tensors: Iterable[TensorData], dialect: Dialect) -> str:
    """A table whose one key lists the tensors as constants. It has an object on each line."""
    objects = _Objects()
    constant = _classic_constant if dialect.constant_key == NATIVE.constant_key else _tirx_constant
    listed = objects.add("ffi.Array", [constant(objects, tensor) for tensor in tensors])
    root = objects.add("ffi.Map", [objects.add("ffi.String", dialect.constant_key), listed])
    version = "0.23.0" if constant is _classic_constant else "0.27.0"
    rows = ",\n".join(objects.rows)
    return f'{{"root_index": {root}, "metadata": {{"tvm_version": "{version}"}}, "nodes": [\n{rows}\n]}}'


class _Objects:
    """An object refers to another by its row. Row 0 is None."""

    def __init__(self) -> None:
        self.rows = ['{"type": "None"}']

    def add(self, kind: str, data: Any) -> int:
        self.rows.append(json.dumps({"type": kind, "data": data}))
        return len(self.rows) - 1

    def node(self, kind: str, **fields: Any) -> int:
        return self.add(kind, {"span": 0, **fields})

    def tensor(self, tensor: TensorData) -> int:
        return self.add("ffi.Tensor", base64.b64encode(tensor.serialized()).decode())


def _classic_constant(objects: _Objects, tensor: TensorData) -> int:
    rank = len(tensor.shape)
    sizes = objects.add("ffi.Array", [objects.node("ir.IntImm", dtype="int64", value=size) for size in tensor.shape])
    shape_type = objects.node("relax.ShapeStructInfo", values=sizes, ndim=rank)
    shape = objects.node("relax.expr.ShapeExpr", struct_info_=shape_type, values=sizes)
    own_type = objects.node("relax.TensorStructInfo", shape=shape, dtype=str(tensor.dtype), vdevice=0, ndim=rank)
    return objects.node("relax.expr.Constant", struct_info_=own_type, data=objects.tensor(tensor))


def _tirx_constant(objects: _Objects, tensor: TensorData) -> int:
    rank, int64 = len(tensor.shape), objects.node("ir.PrimType", dtype="int64")
    numbers = [objects.node("ir.IntImm", ty=int64, value=objects.add("int", size)) for size in tensor.shape]
    sizes = objects.add("ffi.Array", numbers)
    shape_type = objects.node("relax.ShapeType", values=sizes, ndim=rank)
    shape = objects.node("relax.expr.ShapeExpr", ty=shape_type, values=sizes)
    element = objects.node("ir.PrimType", dtype=str(tensor.dtype))
    own_type = objects.node("relax.TensorType", shape=shape, dtype=element, vdevice=0, ndim=rank)
    return objects.node("ir.GenericConst", ty=own_type, value=objects.tensor(tensor))
