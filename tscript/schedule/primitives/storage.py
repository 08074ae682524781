"""`set_scope` and `storage_align`: where a temporary lives, and how far apart its rows are."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import pointer
from tscript.nodes import Block, Buffer, Expr, MatchBuffer, Var, build
from tscript.nodes.traversal import statements
from tscript.schedule.buffers import BufferArgument, buffer_of, require_direct
from tscript.schedule.errors import refusal
from tscript.schedule.handles import BlockOrName
from tscript.schedule.legality import allocation_of
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


def _temporary(site: Site[Block], which: BufferArgument) -> Buffer:
    buffer = buffer_of(site, which, written=True)
    if allocation_of(site, buffer.data) is None:
        raise refusal(f"`{buffer.name}` is not a temporary of this function", site.stmt)
    return buffer


@primitive("SetScope", "block", "buffer_index storage_scope")
def set_scope(sch: State, block: BlockOrName, buffer_index: BufferArgument, storage_scope: str) -> None:
    """Give another storage scope to a temporary that a block writes.

    B = T.alloc_buffer((8,))         B = T.alloc_buffer((8,), scope="local")
    """
    site = sch.block(block)
    buffer = _temporary(site, buffer_index)
    if not storage_scope or not isinstance(storage_scope, str):
        raise refusal(f"a storage scope is a name such as 'local', not {storage_scope!r}")
    memory: dict[Expr, Expr] = {buffer.data: Var(buffer.name, pointer(buffer.dtype, storage_scope))}
    for stmt in statements(site.func):
        if isinstance(stmt, MatchBuffer) and stmt.source.buffer.data in memory:
            memory[stmt.buffer.data] = Var(stmt.buffer.name, pointer(stmt.buffer.dtype, storage_scope))
    sch.commit(substitute(site.func, memory))


@primitive("StorageAlign", "block", "buffer_index axis factor offset")
def storage_align(
    sch: State, block: BlockOrName, buffer_index: BufferArgument, axis: int, factor: int, offset: int
) -> None:
    """Lengthen the stride of an axis of a temporary until it leaves `offset` when it is divided by `factor`.

    B = T.alloc_buffer((8, 32))      B = T.alloc_buffer((8, 32), strides=(33, 1))
    """
    site = sch.block(block)
    buffer = _temporary(site, buffer_index)
    rank = len(buffer.shape)
    if not -rank <= axis < rank:
        raise refusal(f"`{buffer.name}` has no axis {axis}", site.stmt)
    if factor < 1:
        raise refusal(f"the factor must be positive, not {factor}", site.stmt)
    require_direct(site.func.body, buffer)
    strides: list[Expr] = []
    least = build.const(1, buffer.shape[0].dtype)
    for position in reversed(range(rank)):
        stride = build.apply(ops.MAX, least, buffer.strides[position]) if buffer.strides else least
        strides.insert(
            0, site.facts.canonical(stride + (offset - stride) % factor if position == axis % rank else stride)
        )
        least = strides[0] * buffer.shape[position]
    sch.commit(substitute(site.func, {buffer: buffer.replace(strides=tuple(strides))}))
