"""Memory, which knows its bounds and which of its bytes were written, and pointers into it."""

from __future__ import annotations

import ctypes
import itertools
import sys
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tscript.core.dtypes import COMPUTED, DType
from tscript.interpreter.faults import CannotInterpret, Failure
from tscript.ops.scalars import from_bytes, to_bytes

# As in the `struct` module.
_FORMATS = {"bool": "?", "float32": "f", "float64": "d", "int8": "b", "int16": "h", "int32": "i", "int64": "q"}
_FORMATS |= {"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"}
_GARBAGE = 0xFF  # NaN in every float type, so that a result which depends on it shows
_MOST_GARBAGE = 1 << 24  # filling more would touch pages that the script may never use
_FIRST_ADDRESS = 4096
_origins = itertools.count(1 << 64, 1 << 64)


class Memory:
    """An argument's bytes, or an allocation's."""

    def __init__(self, raw: memoryview, address: int | None = None, *, is_raw: bool = False) -> None:
        self.raw = raw
        self.is_raw = is_raw  # the shapes of its views are not to be trusted
        self.is_reversed = False  # it is viewed with a negative stride, so a flat index may be negative
        self.is_movable = False  # lowering may give each iteration of a parallel loop its own
        self.is_private = False  # a GPU thread's own, so it cannot race
        self.written: memoryview | None = None  # a byte for each of `raw`, where that is tracked
        self.objects: dict[int, tuple[int, Any]] = {}  # the address that was stored at an offset, and what it meant
        # Tells bytes apart for finding races. An allocation's own address may be used again after it.
        self.origin = next(_origins) if address is None else address
        if address is not None:
            self.address = address

    @classmethod
    def at(cls, address: int, size: int, *, is_raw: bool = False) -> Memory:
        raw = (ctypes.c_char * size).from_address(address) if size else bytearray()
        return cls(memoryview(raw).cast("B"), address, is_raw=is_raw)

    @classmethod
    def allocate(cls, size: int, *, tracked: bool) -> Memory:
        if size > sys.maxsize:
            raise MemoryError
        content = np.empty(size, np.uint8)
        content[:_MOST_GARBAGE] = _GARBAGE
        memory = cls(content.data)
        memory.written = np.zeros(size, np.uint8).data if tracked else None
        return memory

    @classmethod
    def holding(cls, content: bytes, *, is_raw: bool = True) -> Memory:
        return cls(memoryview(bytearray(content)), is_raw=is_raw)

    @cached_property
    def address(self) -> int:
        return int(np.frombuffer(self.raw, np.uint8).ctypes.data)

    def cells(self, dtype: DType, skew: int = 0) -> Any:
        """The bytes from `skew` on, as a sequence of scalars."""
        if dtype.name in _FORMATS:
            return _whole(self.raw, skew, dtype.bytes).cast(_FORMATS[dtype.name])
        if dtype not in COMPUTED and dtype.kind != "handle":
            raise CannotInterpret(f"memory cannot hold {dtype} on a CPU")
        return (_Floats if dtype.is_number else _Handles)(self, dtype, skew)

    def marks(self, size: int, skew: int) -> Any:
        """For each of those scalars a number whose bits are all set once it is written, or None."""
        return None if self.written is None else _whole(self.written, skew, size).cast(_FORMATS[f"int{8 * size}"])

    def escape(self) -> None:
        """Code that the interpreter cannot see may now write any of it."""
        if self.written is not None:
            self.written[:] = b"\xff" * len(self.written)


def garbage(dtype: DType) -> Any:
    """What a scalar reads as where it was never written."""
    return from_bytes(bytes([_GARBAGE]) * dtype.bytes, dtype)


def _whole(raw: memoryview, skew: int, size: int) -> Any:
    return raw[skew : len(raw) - (len(raw) - skew) % size]


class Pointer(NamedTuple):
    memory: Memory
    offset: int = 0

    @property
    def address(self) -> int:
        return (self.memory.address + self.offset) % 2**64

    def moved(self, size: int) -> Pointer:
        return Pointer(self.memory, self.offset + size)

    def read(self, dtype: DType) -> Any:
        cells, position = self._cell(dtype)
        return cells[position]

    def write(self, dtype: DType, value: Any) -> None:
        cells, position = self._cell(dtype)
        cells[position] = value
        marks = self.memory.marks(dtype.bytes, self.offset % dtype.bytes)
        if marks is not None:
            marks[position] = -1

    def _cell(self, dtype: DType) -> tuple[Any, int]:
        if not 0 <= self.offset <= len(self.memory.raw) - dtype.bytes:
            raise Failure(IndexError, "this field lies outside the memory that its pointer came from")
        position, skew = divmod(self.offset, dtype.bytes)
        return self.memory.cells(dtype, skew), position


_PROCESS = Memory.at(_FIRST_ADDRESS, 2**56, is_raw=True)


def foreign(address: int) -> Pointer:
    """A pointer that came from C or from an integer, so that its bounds are unknown."""
    return Pointer(_PROCESS, address - _FIRST_ADDRESS)


NULL = foreign(0)


class _Coded:
    """Scalars for which `memoryview` has no format."""

    def __init__(self, memory: Memory, dtype: DType, skew: int) -> None:
        self.memory, self.dtype, self.skew, self.size = memory, dtype, skew, dtype.bytes

    def __len__(self) -> int:
        return max(len(self.memory.raw) - self.skew, 0) // self.size

    def place(self, position: int) -> slice:
        start = self.skew + position * self.size
        return slice(start, start + self.size)


class _Floats(_Coded):
    def __getitem__(self, position: int) -> float:
        return from_bytes(bytes(self.memory.raw[self.place(position)]), self.dtype)

    def __setitem__(self, position: int, value: float) -> None:
        self.memory.raw[self.place(position)] = to_bytes(value, self.dtype)


class _Handles(_Coded):
    """What is stored comes back as itself, unless its bytes have changed. It must have an `address`."""

    def __getitem__(self, position: int) -> Any:
        place = self.place(position)
        address = int.from_bytes(self.memory.raw[place], "little")
        stored, meant = self.memory.objects.get(place.start, (None, None))
        return meant if stored == address else foreign(address)

    def __setitem__(self, position: int, value: Any) -> None:
        place = self.place(position)
        self.memory.raw[place] = value.address.to_bytes(8, "little")
        self.memory.objects[place.start] = value.address, value
