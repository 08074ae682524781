"""The types of Relax, and the sizes in them."""

from __future__ import annotations

from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, VOID, DType
from tscript.nodes import Expr, IntImm, Var, build, to_node
from tscript.nodes import graphs as g
from tscript.nodes.build import describe
from tscript.reading.context import MISSING, Context, Names
from tscript.reading.forms.buffers import quoted_size
from tscript.reading.graphs.operands import Operand
from tscript.reading.specials import Form, form
from tscript.reading.values import TypeName, as_dtype, as_index, as_instance, as_int, as_list, as_text


class _Sizes:
    """The names inside a size that is written as a string. One that is new becomes a variable."""

    def __init__(self, context: Context, dtype: DType) -> None:
        self.context, self.outer, self.dtype = context, context.names, dtype

    def find(self, name: str) -> Any:
        if name in ("T", "min", "max"):
            return MISSING
        return size_named(self.context, name, self.dtype, self.outer.find(name))

    def names(self) -> list[str]:
        return []


def size_named(context: Context, name: str, dtype: DType, visible: Any) -> Var:
    """The size that a string or a declaration means by `name`, where the bare name would give `visible`."""
    if name not in context.sizes:
        is_size = isinstance(visible, Var) and visible.dtype is dtype
        context.sizes[name] = visible if is_size else Var(name, dtype, span=context.span)
    return context.sizes[name]


def as_scalar(context: Context, value: Any, dtype: DType = INT64) -> Expr:
    """An expression, where Python's own numbers have 64 bits and a string holds a size."""
    if isinstance(value, str):
        value = quoted_size(context, value, Names(_Sizes(context, dtype)))
    if type(value) in (int, float):
        return build.const(value, as_dtype("float64") if type(value) is float and dtype is INT64 else dtype)
    return build.literal(value)


def as_sizes(context: Context, values: Any) -> tuple[Expr, ...]:
    if isinstance(values, Operand) and isinstance(values.node, g.ShapeValue):
        return values.node.sizes
    if not isinstance(values, tuple | list):
        raise ScriptError(f"a shape is a tuple of sizes, not {describe(values)}")
    sizes = (as_index(as_scalar(context, value), "a size") for value in values)
    return tuple(build.const(size.value, INT64) if isinstance(size, IntImm) else size for size in sizes)


def is_type(value: Any) -> bool:
    return isinstance(value, g.Type | TypeName) or (isinstance(value, Form) and value.name in _BARE)


def as_type(context: Context, value: Any) -> g.Type:
    if value is None:
        return g.TupleType()
    if not is_type(value):
        raise ScriptError(f"expected a Relax type, such as R.Tensor(...), found {describe(value)}")
    if isinstance(value, TypeName):
        return g.ScalarType(value.dtype)
    return as_instance(value.call(context, [], {}) if isinstance(value, Form) else value, g.Type, "a type")


@form("R.Tensor")
def tensor(context: Context, shape: Any = None, dtype: Any = None, vdevice: Any = None, ndim: Any = -1) -> g.TensorType:
    if isinstance(shape, str) and dtype is None:
        shape, dtype = None, shape
    element, rank = as_dtype(dtype), as_int(ndim, "`ndim`")
    known = g.TensorType(
        dtype=None if element is VOID else element,
        ndim=rank,
        vdevice=None if vdevice is None else as_text(vdevice, "`vdevice`"),
        span=context.span,
    )
    if isinstance(shape, Operand) and isinstance(shape.node, g.GraphVar):
        return known.replace(shape_var=shape.node)
    return known if shape is None else known.replace(shape=_of_rank(as_sizes(context, shape), rank))


def _of_rank(sizes: tuple[Expr, ...], rank: int) -> tuple[Expr, ...]:
    if rank not in (g.UNKNOWN_RANK, len(sizes)):
        raise ScriptError(f"`ndim` is {rank}, but the shape has the rank {len(sizes)}")
    return sizes


@form("R.DTensor")
def distributed_tensor(
    context: Context,
    shape: Any = None,
    dtype: Any = None,
    device_mesh: Any = None,
    placement: Any = None,
    *,
    ndim: Any = -1,
) -> g.Type:
    mesh = device_mesh.node if isinstance(device_mesh, Operand) else to_node(device_mesh)
    return g.DistributedType(tensor(context, shape, dtype, ndim=ndim), mesh, to_node(placement))


@form("R.Shape")
def shape_type(context: Context, values: Any = None, ndim: Any = -1) -> g.Type:
    rank = as_int(ndim, "`ndim`")
    return g.ShapeType(None if values is None else _of_rank(as_sizes(context, values), rank), rank)


@form("R.Prim")
def scalar_type(context: Context, dtype: Any = None, value: Any = None) -> g.Type:
    if dtype is None and value is None:
        raise ScriptError("R.Prim needs a dtype or a value")
    if value is None:
        return g.ScalarType(as_dtype(dtype))
    known = as_scalar(context, value, INT64 if dtype is None else as_dtype(dtype))
    return g.ScalarType(known.dtype if dtype is None else as_dtype(dtype), known)


@form("R.Tuple")
def tuple_type(context: Context, *fields: Any) -> g.Type:
    listed = fields[0] if len(fields) == 1 and isinstance(fields[0], tuple | list) else fields
    return g.TupleType(tuple(as_type(context, field) for field in listed))


@form("R.Callable")
def function_type(
    context: Context, params: Any = None, ret: Any = None, purity: Any = None, derive_func: Any = None
) -> g.Type:
    return g.FunctionType(
        None if params is None else tuple(as_type(context, param) for param in as_list(params)),
        None if ret is None else as_type(context, ret),
        params is not None if purity is None else as_instance(purity, bool, "True or False"),
        None if derive_func is None else as_text(derive_func, "`derive_func`"),
    )


@form("R.Object", "R.Any")
def any_type(context: Context) -> g.Type:
    return g.AnyType()


_BARE = ("R.Tensor", "R.Shape", "R.Tuple", "R.Callable", "R.Object")  # these are types even without brackets
