"""Index checks as expressions."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.nodes import Expr, Load, Node, PrimFunc, Store, StringImm, build


def place(func: PrimFunc, node: Node) -> str:
    """How a run-time message says where it comes from."""
    return f"{func.name}, {node.span.where}" if node.span else func.name


def checked_index(index: Expr, size: Expr, where: str, access: Load | Store) -> Expr:
    """`index` in int64, or an IndexError. The lanes that the access turns off are not checked."""
    index = build.cast(index, INT64.like(index.dtype))
    if access.predicate is not None and index.dtype.same_lanes(access.predicate.dtype):
        index = build.apply(ops.SELECT, access.predicate, index, 0)
    return build.call(ops.CHECKED_INDEX, index, build.cast(size, INT64), StringImm(where), span=access.span)


def axis_name(func: PrimFunc, access: Load | Store, axis: int) -> str:
    name = access.buffer.name
    return f"{place(func, access)}: " + (f"axis {axis} of {name}" if len(access.indices) > 1 else name)
