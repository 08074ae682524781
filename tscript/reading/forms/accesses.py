"""Forms and methods that load from a buffer, store to it, or take an address in it."""

from __future__ import annotations

from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, pointer
from tscript.nodes import Buffer, Expr, IntImm, Let, Shuffle, Store, Var, build, tiles
from tscript.reading.context import Context
from tscript.reading.forms import buffers
from tscript.reading.specials import form
from tscript.reading.values import as_dtype, as_index, as_instance, as_list


def _mask(predicate: Any, lanes: Expr) -> Expr | None:
    if predicate is None:
        return None
    mask = build.literal(predicate)
    if not (mask.dtype.element.name in ("bool", "uint1") and mask.dtype.same_lanes(lanes.dtype)):
        raise ScriptError(f"a mask must have one bool for each lane of {lanes.dtype}, but this is {mask.dtype}")
    return mask


@form("BufferLoad")
def vload(context: Context, buffer: Any, begin: Any, dtype: Any = None, predicate: Any = None) -> Expr:
    """`buffer[begin]`, with only the lanes that `predicate` turns on."""
    indices = as_list(begin)
    plain = build.load(as_instance(buffer, Buffer, "a buffer"), indices, span=context.span)
    if dtype is None:
        return plain.replace(predicate=_mask(predicate, plain))
    wide = build.load(buffer, _widened(indices, as_dtype(dtype).lanes // plain.dtype.lanes), span=context.span)
    return tiles.by_rows(wide.replace(predicate=_mask(predicate, wide)), whole=False)


def _widened(indices: list[Any], lanes: int) -> list[Any]:
    if lanes < 2 or not indices:
        return indices
    return [*indices[:-1], build.ramp(as_index(indices[-1], "an index"), IntImm(1), lanes)]


@form("load")
def load(context: Context, dtype: Any, buffer_var: Any, index: Any) -> Expr:
    """The oldest spelling of a load: element `index` of the memory at a pointer."""
    address = buffer_var.data if isinstance(buffer_var, Buffer) else buffer_var
    position, element = build.literal(index), as_dtype(dtype)
    element = element.element if position.dtype.is_vector else element
    owners = (context.names.find(name) for name in context.names.names())
    owner = next((each for each in owners if isinstance(each, Buffer) and each.data is address), None)
    is_whole = owner is not None and owner.dtype is element and not owner.strides
    size = build.product(owner.shape) if owner and is_whole else INT32.limits[1]
    flat = buffers.buffer(context, [size], element, address).replace(name=f"{getattr(address, 'name', 'memory')}_flat")
    return build.load(flat, [position], span=context.span)


def vstore(context: Context, buffer: Any, begin: Any, value: Any, predicate: Any = None) -> None:
    indices, stored = as_list(begin), build.literal(value)
    lanes = stored.dtype.lanes // build.load(as_instance(buffer, Buffer, "a buffer"), indices).dtype.lanes
    store = build.store(buffer, _widened(indices, lanes), value, _mask(predicate, stored), context.span)
    rows = tiles.rows_of(buffer, store.indices, whole=False) if lanes > 1 and predicate is None else None
    if rows is None:
        context.emit(store)
        return
    tile, width = Var("tile", store.value.dtype), lanes // len(rows)
    context.emit(Let(store.value, tile, span=context.span))
    for number, row in enumerate(rows):
        part = Shuffle((tile,), tuple(range(number * width, (number + 1) * width)))
        context.emit(Store(part, buffer, row, span=context.span))


@form("buffer_store")
def buffer_store(context: Context, buffer: Any, value: Any, indices: Any, predicate: Any = None) -> None:
    """`buffer[indices] = value`, in only the lanes that `predicate` turns on."""
    vstore(context, buffer, indices, value, predicate)


@form("masked_load")
def masked_load(context: Context, dtype: Any, buffer: Any, first: Any, *rest: Any) -> Expr:
    """A load at the indices, under the mask that comes last."""
    *indices, mask = first, *rest
    return vload(context, buffer, indices, predicate=mask)


@form("masked_store")
def masked_store(context: Context, buffer: Any, value: Any, first: Any, *rest: Any) -> None:
    """A store at the indices, under the mask that comes last."""
    *indices, mask = first, *rest
    vstore(context, buffer, indices, value, mask)


def access_ptr(
    context: Context, buffer: Buffer, access_mask: Any, offset: Any = 0, extent: Any = None, *, ptr_type: Any = "handle"
) -> Expr:
    if isinstance(access_mask, str):
        access_mask = sum(bit for letter, bit in (("r", 1), ("w", 2)) if letter in access_mask)
    offset = as_index(offset, "`offset`")
    if extent is None:
        factors = (buffer.strides[0], buffer.shape[0]) if buffer.strides else buffer.shape
        extent = build.product(factors, factors[0].dtype if factors else INT32) - offset
    element = build.type_annotation(buffer.dtype)
    start = buffer.elem_offset + offset
    address = build.apply(ops.ACCESS_PTR, element, buffer.data, start, extent, access_mask, span=context.span)
    if (pointee := as_dtype(ptr_type)) is buffer.dtype or pointee.kind == "handle":
        return address
    return build.call(ops.REINTERPRET, address, dtype=pointer(pointee, buffer.scope), span=context.span)
