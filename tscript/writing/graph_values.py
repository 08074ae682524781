"""The types and values of Relax as text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import INT32, INT64
from tscript.dialects import Dialect
from tscript.nodes import graphs as g
from tscript.nodes.tensors import TensorData
from tscript.nodes.traversal import rewrite
from tscript.writing.expressions import LAYOUTS, Piece, as_tuple, atom, explicit, listing, text
from tscript.writing.literals import plain, quoted
from tscript.writing.page import Page

_PROMOTING = (ops.ADD, ops.SUB, ops.MUL, ops.FLOORDIV, ops.FLOORMOD, ops.MIN, ops.MAX)


@dataclass
class Constants:
    """The tensors that go in a table above the script, each with its index."""

    name: str = "metadata"
    indices: dict[TensorData, int] = field(default_factory=dict)


class GraphPage(Page):
    def __init__(self, dialect: Dialect, constants: Constants, *, declares: bool = True) -> None:
        super().__init__(dialect, declares=declares)
        self.constants = constants
        self.in_signature = False  # where Python has no variables yet, so that sizes are strings
        self.type_variables: set[n.Node] = set()
        self.scalar_sizes: set[n.Node] = set()  # sizes that go by the name of a scalar variable
        self.own_names: set[n.Node] = set()  # sizes for which that name would not read back
        for name in {"cls", "min", "max", constants.name} - {"metadata"}:
            self.unused(name)

    def value_name(self, var: g.GraphVar) -> str:
        if var not in self.names:
            self.names[var] = self.unused(var.name, anywhere=True)
        return self.names[var]


def _is_small(node: n.Node) -> bool:
    return type(node) is n.IntImm and node.dtype is INT64 and -(2**31) <= node.value < 2**31


def _with_bare_constants(node: n.Node) -> n.Node | None:
    """`n + 1` reads as `n + T.int64(1)`, so it prints so."""
    if type(node) is n.Call and node.op in _PROMOTING and sum(type(arg) is n.IntImm for arg in node.args) == 1:
        return node.replace(args=tuple(arg.replace(dtype=INT32) if _is_small(arg) else arg for arg in node.args))
    return None


def _scalar(value: n.Expr) -> Piece:
    """An expression, in a place where a bare integer has 64 bits."""
    return str(value.value) if type(value) is n.IntImm and value.dtype is INT64 else _argument(value)


def _argument(node: n.Node) -> Piece:
    return explicit(rewrite(node, _with_bare_constants) if type(node) is n.Call else node)


def _size(page: GraphPage, size: n.Expr) -> Piece:
    if not page.in_signature or isinstance(size, n.IntImm | n.FloatImm) or size in page.type_variables:
        return _scalar(size)
    return size if size in page.scalar_sizes else quoted(text(page, _scalar(size)))


def _size_list(page: GraphPage, sizes: Sequence[n.Expr]) -> list[Piece]:
    return ["[", *listing(_size(page, size) for size in sizes), "]"]


def _applied(name: str, arguments: Sequence[Piece | list[Piece]]) -> list[Piece]:
    """A type, which needs no brackets if it has no arguments."""
    return [f"{name}(", *listing(arguments), ")"] if arguments else [name]


def _tensor_arguments(page: GraphPage, node: g.TensorType) -> list[Piece | list[Piece]]:
    parts: list[Piece | list[Piece]] = []
    if node.shape is not None:
        parts.append(as_tuple([_size(page, size) for size in node.shape]))
    elif node.shape_var is not None:
        parts.append(node.shape_var)
    if node.dtype is not None:
        parts.append(f'dtype="{node.dtype}"')
    if node.shape is None and node.ndim != g.UNKNOWN_RANK:
        parts.append(f"ndim={node.ndim}")
    return parts if node.vdevice is None else [*parts, f"vdevice={quoted(node.vdevice)}"]


def _distributed_type(page: GraphPage, node: g.DistributedType) -> list[Piece]:
    layout: list[list[Piece]] = [["device_mesh=", node.mesh], ["placement=", node.placement]]
    return _applied("R.DTensor", [*_tensor_arguments(page, node.tensor), *layout])


def _shape_type(page: GraphPage, node: g.ShapeType) -> list[Piece]:
    return _applied("R.Shape", [f"ndim={node.ndim}" if node.sizes is None else _size_list(page, node.sizes)])


def _scalar_type(page: GraphPage, node: g.ScalarType) -> list[Piece]:
    if node.value is not None:
        return [f'R.Prim("{node.dtype}", value=', _size(page, node.value), ")"]
    is_named = page.dialect.scalars_are_sizes and node.dtype.pointee is None
    return [f"T.{node.dtype}" if is_named else f'R.Prim("{node.dtype}")']


def _function_type(page: GraphPage, node: g.FunctionType) -> list[Piece]:
    parts: list[Piece | list[Piece]] = [] if node.params is None else [as_tuple(node.params)]
    if node.result is not None:
        parts.append(["ret=", node.result])
    if node.pure != (node.params is not None):
        parts.append(f"purity={node.pure}")
    if node.derive_func is not None:
        parts.append(f"derive_func={quoted(node.derive_func)}")
    return _applied("R.Callable", parts)


def _constant(page: GraphPage, node: g.Constant) -> list[Piece]:
    data = node.data
    numbers = data.numbers() if node.inline else None
    if numbers is None or 0 in data.shape[:-1] or TensorData.of_numbers(data.dtype, data.shape, numbers) != data:
        index = page.constants.indices.setdefault(data, len(page.constants.indices))
        return [f'{page.constants.name}["{page.dialect.constant_key}"][{index}]']
    rows = list(map(plain, numbers))
    for axis in reversed(range(len(data.shape))):
        size = data.shape[axis]
        rows = [f"[{', '.join(rows[at * size : (at + 1) * size])}]" for at in range(math.prod(data.shape[:axis]))]
    return [f'R.const({rows[0]}, "{data.dtype}")']


def _passed(page: GraphPage, value: g.Value) -> Piece:
    """An argument of a kernel. tirx writes a scalar bare."""
    if isinstance(value, g.ScalarValue) and page.dialect.scalars_are_sizes and value.value not in page.scalar_sizes:
        return _scalar(value.value)
    return value


def _kernel_call(page: GraphPage, node: g.KernelCall) -> list[Piece]:
    outputs: list[Piece] = [node.result] if len(node.outputs) == 1 else ["[", *listing(node.outputs), "]"]
    parts: list[Piece | list[Piece]] = [node.kernel, as_tuple([_passed(page, arg) for arg in node.args])]
    parts.append([f"{page.dialect.relax_name('out_sinfo')}=", *outputs])
    if node.inplace:
        parts.append(f"inplace_indices={list(node.inplace)}")
    if node.sizes is not None:
        parts.append(["tir_vars=", node.sizes])
    return _applied("R.call_tir_inplace" if node.inplace else "R.call_tir", parts)


def _operator_call(page: GraphPage, node: g.OpCall) -> list[Piece]:
    values = dict(zip(node.keywords.keys, node.keywords.values, strict=True))
    order = node.order if sorted(node.order) == list(values) else values
    keywords: list[list[Piece]] = [[f"{page.dialect.relax_name(key)}=", _argument(values[key])] for key in order]
    return [f"{node.op}(", *listing([*map(_argument, node.args), *keywords]), ")"]


def _index_map(page: GraphPage, node: g.IndexMap) -> list[Piece]:
    with page.suite():
        names = ", ".join(page.bind(var) for var in node.variables)
        indices = text(page, *as_tuple([rewrite(index, _with_bare_constants) for index in node.indices]))
    return [f"lambda {names}: {indices}"]


def _operand(value: g.Value) -> list[Piece]:
    """A value before a bracket, where Python would take a tuple for its own."""
    return ["R.tuple(", *listing(value.fields), ")"] if isinstance(value, g.TupleValue) else [value]


_PIECES: dict[type, Any] = {
    g.TensorType: lambda page, node: _applied("R.Tensor", _tensor_arguments(page, node)),
    g.DistributedType: _distributed_type,
    g.ShapeType: _shape_type,
    g.ScalarType: _scalar_type,
    g.TupleType: lambda page, node: _applied("R.Tuple", node.fields),
    g.FunctionType: _function_type,
    g.AnyType: lambda page, node: [f"R.{page.dialect.relax_name('Object')}"],
    g.GraphVar: lambda page, node: [page.value_name(node)],
    g.Constant: _constant,
    g.OmittedConstant: lambda page, node: [f'metadata["{page.dialect.constant_key}"][{node.index}]'],
    g.GlobalRef: lambda page, node: [f"cls.{node.name}"],
    g.ExternRef: lambda page, node: [f"R.ExternFunc({quoted(node.symbol)})"],
    g.TupleValue: lambda page, node: as_tuple([_argument(field) for field in node.fields]),
    g.TupleItem: lambda page, node: [*_operand(node.value), f"[{node.index}]"],
    g.ShapeValue: lambda page, node: ["R.shape(", *_size_list(page, node.sizes), ")"],
    g.ScalarValue: lambda page, node: ["R.prim_value(", _scalar(node.value), ")"],
    g.StringValue: lambda page, node: [f"R.str({quoted(node.value)})"],
    g.DTypeValue: lambda page, node: [f"R.dtype({quoted(node.name)})"],
    g.KernelCall: _kernel_call,
    g.FunctionCall: lambda page, node: [*_operand(node.callee), "(", *listing(node.args), ")"],
    g.OpCall: _operator_call,
    g.IndexMap: _index_map,
}
LAYOUTS.update({kind: atom(pieces) for kind, pieces in _PIECES.items()})
