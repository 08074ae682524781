"""The C types that hold each dtype, in a variable and in memory."""

from __future__ import annotations

from tscript.diagnostics import ScriptError, listed
from tscript.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, SCALARS, UINT8, UINT16, DType

HALVES = (FLOAT16, BFLOAT16)


def check_buildable(dtype: DType) -> None:
    if dtype.scalable:
        raise ScriptError(f"the scalable vector type {dtype} cannot be built")
    if dtype.is_number and dtype.element not in SCALARS:
        raise ScriptError(f"the type {dtype} cannot be built", hint=f"these can: {listed(map(str, SCALARS))}")


def short_name(dtype: DType) -> str:
    """As in `f32` or `u8x16`."""
    if not dtype.is_number:
        return dtype.kind
    element = "bool" if dtype.kind == "bool" else f"{'bf' if dtype.element is BFLOAT16 else dtype.kind[0]}{dtype.bits}"
    return f"{element}x{dtype.lanes}" if dtype.is_vector else element


def computed_as(dtype: DType) -> DType:
    return FLOAT32.like(dtype) if dtype.element in HALVES else dtype


def stored_as(dtype: DType) -> DType:
    return UINT16.like(dtype) if dtype.element in HALVES else UINT8.like(dtype) if dtype.kind == "bool" else dtype


def padded(lanes: int) -> int:
    """A vector in C has a power of two of lanes."""
    return 1 << (lanes - 1).bit_length()


def is_stored_as_computed(dtype: DType) -> bool:
    """Whether a value has the same bytes in memory as in a variable."""
    return stored_as(dtype) is dtype and padded(dtype.lanes) == dtype.lanes


def scalar_type(dtype: DType) -> str:
    check_buildable(dtype)
    if dtype.is_tagged:
        return "tscript_value"
    if dtype.kind == "handle":
        pointee = dtype.pointee
        known = pointee is not None and (pointee.element in SCALARS or pointee.kind == "handle")
        return pointer_to(stored_type(pointee) if pointee and known else "void")
    if dtype.kind == "float":
        return "double" if dtype is FLOAT64 else "float"
    return f"{dtype}_t" if dtype.is_integer else dtype.name


def stored_type(dtype: DType) -> str:
    """The type of one lane in memory."""
    check_buildable(dtype)
    if dtype.is_tagged or dtype.kind == "void":
        raise ScriptError(f"a buffer of {dtype} cannot be built")
    return scalar_type(stored_as(dtype.element))


def pointer_to(c_type: str) -> str:
    return declaration(c_type, "*")


def declaration(c_type: str, name: str) -> str:
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"


def dlpack_fields(dtype: DType) -> str:
    """DLPack's code, bits and lanes."""
    check_buildable(dtype)
    code = 4 if dtype.element is BFLOAT16 else {"int": 0, "uint": 1, "float": 2, "bool": 6}.get(dtype.kind, 3)
    return f"{code}, {dtype.bits}, {dtype.lanes}"
