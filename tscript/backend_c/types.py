"""The C types that hold each dtype, in a variable and in memory."""

from __future__ import annotations

from functools import cache

from tscript.core.diagnostics import ScriptError, listed
from tscript.core.dtypes import BFLOAT16, COMPUTED, FLOAT16, FLOAT32, FLOAT64, SCALARS, UINT8, UINT16, DType
from tscript.ops.float8 import FLOAT8

NARROW_FLOATS = frozenset((FLOAT16, BFLOAT16, *FLOAT8))  # stored as their bits, and computed as float


@cache
def check_buildable(dtype: DType) -> None:
    if dtype.scalable:
        raise ScriptError(f"the scalable vector type {dtype} cannot be built")
    if dtype.is_number and dtype.element not in COMPUTED:
        raise ScriptError(
            f"the type {dtype} cannot be built", hint=f"these can: {listed([*map(str, SCALARS), 'the float8 types'])}"
        )


@cache
def short_name(dtype: DType) -> str:
    """A dtype's name in C identifiers, such as `f32` or `u8x16`."""
    if not dtype.is_number:
        return dtype.kind
    if dtype.is_vector:
        return f"{short_name(dtype.element)}x{dtype.lanes}"
    if dtype.kind == "bool":
        return "bool"
    if dtype in FLOAT8:
        return dtype.standard_name.removeprefix("float8_")
    return "bf16" if dtype is BFLOAT16 else f"{dtype.kind[0]}{dtype.bits}"


def computed_as(dtype: DType) -> DType:
    return FLOAT32.like(dtype) if dtype.element in NARROW_FLOATS else dtype


def stored_as(dtype: DType) -> DType:
    if dtype.element in NARROW_FLOATS:
        return (UINT8 if dtype.bits == 8 else UINT16).like(dtype)
    return UINT8.like(dtype) if dtype.kind == "bool" else dtype


def libm_suffix(dtype: DType) -> str:
    return "f" if dtype.element is FLOAT32 else ""


def padded(lanes: int) -> int:
    """A vector in C has a power of two of lanes."""
    return 1 << (lanes - 1).bit_length()


def is_stored_as_computed(dtype: DType) -> bool:
    """Whether a value has the same bytes in memory as in a variable."""
    return stored_as(dtype) is dtype and padded(dtype.lanes) == dtype.lanes


@cache
def scalar_type(dtype: DType) -> str:
    check_buildable(dtype)
    if dtype.is_tagged:
        return "tscript_value"
    if dtype.kind == "handle":
        pointee = dtype.pointee
        if pointee and (pointee.element in COMPUTED or pointee.kind == "handle"):
            return pointer_to(stored_type(pointee))
        return "void *"
    if dtype.kind == "float":
        return "double" if dtype is FLOAT64 else "float"
    return f"{dtype}_t" if dtype.is_integer else dtype.name


@cache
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
    return f"{dtype.dlpack_code}, {dtype.bits}, {dtype.lanes}"
