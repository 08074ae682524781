"""The memory whose size a function knows: its buffer parameters and its allocations."""

from __future__ import annotations

from typing import NamedTuple

from tscript.analysis.layouts import extent_of
from tscript.core.dtypes import DType
from tscript.nodes import Allocate, AllocateConst, AllocBuffer, Array, Buffer, DeclBuffer, Expr, PrimFunc, build
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import statements


class Memory(NamedTuple):
    dtype: DType
    length: Expr  # in elements from its pointer on, in int64
    owner: Buffer | None  # the buffer that it was declared as

    def capacity(self, dtype: DType) -> Expr:
        return self.length if dtype is self.dtype else self.length * self.dtype.bytes // dtype.bytes


def known_memory(func: PrimFunc) -> dict[Expr, Memory]:
    """The memories of known size, by pointer. Any other pointer is raw: nothing is known of what it points to."""
    owners = [param.buffer for param in func.params if param.buffer]
    found: dict[Expr, Memory] = {}
    previous = None
    for stmt in statements(func.body):
        if isinstance(stmt, AllocBuffer):
            owners.append(stmt.buffer)
        elif isinstance(stmt, Allocate | AllocateConst):
            found[stmt.var] = Memory(stmt.dtype, build.product(stmt.extents), None)
        elif isinstance(stmt, DeclBuffer) and isinstance(previous, Allocate) and _covers(stmt.buffer, previous):
            owners.append(stmt.buffer)
        previous = stmt
    return found | {buffer.data: Memory(buffer.dtype, extent_of(buffer)[1], buffer) for buffer in reversed(owners)}


def _covers(buffer: Buffer, allocation: Allocate) -> bool:
    is_compact = not buffer.strides and is_constant(buffer.elem_offset, 0)
    if not (is_compact and buffer.data is allocation.var and buffer.dtype is allocation.dtype):
        return False
    return first_difference(Array(buffer.shape), Array(allocation.extents)) is None
