"""DLTensors and tagged values as they lie in memory, with TVM's numbers for their fields."""

from __future__ import annotations

from typing import Any

from tscript.core.dtypes import FLOAT64, HANDLE, INT32, INT64, UINT8, UINT16, UINT32, UINT64, DType
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.memory import Memory, Pointer
from tscript.interpreter.values import Opaque, Tensor, untyped_pointer
from tscript.ops.scalars import convert

TENSOR_BYTES, VALUE_BYTES = 48, 16
DEVICE_TYPE = 10
_ADDRESS = 0  # the field that stands for a tensor's own address
_NONE, _INT, _BOOL, _FLOAT, _BIG_INT = 0, 1, 2, 3, 78
_TAGS = {type(None): _NONE, int: _INT, bool: _BOOL, float: _FLOAT, Pointer: 4, Tensor: 7, str: 8, Opaque: 74}
# The size of the struct, and the field's offset and type. A field with no type holds any 8 bytes.
_FIELDS: dict[int, tuple[int, int, DType | None]] = {
    1: (TENSOR_BYTES, 0, HANDLE),  # data
    2: (TENSOR_BYTES, 24, HANDLE),  # shape
    3: (TENSOR_BYTES, 32, HANDLE),  # strides
    4: (TENSOR_BYTES, 16, INT32),  # rank
    5: (TENSOR_BYTES, 20, UINT8),  # type code
    6: (TENSOR_BYTES, 21, UINT8),  # bits
    7: (TENSOR_BYTES, 22, UINT16),  # lanes
    8: (TENSOR_BYTES, 40, UINT64),  # byte offset
    9: (TENSOR_BYTES, 12, INT32),  # device id
    DEVICE_TYPE: (TENSOR_BYTES, 8, INT32),
    12: (8, 0, None),  # an item of an array
    13: (VALUE_BYTES, 0, INT32),  # tag
    14: (VALUE_BYTES, 4, UINT32),  # size of a short string
    15: (VALUE_BYTES, 8, None),  # payload
    17: (8, 0, None),  # an item of an array
}


class _Inline:
    """Keeps a string or a big integer, of which memory holds only the address."""

    def __init__(self, value: str | int) -> None:
        self.value, self.pointer = value, untyped_pointer(value)
        self.address = self.pointer.address


def _payload_type(dtype: DType) -> DType:
    if dtype.kind == "float":
        return FLOAT64
    return INT64 if dtype.is_number else HANDLE


def _locate(array: Any, index: int, field: int, dtype: DType) -> tuple[Pointer, DType]:
    if field not in _FIELDS:
        raise CannotInterpret(f"a struct has no field {field}")
    size, offset, stored = _FIELDS[field]
    return untyped_pointer(array).moved(index * size + offset), stored or _payload_type(dtype)


def get_field(dtype: DType, array: Any, index: int, field: int) -> Any:
    if field == _ADDRESS:
        return untyped_pointer(array).moved(index * TENSOR_BYTES)
    if dtype.is_tagged:
        return read_value(untyped_pointer(array).moved(index * VALUE_BYTES))
    place, stored = _locate(array, index, field, dtype)
    value = place.read(stored)
    if dtype.is_number:
        return convert(value, dtype)
    if isinstance(value, _Inline):
        return value.pointer
    return untyped_pointer(value) if dtype.pointee else value


def set_field(dtype: DType, array: Any, index: int, field: int, value: Any) -> int:
    if dtype.is_tagged:
        write_value(untyped_pointer(array).moved(index * VALUE_BYTES), value)
    else:
        place, stored = _locate(array, index, field, dtype)
        place.write(stored, convert(value, stored) if stored.is_number else untyped_pointer(value))
    return 0


def read_value(place: Pointer) -> Any:
    tag = place.read(INT32)
    if tag == _NONE:
        return None
    value = place.moved(8).read({_INT: INT64, _BOOL: INT64, _FLOAT: FLOAT64}.get(tag, HANDLE))
    if tag == _BOOL:
        return bool(value)
    return value.value if isinstance(value, _Inline) else value


def write_value(place: Pointer, value: Any) -> None:
    tag = _BIG_INT if type(value) is int and not -(2**63) <= value < 2**63 else _TAGS[type(value)]
    place.write(INT64, tag)
    if tag in (_NONE, _INT, _BOOL, _FLOAT):
        place.moved(8).write(FLOAT64 if tag == _FLOAT else INT64, 0 if value is None else value)
    else:
        place.moved(8).write(HANDLE, _Inline(value) if isinstance(value, str | int) else value)


def value_array(values: list[Any]) -> Pointer:
    start = Pointer(Memory.holding(bytes(VALUE_BYTES * max(len(values), 1))))
    for index, value in enumerate(values):
        write_value(start.moved(index * VALUE_BYTES), value)
    return start
