"""The fields of DLTensors and of tagged values, which TVM's packed functions name by number."""

from __future__ import annotations

from tscript.backend_c import tagged
from tscript.backend_c.code import Code, Level, compound, literal, prefixed
from tscript.backend_c.function_writer import Writer
from tscript.backend_c.types import scalar_type, stored_type
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import FLOAT64, HANDLE, INT32, INT64, DType
from tscript.nodes import Call, IntImm

_TENSOR_FIELDS = dict(enumerate(("data", "shape", "strides", "ndim", "code", "bits", "lanes", "byte_offset"), 1))
_TENSOR_FIELDS |= {9: "device_id", 10: "device_type"}
_VALUE_FIELDS = {13: "tag", 14: "short_size"}
_TENSOR_ADDRESS, _PAYLOAD, _ARRAY_ITEMS = 0, 15, (12, 17)
_PAYLOAD_MEMBERS = {HANDLE: "pointer", FLOAT64: "real", INT64: "integer"}


def _field(writer: Writer, call: Call, args: list[Code], dtype: DType) -> str:
    """The field that holds a value of `dtype`. The payload of a tagged dtype is the whole value."""
    number = call.args[2].value if isinstance(call.args[2], IntImm) else None
    start = tagged.convert(writer, args[0], HANDLE).at(Level.UNARY)
    payload = {"handle": HANDLE, "float": FLOAT64}.get(dtype.kind, INT64)

    def item(c_type: str) -> str:
        return f"(({c_type} *){start})[{args[1]}]"

    if number == _TENSOR_ADDRESS:
        return f"(&{item('tscript_tensor')})"
    if number in _TENSOR_FIELDS:
        return f"{item('tscript_tensor')}.{_TENSOR_FIELDS[number]}"
    if number in _VALUE_FIELDS:
        return f"{item('tscript_value')}.{_VALUE_FIELDS[number]}"
    if number == _PAYLOAD:
        return item("tscript_value") if dtype.is_tagged else f"{item('tscript_value')}.as.{_PAYLOAD_MEMBERS[payload]}"
    if number in _ARRAY_ITEMS:
        return item(stored_type(payload))
    raise ScriptError(f"{call.op!r} has no field {call.args[2]}")


def get_field(writer: Writer, call: Call, args: list[Code]) -> Code:
    field = compound(_field(writer, call, args, call.dtype), call.dtype, Level.POSTFIX, *args)
    is_whole = call.dtype.is_tagged or field.text.startswith(f"(({scalar_type(call.dtype)} *)")
    return field if is_whole else prefixed(f"({scalar_type(call.dtype)})", field, call.dtype)


def set_field(writer: Writer, call: Call, args: list[Code]) -> Code:
    writer.line(f"{_field(writer, call, args, args[3].dtype)} = {args[3]};")
    return literal(0, INT32)
