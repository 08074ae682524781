"""The types of values. Each exists once, so types compare with `is`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from tscript.core.diagnostics import ScriptError, did_you_mean

MAX_LANES = 32767
_SPELLING = re.compile(
    r"(?P<element>bool|u?int(?:[1-9]\d?)?|float(?:16|32|64)?|bfloat16"
    r"|float[468]_e\dm\d(?:b11)?(?:fnuz|fnu|fn)?|e4m3_float8|e5m2_float8|tensormap|handle|string|any|void)"
    r"(?:x(?P<scalable>vscalex)?(?P<lanes>[1-9]\d{0,4}))?"
)


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    """A scalar, a vector of scalars, a pointer, or a variant. Get one from `dtype`, `pointer` or `variant`."""

    name: str
    kind: str  # bool, int, uint, float, handle, string, any, variant or void
    bits: int
    lanes: int = 1
    scalable: bool = False  # `lanes` times the hardware's vscale
    pointee: DType | None = None
    scope: str = ""
    members: tuple[DType, ...] = ()

    @property
    def element(self) -> DType:
        """The type of one lane."""
        return _element(self) if self.is_vector else self

    def with_lanes(self, lanes: int, scalable: bool = False) -> DType:
        """A vector of this element type."""
        if lanes == 1 and not scalable:
            return self.element
        if not 0 < lanes <= MAX_LANES:
            raise ScriptError(f"a vector has 2 to {MAX_LANES} lanes, not {lanes}")
        return dtype(_vector_name(self.element.name, lanes, scalable))

    def like(self, other: DType) -> DType:
        """This element type with the lanes of `other`."""
        return self.with_lanes(other.lanes, other.scalable)

    def same_lanes(self, other: DType) -> bool:
        return self.lanes == other.lanes and self.scalable == other.scalable

    @property
    def is_vector(self) -> bool:
        """Whether it has more than one lane."""
        return self.lanes > 1 or self.scalable

    @property
    def is_integer(self) -> bool:
        """Whether it is an int or a uint, or a vector of them."""
        return self.kind == "int" or self.kind == "uint"

    @property
    def is_number(self) -> bool:
        return self.kind in ("bool", "int", "uint", "float")

    @property
    def is_tagged(self) -> bool:
        """Whether a value is held as the FFI's 16-byte tagged value."""
        return self.kind in ("string", "any", "variant")

    @property
    def bytes(self) -> int:
        return (self.bits + 7) // 8 * self.lanes

    @property
    def standard_name(self) -> str:
        """As DLPack and NumPy's extensions name it. Older TVM has other names for two float8 types."""
        return OLD_FLOAT8S[self.element].like(self).name if self.element in OLD_FLOAT8S else self.name

    @property
    def dlpack_code(self) -> int:
        element = OLD_FLOAT8S.get(self.element, self.element)
        if element in FLOAT8S:
            return 7 + FLOAT8S.index(element)
        return 4 if element is BFLOAT16 else {"int": 0, "uint": 1, "float": 2, "bool": 6}.get(self.kind, 3)

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or bool type."""
        if self.kind == "int":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.kind == "bool" else (1 << self.bits) - 1

    @property
    def largest_size(self) -> int:
        """The limit on a symbolic size or stride of this type. It leaves room for sums such as `n + 7` not to wrap."""
        return {32: 2**31 - 2**16, 64: 2**47}.get(self.bits, self.limits[1])

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"dtype({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.pointee:
            return pointer, (self.pointee, self.scope)
        return (variant, (self.members,)) if self.members else (dtype, (self.name,))


def _vector_name(element: str, lanes: int, scalable: bool) -> str:
    return f"{element}xvscalex{lanes}" if scalable else f"{element}x{lanes}"


@cache
def _element(vector: DType) -> DType:
    return dtype(re.sub(r"x(vscalex)?\d+$", "", vector.name))


@cache
def dtype(name: str) -> DType:
    """The type that TVM spells `name`, such as "float32" or "int8x16"."""
    match = _SPELLING.fullmatch(name or "void")
    if not match:
        raise ScriptError(f"there is no dtype {name!r}", hint=did_you_mean(name, (t.name for t in SCALARS)))
    element, lanes, scalable = match["element"], int(match["lanes"] or 1), bool(match["scalable"])
    if element in ("int", "uint", "float"):
        element += "32"
    canonical = _vector_name(element, lanes, scalable) if lanes > 1 or scalable else element
    if canonical != name:
        return dtype(canonical)
    if sized := re.search(r"(uint|int|float)(\d+)", element):
        kind, bits = sized[1], int(sized[2])
    else:
        kind, bits = element, {"bool": 8, "handle": 64, "void": 0}.get(element, 128)
    if lanes > MAX_LANES or (sized and bits > 64) or (canonical != element and not sized and kind != "bool"):
        raise ScriptError(f"there is no dtype {name!r}")
    return DType(name, kind, bits, lanes, scalable)


def pointer(pointee: DType, scope: str = "global") -> DType:
    """The type `T.handle(pointee, scope)`."""
    return _pointer(pointee, scope)


@cache
def _pointer(pointee: DType, scope: str) -> DType:
    name = f'handle("{pointee}")' if scope == "global" else f'handle("{pointee}", "{scope}")'
    return DType(name, "handle", 64, pointee=pointee, scope=scope)


def variant(members: Iterable[DType]) -> DType:
    """The type of a value that has one of several types. Their order does not matter."""
    distinct = sorted({leaf for member in members for leaf in member.members or (member,)}, key=str)
    return distinct[0] if len(distinct) == 1 else _variant(tuple(distinct))


@cache
def _variant(members: tuple[DType, ...]) -> DType:
    families = ["integer" if member.is_integer else member.kind for member in members]
    for member, family in zip(members, families, strict=True):
        if member.is_vector or family not in ("bool", "integer", "float", "string", "void"):
            raise ScriptError(f"a variant holds numbers, bools, strings and None, not {member}")
        if families.count(family) > 1:
            raise ScriptError(f"a variant holds one {family} type, since a caller's value does not tell its width")
    return DType(" | ".join(map(str, members)), "variant", 128, members=members)


BOOL, HANDLE, STRING, ANY, VOID = map(dtype, ("bool", "handle", "string", "any", "void"))
INT8, INT16, INT32, INT64 = SIGNED = tuple(dtype(f"int{bits}") for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = UNSIGNED = tuple(dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
FLOAT16, BFLOAT16, FLOAT32, FLOAT64 = FLOATS = tuple(map(dtype, ("float16", "bfloat16", "float32", "float64")))
SCALARS = (BOOL, *SIGNED, *UNSIGNED, *FLOATS)  # those that fold, vectorise and may be returned
FLOAT8S = tuple(
    dtype(f"float8_{name}")
    for name in ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
)  # in the order of DLPack's codes
OLD_FLOAT8S = {dtype("e4m3_float8"): dtype("float8_e4m3fn"), dtype("e5m2_float8"): dtype("float8_e5m2")}
COMPUTED = frozenset((*SCALARS, *FLOAT8S, *OLD_FLOAT8S))  # the rest are only read and printed
NOT_IN_NUMPY = frozenset((BFLOAT16, *FLOAT8S, *OLD_FLOAT8S))  # the package ml_dtypes adds them
VOID_POINTER = pointer(VOID)
