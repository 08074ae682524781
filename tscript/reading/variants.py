"""What a call tells a function about its parameters, for which the function is then read anew."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from tscript.core.dtypes import INT64, DType
from tscript.nodes import Buffer, IntImm, Var, build
from tscript.reading.context import Context
from tscript.reading.specials import FORMS, Special, form
from tscript.reading.views import Layout

RESULTS = "return"  # in a variant, the types of the buffers that take a tuple of results


class Role(Enum):
    """The role of a parameter under @T.jit. Under @T.prim_func all are typed."""

    TYPED = auto()
    UNTYPED = auto()
    CONSTEXPR = auto()
    OPTIONAL = auto()


@dataclass(frozen=True)
class ArrayKind:
    dtype: DType
    rank: int
    layout: Layout

    def buffer(self, context: Context, name: str) -> Buffer:
        """The type of a parameter that takes any array of this kind."""
        shape = [Var(f"{name}_size{axis}", INT64) for axis in range(self.rank)]
        return self.laid_out(context, build.new_buffer("", shape, self.dtype, span=context.span))

    def laid_out(self, context: Context, buffer: Buffer) -> Buffer:
        if self.layout is Layout.COMPACT:
            return buffer
        last = IntImm(1, INT64) if self.layout is Layout.ROWS else Var("stride", INT64)
        strided = buffer.replace(strides=(*(Var("stride", INT64) for _ in buffer.shape[1:]), last))
        context.layouts[strided] = self.layout
        return strided


@dataclass(frozen=True)
class Constexpr:
    """A value that is known while reading. The parameter leaves the signature."""

    value: Any = field(compare=False)
    key: object

    @classmethod
    def of(cls, value: Any) -> Constexpr:
        """`1`, `1.0` and `True` are different values."""
        subject = getattr(value, "value", value) if isinstance(value, Special) else value
        is_plain = isinstance(subject, int | float | str | tuple | list | dict | None)
        return cls(value, repr(subject) if is_plain else id(getattr(subject, "dtype", subject)))


Variant = dict[str, DType | ArrayKind | Constexpr | tuple[DType, ...]]


class _ConstexprMark(Special):
    """Under @T.jit, marks a parameter whose value is known while reading, and so leaves the signature."""

    description = "T.constexpr, which is for the parameters of a @T.jit function"


FORMS["constexpr"] = CONSTEXPR = _ConstexprMark()


@dataclass
class OptionalType:
    annotation: Any
    description = "T.Optional, which is for the parameters of a @T.jit function"


@form("Optional")
def optional(context: Context, annotation: Any) -> OptionalType:
    """Under @T.jit, the type of a parameter that may be None, and then leaves the signature."""
    return OptionalType(annotation)
