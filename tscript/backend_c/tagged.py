"""Tagged values in C: boxing, unboxing, conversions between handles, and formatting."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from tscript.backend_c.code import Code, Level, array_of, called, compound, literal, prefixed, quoted
from tscript.backend_c.function_writer import Writer
from tscript.backend_c.operators import cast
from tscript.backend_c.types import dlpack_fields, scalar_type
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import ANY, BOOL, FLOAT64, HANDLE, INT64, STRING, UINT64, VOID, DType
from tscript.nodes import Buffer

_KINDS = {"void": "NONE", "bool": "BOOL", "int": "INT", "uint": "INT", "float": "FLOAT", "string": "STRING"}
_SAMPLES = {"NONE": None, "BOOL": True, "INT": 1, "FLOAT": 1.0, "STRING": ""}
_SPEC = re.compile(
    r"(?:(.)?([<>=^]))?([-+ ])?(z)?(#)?(0)?([0-9]{0,6})([,_])?(?:\.([0-9]{1,6}))?([bdeEfFgGnosxX%])?", re.S
)


class View(NamedTuple):
    """A buffer as an operand. `data` is the address of its first element."""

    buffer: Buffer
    data: Code
    shape: list[Code]
    strides: list[Code]


def kinds_of(dtype: DType) -> str:
    """The set of kinds that a value of this type may have."""
    if dtype.kind == "handle":
        kinds = "TS_KIND_NONE | TS_KIND_POINTER | TS_KIND_TENSOR"
        takes_text = dtype.pointee is None or dtype.pointee.bits <= 8
        return f"{kinds} | TS_KIND_STRING" if takes_text else kinds
    if dtype is ANY or dtype.is_vector:
        raise ScriptError(f"a tagged value cannot be tested for {dtype}")
    return " | ".join(f"TS_KIND_{_KINDS[member.kind]}" for member in dtype.members or (dtype,))


def convert(writer: Writer, value: Code, target: DType) -> Code:
    """A value for a place to which its type is assignable."""
    source = value.dtype
    if source is target:
        return writer.mask(value)
    if target.is_tagged:
        return value._replace(dtype=target) if source.is_tagged else box(writer, value, target)
    if source.is_tagged:
        return unbox(writer, value, target)
    if target.kind != "handle":
        return cast(writer, value, target)
    if scalar_type(source) == scalar_type(target):
        return value._replace(dtype=target)
    return prefixed(f"({scalar_type(target)})", value, target)


def tensor_fields(data: object, dtype: DType, shape: Sequence[Code], *arrays: str) -> str:
    return f"(tscript_tensor){{{data}, 1, 0, {len(shape)}, {dlpack_fields(dtype)}, {', '.join(arrays)}, 0}}"


def box(writer: Writer, value: Code | View, target: DType) -> Code:
    """The value as a tagged value. The caller owns the reference."""
    if isinstance(value, View):
        arrays = array_of("int64_t", value.shape), array_of("int64_t", value.strides)
        layout = tensor_fields(value.data, value.buffer.dtype, value.shape, *arrays)
        return writer.attempt("ts_view_tensor", [layout, quoted(writer.func.name)], target, "tensor")
    source = value.dtype
    if source.is_vector:
        raise ScriptError(f"a {source} cannot be passed as a tagged value")
    if source.is_tagged or source is UINT64:
        return writer.attempt("ts_own" if source.is_tagged else "ts_box_uint64", [value], target)
    if source is VOID:
        return Code("TS_NONE", target, Level.POSTFIX)
    return called("ts_box_pointer" if source.kind == "handle" else f"TS_{_KINDS[source.kind]}", target, value)


def unbox(writer: Writer, value: Code, target: DType) -> Code:
    if target.is_tagged or target is VOID:
        return value._replace(dtype=target)
    if target.kind == "handle":
        return convert(
            writer, called("ts_data" if target.pointee else "ts_address", HANDLE, writer.address(value)), target
        )
    if target is UINT64:
        return called("ts_unbox_uint64", target, value)
    field, dtype = ("real", FLOAT64) if target.kind == "float" else ("integer", INT64)
    return cast(writer, compound(f"{value.at(Level.POSTFIX)}.as.{field}", dtype, Level.POSTFIX, value), target)


def checked_unbox(writer: Writer, value: Code, target: DType, place: str) -> Code:
    if target is ANY:
        return value._replace(dtype=ANY)
    value = writer.kept(value) if target.kind == "handle" else writer.copy(value, "given")
    integer = next((member for member in target.members or (target,) if member.is_integer), BOOL)
    limits = map(literal, integer.limits, (INT64, UINT64))
    wanted = "a pointer, an array or None" if target.kind == "handle" else target.name.replace("void", "None")
    writer.attempt("ts_expect", [f"&{value}", kinds_of(target), *limits, quoted(wanted), place])
    if target.pointee and target.pointee.is_number:
        with writer.block(f"if (tscript_as_tensor({value}))"):
            writer.attempt("ts_check_tensor", [value, dlpack_fields(target.pointee.element), -1, place])
    real = next((member for member in target.members if member.kind == "float"), None)
    if real:
        writer.line(f"if ({value}.tag == TSCRIPT_FLOAT) {value}.as.real = {unbox(writer, value, real)};")
    return unbox(writer, value, target)


def formatted(writer: Writer, value: Code, spec: str) -> Code:
    """The value as a string, by a format `spec`. The caller owns the reference."""
    source = value.dtype
    match = _SPEC.fullmatch(spec)
    suited = [kind for kind, sample in _SAMPLES.items() if match and _suits(spec, sample)]
    possible = suited if source is ANY else [_KINDS.get(member.kind) for member in source.members or (source,)]
    if not match or source.is_vector or "\0" in spec or not set(suited) & set(possible):
        raise ScriptError(f"a value of type {source} cannot be written with the format {spec!r}")
    fill, align, sign, no_negative_zero, alternate, zero, width, grouping, precision, kind = match.groups()
    fields = [
        *map(quoted, (spec, fill or zero or " ")),
        *(f"'{letter}'" if letter else "0" for letter in (align, sign, grouping, kind)),
        *(str(bool(flag)).lower() for flag in (no_negative_zero, alternate, zero and not fill)),
        *map(str, (int(width or 0), int(precision or -1))),
        " | ".join(f"TS_KIND_{kind}" for kind in suited),
    ]
    name = writer.unit.numbered("spec", spec, lambda name: f"static const ts_spec {name} = {{{', '.join(fields)}}};")
    if source is UINT64:
        return writer.attempt("ts_format_integer", ["false", value, f"&{name}"], STRING, "text")
    return writer.attempt("ts_format", [convert(writer, value, ANY), f"&{name}"], STRING, "text")


def _suits(spec: str, sample: object) -> bool:
    try:
        format(sample, spec)
    except (TypeError, ValueError):
        return False
    return True
