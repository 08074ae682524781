"""Loads, stores and allocations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from tscript.backend_c import gathers, masked_access
from tscript.backend_c.code import Code, Level, called, compound, infix, literal, prefixed, quoted
from tscript.backend_c.function_writer import LANE, Writer, lane_of
from tscript.backend_c.lines import Indented
from tscript.backend_c.operators import broadcast, cast, from_stored, ramp, to_stored
from tscript.backend_c.shuffles import REGISTER_BYTES, from_pieces, from_runs, run_starts, vector_of
from tscript.backend_c.types import NARROW_FLOATS, declaration, padded, pointer_to, scalar_type, stored_as, stored_type
from tscript.core import dtypes
from tscript.core.dtypes import BOOL, HANDLE, INT32, INT64, UINT64, DType
from tscript.nodes import Allocate, AllocateConst, Buffer, Var
from tscript.ops.scalars import fit, to_bytes

STACK_BYTES = 64 << 10  # for each function
_SCRATCH_BYTES = 16 << 10  # on the stack, for a temporary of symbolic size that turns out to be small
_LONGEST_SHUFFLED_STRIDE = 4
_MOST_WRITTEN_LANES = 16  # more become a loop, which compiles faster
_ALIGNED = "__attribute__((aligned(64), unused))"


@dataclass(frozen=True)
class Access:
    """The elements of a load or a store. Lane `l` is at `index + l * stride`, or at `index + offsets[l]`."""

    buffer: Buffer
    dtype: DType
    index: Code
    stride: Code | None = None
    offsets: Code | None = None
    predicate: Code | None = None

    @property
    def is_one_vector(self) -> bool:
        in_a_row = self.stride.number == 1 if self.stride else self.offsets is None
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


def _lane_index(access: Access, lane: Code) -> Code:
    buffer, lanes = access.buffer, literal(access.buffer.dtype.lanes, INT32)
    position = infix(lane, "/", lanes, INT32) if buffer.dtype.is_vector else lane
    index = access.index
    if access.stride and position.number != 0:
        distance = infix(position, "*", prefixed("(int64_t)", access.stride, INT64), INT64)
        index = infix(index, "+", position if access.stride.number == 1 else distance, INT64)
    elif access.offsets:
        offset = lane_of(access.offsets, position)
        index = offset if index.number == 0 else infix(index, "+", offset, INT64)
    if buffer.dtype.is_vector:
        index = infix(_scaled(index, buffer), "+", infix(lane, "%", lanes, INT32), INT64)
    return index


def _element(writer: Writer, access: Access, writing: bool, lane: Code = LANE) -> Code:
    """The memory of a scalar access, or of one lane of any other."""
    index, pointer = _lane_index(access, lane), _pointer(writer, access.buffer, writing).at(Level.POSTFIX)
    text = f"{pointer}[{index if index.number is None else index.number}]"
    return compound(text, access.buffer.dtype.element, Level.POSTFIX, index)


def _masked_lane(writer: Writer, access: Access, is_on: Code) -> Code:
    """The memory of the current lane, or a spare element if the lane is off."""
    element, index = access.buffer.dtype.element, _lane_index(access, LANE)
    address = _address(writer, Access(access.buffer, element, index), element.bytes)
    c_type = stored_type(element)
    chosen = f"{masked_access.or_spare(writer.unit)}({is_on}, {address}, &({c_type}){{0}})"
    return compound(f"*({writer.unit.view_type(c_type)} *){chosen}", element, Level.UNARY, index)


def _vector(writer: Writer, access: Access, writing: bool) -> Code:
    address = infix(_pointer(writer, access.buffer, writing), "+", _scaled(access.index, access.buffer), HANDLE)
    view = writer.unit.view_type(writer.unit.c_type(stored_as(access.dtype)))
    return prefixed(f"*({view} *)" if writing else f"*(const {view} *)", address, access.dtype)


def _address(writer: Writer, access: Access, unit_bytes: int = 0) -> Code:
    """The access's address as an integer, since the lanes that a mask turns off may lie anywhere."""
    base = prefixed("(uintptr_t)", _pointer(writer, access.buffer, writing=False), UINT64)
    count = prefixed("(uintptr_t)", access.index, UINT64)
    return infix(base, "+", infix(count, "*", literal(unit_bytes or access.buffer.dtype.bytes, UINT64), UINT64), UINT64)


def _masked(writer: Writer, access: Access, predicate: Code, *stored: Code) -> Code:
    """A load, or with a value a store."""
    dtype, carrier = stored_as(access.dtype), masked_access.lanes_type(stored_as(access.dtype))
    values = [prefixed(f"({writer.unit.c_type(carrier)})", value, carrier) for value in stored]
    function = masked_access.masked(writer.unit, "store" if stored else "load", dtype)
    done = called(function, carrier, _address(writer, access), writer.mask(predicate, dtype.bits), *values)
    return done if stored else prefixed(f"({writer.unit.c_type(dtype)})", done, access.dtype)


def _repeatable(writer: Writer, access: Access) -> Access:
    index = writer.named(access.index)
    rest = [part and writer.named(part) for part in (access.stride, access.offsets, access.predicate)]
    return Access(access.buffer, access.dtype, index, *rest)


def _is_on(access: Access) -> Code | None:
    """Whether the mask lets the current lane through, if there is a mask."""
    if access.predicate is None:
        return None
    share = access.dtype.lanes // access.predicate.dtype.lanes
    return lane_of(access.predicate, f"lane / {share}" if share > 1 else LANE)


def _written_lanes(access: Access) -> list[Code]:
    """The numbers of the lanes, if each is to have C of its own: gcc would take a loop over them through memory."""
    is_short = access.predicate is None and access.dtype.lanes <= _MOST_WRITTEN_LANES
    return [literal(lane, INT32) for lane in range(access.dtype.lanes * is_short)]


def load(writer: Writer, access: Access) -> Code:
    if not access.dtype.is_vector:
        return _load_element(writer, access)
    if access.is_one_vector:
        mask = access.predicate
        _prefetch(writer, access)
        return from_stored(writer, _masked(writer, access, mask) if mask else _vector(writer, access, writing=False))
    access = _repeatable(writer, access)
    raw = _load_nearby(writer, access) or _gather(writer, access)
    if raw is None and (lanes := _written_lanes(access)):
        raw = vector_of(writer, [_element(writer, access, False, lane) for lane in lanes], stored_as(access.dtype))
    if raw is None:
        return writer.by_lane(access.dtype, lambda: _load_element(writer, access))
    return from_stored(writer, raw._replace(dtype=access.dtype))


def _prefetch(writer: Writer, access: Access) -> None:
    """Write a prefetch for each cache line's worth of different loads. An address beyond the array is harmless."""
    wanted = writer.prefetching
    if wanted.offset:
        start = _pointer(writer, access.buffer, writing=False)
        writer.line(f"__builtin_prefetch((const void *)((uintptr_t)({start}) + {wanted.offset}), 0, 2);")
        wanted.offset = ""
    if wanted.ahead and (address := str(_address(writer, access))) not in wanted.done:
        if len(wanted.done) * access.dtype.bytes % writer.unit.machine.caches.line < access.dtype.bytes:
            writer.line(f"__builtin_prefetch((const void *)({address} + {wanted.ahead}));")
        wanted.done.add(address)


def _load_element(writer: Writer, access: Access) -> Code:
    is_on = _is_on(access)
    if is_on is not None and access.dtype.is_vector:
        return from_stored(writer, _masked_lane(writer, access, is_on))
    value = from_stored(writer, _element(writer, access, writing=False))
    if is_on is None:
        return value
    return compound(f"{is_on.at(Level.LOGIC)} ? {value} : 0", value.dtype, Level.CONDITIONAL, value, is_on)


def _short_offsets(access: Access) -> list[int]:
    """Each lane's offset from the first, if the stride is short enough to load whole vectors and shuffle."""
    step, lanes = int((access.stride and access.stride.number) or 0), access.dtype.lanes
    is_plain = not (access.predicate or access.buffer.dtype.is_vector) and padded(lanes) == lanes
    is_short = step != 1 and 0 < abs(step) <= min(_LONGEST_SHUFFLED_STRIDE, lanes - 1)
    return [lane * step for lane in range(lanes)] if is_plain and is_short else []


def _run(writer: Writer, access: Access, start: int, lanes: int) -> Code:
    first = infix(access.index, "+", literal(start, INT64), INT64)
    return _vector(writer, Access(access.buffer, stored_as(access.dtype).with_lanes(lanes), first), writing=False)


def _load_nearby(writer: Writer, access: Access) -> Code | None:
    if not (offsets := _short_offsets(access)):
        return None
    dtype = stored_as(access.dtype)
    if dtype.bits < 32 and dtype.bytes >= REGISTER_BYTES:
        return _load_in_pieces(writer, access, dtype)
    longest = 1 << (abs(offsets[-1]) + 1).bit_length() - 1
    lanes = min(longest, max(dtype.lanes, REGISTER_BYTES // dtype.element.bytes))
    runs = {start: _run(writer, access, start, lanes) for start in run_starts(offsets, lanes)}
    return from_runs(writer, runs, offsets, dtype)


def _load_in_pieces(writer: Writer, access: Access, target: DType) -> Code:
    element = stored_as(access.dtype.element)
    run_at = partial(_run, writer, access, lanes=REGISTER_BYTES // element.bytes)
    return from_pieces(writer, run_at, _short_offsets(access), element, target)


def load_widened(writer: Writer, access: Access, target: DType) -> Code:
    """A load of integers and its cast to wider ones. For a short stride, the shuffle does the widening too."""
    source, offsets = access.dtype, _short_offsets(access)
    spans_a_run = offsets and (abs(offsets[-1]) + 1) * source.element.bytes >= REGISTER_BYTES
    fills_a_register = REGISTER_BYTES <= target.bytes <= writer.unit.machine.vector_bits // 8
    if not (spans_a_run and fills_a_register and source.bits < 32):
        return cast(writer, load(writer, access), target)
    wide = dtypes.dtype(f"{source.kind}{target.bits}").like(target)
    high = _load_in_pieces(writer, _repeatable(writer, access), wide)
    shifted = compound(f"({high} >> {target.bits - source.bits})", wide, Level.POSTFIX, high)
    return prefixed(f"({writer.unit.c_type(target)})", shifted, target)


def _gather(writer: Writer, access: Access) -> Code | None:
    offsets, dtype, mask = access.offsets, stored_as(access.dtype), access.predicate
    step = access.stride and access.stride.number
    if mask and step and abs(step) * dtype.lanes <= INT32.limits[1]:
        offsets = ramp(writer, literal(0, INT32), literal(step, INT32), INT32.like(dtype))
    if offsets is None or access.buffer.dtype.is_vector or not gathers.has_gather(writer.unit, offsets.dtype, dtype):
        return None
    mask = mask if mask and mask.dtype.is_vector else broadcast(writer, mask or literal(1, BOOL), BOOL.like(dtype))
    function = gathers.gather(writer.unit, offsets.dtype, dtype)
    lanes = called(function, dtype, _address(writer, access), offsets, writer.mask(mask, dtype.bits))
    return prefixed(f"({writer.unit.c_type(dtype)})", lanes, dtype)


def _store_element(writer: Writer, access: Access, value: Code) -> None:
    is_on, stored = _is_on(access), to_stored(writer, lane_of(value))
    if is_on is not None and access.dtype.is_vector:
        writer.line(f"{_masked_lane(writer, access, is_on)} = {stored};")
    else:
        writer.line(f"{f'if ({is_on}) ' if is_on else ''}{_element(writer, access, writing=True)} = {stored};")


def store(writer: Writer, access: Access, value: Code) -> None:
    if not access.dtype.is_vector:
        _store_element(writer, access, value)
    elif access.is_one_vector and access.predicate:
        writer.line(f"{_masked(writer, access, access.predicate, to_stored(writer, value))};")
    elif access.is_one_vector:
        writer.line(f"{_vector(writer, access, writing=True)} = {to_stored(writer, value)};")
    elif lanes := _written_lanes(access):
        raw = writer.named(to_stored(writer, value)._replace(dtype=stored_as(access.dtype)))
        access = _repeatable(writer, access)
        for lane in lanes:
            writer.line(f"{_element(writer, access, True, lane)} = {lane_of(raw, lane)};")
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
    pointer = declaration(scalar_type(stmt.var.dtype), name)
    is_symbolic = any(extent.number is None for extent in extents)
    if is_symbolic and writer.scratch_bytes < STACK_BYTES and not writer.c_function.is_recursive:
        # Threads that each allocate a short row in every iteration would mostly wait for each other.
        writer.scratch_bytes += _SCRATCH_BYTES
        scratch, heap = writer.names.fresh(f"{name}_scratch"), writer.names.fresh(f"{name}_heap")
        writer.line(f"char {scratch}[{_SCRATCH_BYTES}] {_ALIGNED};")
        writer.line(f"TS_HEAP void *{heap} = TS_FITS({size}, {scratch}) ? NULL : ts_allocate({size});")
        writer.line(f"{pointer} = TS_FITS({size}, {scratch}) ? (void *){scratch} : {heap};")
    else:
        writer.line(f"TS_HEAP {pointer} = ts_allocate({size});")
    writer.fail(f"!{name}", "MemoryError", "%s does not fit in memory", place)


def allocate_constant(writer: Writer, stmt: AllocateConst) -> None:
    dtype = stmt.dtype.element

    def text(value: float) -> str:
        if dtype in NARROW_FLOATS:
            return hex(int.from_bytes(to_bytes(fit(value, dtype), dtype), "little"))
        return literal(fit(value, dtype), dtype).text

    texts = [text(value) for value in stmt.values] or ["0"]
    table = writer.names.fresh(f"{stmt.var.name}_values")
    rows = [", ".join(texts[start : start + 8]) + "," for start in range(0, len(texts), 8)]
    writer.lines += [f"static {stored_type(dtype)} {table}[] {_ALIGNED} = {{", Indented(rows), "};"]
    writer.bind(stmt.var, writer.copy(Code(f"(void *){table}", stmt.var.dtype), stmt.var.name).text)
