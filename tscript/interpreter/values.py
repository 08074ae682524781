"""What a tagged value or an opaque handle holds: None, a bool, an int, a float, a string, a Pointer, a Tensor or an
Opaque object. Python counts the references."""

from __future__ import annotations

import ctypes
import math
import numbers
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import tvm_ffi

from tscript.core.dtypes import ANY, BOOL, HANDLE, VOID, DType
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.memory import NULL, Memory, Pointer, foreign
from tscript.ops.scalars import convert

CPU = 1


def compact_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def reach(shape: Sequence[int], strides: Sequence[int]) -> range:
    """The positions between which the elements of a layout lie, counted from its first."""
    least = greatest = 0
    for size, stride in zip(shape, strides, strict=True):
        if size <= 0:
            return range(0)
        least, greatest = least + min(stride, 0) * (size - 1), greatest + max(stride, 0) * (size - 1)
    return range(least, greatest + 1)


@dataclass(eq=False)
class Tensor:
    data: Pointer  # to its first element
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int = CPU
    given: Any = None  # the caller's own, if it came from there

    @cached_property
    def fields(self) -> Pointer:
        """Its DLTensor."""
        code = tvm_ffi.dtype(self.dtype)
        header = struct.pack("8xiiiBBH24x", self.device, 0, len(self.shape), code.type_code, code.bits, code.lanes)
        start = Pointer(Memory.holding(header))
        start.write(HANDLE, self.data)
        for offset, sizes in ((24, self.shape), (32, self.strides)):
            start.moved(offset).write(HANDLE, Pointer(Memory.holding(struct.pack(f"{len(sizes)}q", *sizes))))
        return start

    @property
    def address(self) -> int:
        return self.fields.address


@dataclass(eq=False)
class Opaque:
    """A function or another object of the host's."""

    given: Any

    @property
    def address(self) -> int:
        return id(self.given)


def from_host(value: Any) -> Any:
    """A Python object as the FFI would pass it."""
    if value is None or isinstance(value, bool):
        return value
    if hasattr(type(value), "__dlpack__"):
        return _tensor(value if isinstance(value, tvm_ffi.Tensor) else tvm_ffi.from_dlpack(value))
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, ctypes.c_void_p):
        return foreign(value.value) if value.value else None
    return Opaque(value)


def _tensor(given: Any) -> Tensor:
    shape, strides, size = tuple(given.shape), tuple(given.strides), given.dtype.itemsize
    positions = reach(shape, strides)
    memory = Memory.at(given.data_ptr() + positions.start * size, len(positions) * size)
    memory.is_reversed = positions.start < 0
    data = Pointer(memory, -positions.start * size)
    return Tensor(data, str(given.dtype), shape, strides, given.device.dlpack_device_type(), given)


def to_host(value: Any) -> Any:
    if isinstance(value, Pointer):
        value.memory.escape()
        return ctypes.c_void_p(value.address) if value.address else None
    if isinstance(value, Tensor) and value.given is None:
        if value.dtype.startswith(("bfloat", "float8_")) or "x" in value.dtype:
            raise CannotInterpret(f"the interpreter cannot hand out an array of {value.dtype}")
        memory, offset = value.data
        memory.escape()
        strides = [stride * np.dtype(value.dtype).itemsize for stride in value.strides]
        return tvm_ffi.from_dlpack(np.ndarray(value.shape, value.dtype, memory.raw, offset, strides))
    return value.given if isinstance(value, Tensor | Opaque) else value


def untyped_pointer(value: Any) -> Pointer:
    """A tensor's DLTensor, a string's text, or the pointer that a value holds."""
    match value:
        case Pointer():
            return value
        case Tensor():
            return value.fields
        case str():
            return Pointer(Memory.holding(value.encode() + b"\0"))
        case Opaque():
            return Pointer(Memory.at(value.address, 0))
        case float():
            return foreign(int.from_bytes(struct.pack("d", value), "little"))
    return foreign(value or 0)


def typed_pointer(value: Any) -> Pointer:
    """The same, except that for a tensor it points to the first element."""
    if not isinstance(value, Tensor):
        return untyped_pointer(value)
    value.data.memory.is_raw |= value.given is not None
    return value.data


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Pointer) and value.address == 0)


def _boxed(value: Any) -> Any:
    return None if value == NULL else value


def conversion(source: DType, target: DType) -> Callable[[Any], Any] | None:
    """How a scalar changes on its way to a place of another type, if it does."""
    if source is target or target is VOID:
        return None
    if target.is_number:
        return lambda value: convert(value, target)
    if target.pointee:
        return None if source.pointee else typed_pointer
    if source is VOID:
        return lambda _: None
    if source is BOOL:
        return bool
    return _boxed if source.kind == "handle" and target.is_tagged else None


_KINDS = {type(None): "None", bool: "a bool", int: "an int", float: "a float", str: "a string"}
_KINDS |= {Pointer: "a pointer", Tensor: "an array", Opaque: "an object"}
_HELD_AS = {"void": type(None), "bool": bool, "int": int, "uint": int, "float": float, "string": str}


def kinds_of(dtype: DType) -> list[type]:
    """The classes of the values that a type may hold."""
    if dtype.kind == "handle":
        takes_text = dtype.pointee is None or dtype.pointee.bits <= 8
        return [type(None), Pointer, Tensor, str] if takes_text else [type(None), Pointer, Tensor]
    return list(_KINDS) if dtype is ANY else [_HELD_AS[member.kind] for member in dtype.members or (dtype,)]


def wrong_kind(value: Any, wanted: str, place: str) -> TypeError:
    return TypeError(f"{place} must be {wanted}, not {_KINDS[type(value)]}")


def _promoted(value: int, kinds: list[type]) -> int | float:
    """A bool passes as an int, an int as a float, and 0 or 1 as a bool."""
    if int in kinds:
        return int(value)
    if float in kinds:
        return float(value)
    return bool(value) if bool in kinds and value in (0, 1) else value


def checked_unbox(value: Any, target: DType, place: str) -> Any:
    kinds, members = kinds_of(target), target.members or (target,)
    wanted = "a pointer, an array or None" if target.kind == "handle" else target.name.replace("void", "None")
    if isinstance(value, int) and type(value) not in kinds:
        try:
            value = _promoted(value, kinds)
        except OverflowError:
            raise OverflowError(f"{place} does not fit {wanted}") from None
    if type(value) not in kinds:
        raise wrong_kind(value, wanted, place)
    if target.pointee:
        if isinstance(value, Tensor) and target.pointee.is_number:
            checked_tensor(value, target.pointee.element, None, place)
        return typed_pointer(value)
    for member in members:
        if type(value) is int and member.is_integer and not member.limits[0] <= value <= member.limits[1]:
            raise OverflowError(f"{place} does not fit {wanted}, which holds {member.limits[0]} to {member.limits[1]}")
        if type(value) is float and member.kind == "float":
            return convert(value, member)
    return value


def checked_tensor(value: Any, dtype: DType, rank: int | None, place: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise wrong_kind(value, "an array", place)
    if value.dtype != dtype.standard_name:
        raise TypeError(f"{place} must have dtype {dtype}, not {value.dtype}")
    if rank is not None and len(value.shape) != rank:
        raise ValueError(f"{place} must have rank {rank}, not {len(value.shape)}")
    if value.device != CPU:
        raise ValueError(f"{place} must be on the CPU, not on a device of type {value.device}")
    if value.given is not None and value.data.address % dtype.element.bytes:
        raise ValueError(f"{place} must be aligned to the {dtype.element.bytes} bytes of an element")
    return value
