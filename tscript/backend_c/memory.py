"""Loads, stores and allocations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tscript.backend_c import masked_access
from tscript.backend_c.code import Code, Level, called, compound, infix, literal, prefixed, quoted
from tscript.backend_c.function_writer import LANE, Writer, lane_of
from tscript.backend_c.lines import Indented
from tscript.backend_c.operators import from_stored, shuffle, to_stored
from tscript.backend_c.types import HALVES, declaration, padded, pointer_to, scalar_type, stored_as, stored_type
from tscript.core.dtypes import HANDLE, INT32, INT64, UINT64, DType
from tscript.nodes import Allocate, AllocateConst, Buffer, Var
from tscript.ops.scalars import fit, to_bytes

STACK_BYTES = 64 << 10  # for each function
_ALIGNED = "__attribute__((aligned(64), unused))"


@dataclass(frozen=True)
class Access:
    """The elements of a load or a store. With a stride, `index` is that of the first."""

    buffer: Buffer
    dtype: DType
    index: Code
    stride: Code | None
    predicate: Code | None

    @property
    def is_one_vector(self) -> bool:
        in_a_row = self.stride.number == 1 if self.stride else not self.index.dtype.is_vector
        is_masked_by_lane = self.predicate is None or self.predicate.dtype.lanes == self.dtype.lanes
        return in_a_row and is_masked_by_lane and padded(self.dtype.lanes) == self.dtype.lanes


def _pointer(writer: Writer, buffer: Buffer, writing: bool) -> Code:
    """The buffer's memory, as a pointer to the type of one lane."""
    assert isinstance(buffer.data, Var)
    data, element = writer.read(buffer.data), stored_type(buffer.dtype)
    if scalar_type(data.dtype) == pointer_to(element) and not (writing and buffer.data in writer.c_function.read_only):
        return data
    return prefixed(f"({writer.unit.view_type(element)} *)", data, HANDLE)


def _scaled(index: Code, buffer: Buffer) -> Code:
    return infix(index, "*", literal(buffer.dtype.lanes, INT64), INT64) if buffer.dtype.is_vector else index


def element_address(writer: Writer, buffer: Buffer, index: Code) -> Code:
    start = _pointer(writer, buffer, writing=False)
    address = start if index.number == 0 else infix(start, "+", _scaled(index, buffer), start.dtype)
    is_typed = start.dtype is not HANDLE and buffer.data not in writer.c_function.read_only
    return address if is_typed else prefixed("(void *)", address, HANDLE)


def _element(writer: Writer, access: Access, writing: bool) -> Code:
    """The memory of a scalar access, or of one lane of any other."""
    buffer, lanes = access.buffer, literal(access.buffer.dtype.lanes, INT32)
    position = infix(LANE, "/", lanes, INT32) if buffer.dtype.is_vector else LANE
    index = lane_of(access.index, position)
    if access.stride:
        distance = position if access.stride.number == 1 else infix(position, "*", access.stride, INT64)
        index = infix(index, "+", distance, INT64)
    if buffer.dtype.is_vector:
        index = infix(_scaled(index, buffer), "+", infix(LANE, "%", lanes, INT32), INT64)
    pointer = _pointer(writer, buffer, writing).at(Level.POSTFIX)
    text = f"{pointer}[{index if index.number is None else index.number}]"
    return compound(text, buffer.dtype.element, Level.POSTFIX, index)


def _vector(writer: Writer, access: Access, writing: bool) -> Code:
    address = infix(_pointer(writer, access.buffer, writing), "+", _scaled(access.index, access.buffer), HANDLE)
    view = writer.unit.view_type(writer.unit.c_type(stored_as(access.dtype)))
    return prefixed(f"*({view} *)" if writing else f"*(const {view} *)", address, access.dtype)


def _masked(writer: Writer, access: Access, predicate: Code, *stored: Code) -> Code:
    """A load, or with a value a store. Its address is an integer, since lanes that are off may lie anywhere."""
    dtype, carrier = stored_as(access.dtype), masked_access.lanes_type(stored_as(access.dtype))
    base = prefixed("(uintptr_t)", _pointer(writer, access.buffer, writing=False), UINT64)
    count = prefixed("(uintptr_t)", access.index, UINT64)
    offset = infix(count, "*", literal(access.buffer.dtype.bytes, UINT64), UINT64)
    values = [prefixed(f"({writer.unit.c_type(carrier)})", value, carrier) for value in stored]
    function = masked_access.masked(writer.unit, "store" if stored else "load", dtype)
    done = called(function, carrier, infix(base, "+", offset, UINT64), writer.mask(predicate, dtype.bits), *values)
    return done if stored else prefixed(f"({writer.unit.c_type(dtype)})", done, access.dtype)


def _repeatable(writer: Writer, access: Access) -> Access:
    index = writer.named(access.index)
    stride = access.stride and writer.named(access.stride)
    return Access(access.buffer, access.dtype, index, stride, access.predicate and writer.named(access.predicate))


def _is_on(access: Access) -> Code | None:
    """Whether the mask lets the current lane through, if there is a mask."""
    if access.predicate is None:
        return None
    share = access.dtype.lanes // access.predicate.dtype.lanes
    return lane_of(access.predicate, f"lane / {share}" if share > 1 else LANE)


def load(writer: Writer, access: Access) -> Code:
    if access.dtype.is_vector and access.is_one_vector:
        mask = access.predicate
        return from_stored(writer, _masked(writer, access, mask) if mask else _vector(writer, access, writing=False))

    if not access.dtype.is_vector:
        return _load_element(writer, access)
    access = _repeatable(writer, access)
    return _load_nearby(writer, access) or writer.by_lane(access.dtype, lambda: _load_element(writer, access))


def _load_element(writer: Writer, access: Access) -> Code:
    value, is_on = from_stored(writer, _element(writer, access, writing=False)), _is_on(access)
    if is_on is None:
        return value
    return compound(f"{is_on.at(Level.LOGIC)} ? {value} : 0", value.dtype, Level.CONDITIONAL, value, is_on)


def _load_nearby(writer: Writer, access: Access) -> Code | None:
    """Backwards, or every other element: whole vectors that stay between the first lane and the last, shuffled."""
    step, lanes = access.stride and access.stride.number, access.dtype.lanes
    if step not in (-1, 2) or access.predicate or access.buffer.dtype.is_vector or padded(lanes) != lanes:
        return None
    if step == -1:
        starts, picks = [1 - lanes], list(reversed(range(lanes)))
    else:
        starts, picks = [0, lanes - 1], [*range(0, lanes, 2), *range(lanes + 1, 2 * lanes, 2)]
    firsts = [infix(access.index, "+", literal(start, INT64), INT64) for start in starts]
    runs = [load(writer, Access(access.buffer, access.dtype, first, literal(1, INT64), None)) for first in firsts]
    return shuffle(writer, runs, picks, access.dtype)


def _store_element(writer: Writer, access: Access, value: Code) -> None:
    is_on = _is_on(access)
    assignment = f"{_element(writer, access, writing=True)} = {to_stored(writer, lane_of(value))};"
    writer.line(f"if ({is_on}) {assignment}" if is_on else assignment)


def store(writer: Writer, access: Access, value: Code) -> None:
    if not access.dtype.is_vector:
        _store_element(writer, access, value)
    elif access.is_one_vector and access.predicate:
        writer.line(f"{_masked(writer, access, access.predicate, to_stored(writer, value))};")
    elif access.is_one_vector:
        writer.line(f"{_vector(writer, access, writing=True)} = {to_stored(writer, value)};")
    else:
        value, access = writer.named(value), _repeatable(writer, access)
        with writer.each_lane(access.dtype.lanes):
            _store_element(writer, access, value)


def allocate(writer: Writer, stmt: Allocate, extents: Sequence[Code]) -> None:
    name, c_type = writer.names.fresh(stmt.var.name), scalar_type(stmt.var.dtype)
    element = stored_type(stmt.dtype)
    counts = [int(extent.number) for extent in extents if extent.number is not None and extent.number >= 0]
    size = math.prod(counts) * stmt.dtype.bytes
    is_small = len(counts) == len(extents) and writer.stack_bytes + size <= STACK_BYTES
    if is_small and c_type == pointer_to(element) and not writer.c_function.is_recursive:
        writer.stack_bytes += size
        writer.line(f"{declaration(element, name)}[{max(math.prod(counts), 1) * stmt.dtype.lanes}] {_ALIGNED};")
    else:
        _allocate_on_heap(writer, stmt, extents, name)
    writer.bind(stmt.var, name)


def _allocate_on_heap(writer: Writer, stmt: Allocate, extents: Sequence[Code], name: str) -> None:
    place, size = quoted(f"{writer.func.name}: `{stmt.var.name}`"), str(stmt.dtype.bytes)
    for extent in map(writer.named, extents):
        if extent.dtype.kind == "int" and (extent.number is None or extent.number < 0):
            writer.fail(f"{extent} < 0", "ValueError", "%s cannot have the size %lld", place, f"(long long){extent}")
        size = f"ts_times({size}, {extent})"
    writer.line(f"TS_HEAP {declaration(scalar_type(stmt.var.dtype), name)} = ts_allocate({size});")
    writer.fail(f"!{name}", "MemoryError", "%s does not fit in memory", place)


def allocate_constant(writer: Writer, stmt: AllocateConst) -> None:
    dtype = stmt.dtype.element

    def text(value: float) -> str:
        if dtype in HALVES:
            return hex(int.from_bytes(to_bytes(fit(value, dtype), dtype), "little"))
        return literal(fit(value, dtype), dtype).text

    texts = [text(value) for value in stmt.values] or ["0"]
    table = writer.names.fresh(f"{stmt.var.name}_values")
    rows = [", ".join(texts[start : start + 8]) + "," for start in range(0, len(texts), 8)]
    writer.lines += [f"static {stored_type(dtype)} {table}[] {_ALIGNED} = {{", Indented(rows), "};"]
    writer.bind(stmt.var, writer.copy(Code(f"(void *){table}", stmt.var.dtype), stmt.var.name).text)
