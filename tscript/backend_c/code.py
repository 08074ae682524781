"""C expressions, with their precedence, and literals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from tscript.core.dtypes import FLOAT32, FLOAT64, VOID, DType
from tscript.ops.scalars import Number, round_to

MASK_BITS = 32


class Level(IntEnum):
    """How tightly C binds, loosest first. Operators that compilers want bracketed when mixed share a level."""

    CONDITIONAL = 0
    LOGIC = 1
    BITS = 2
    COMPARE = 3
    SUM = 4
    PRODUCT = 5
    UNARY = 6
    POSTFIX = 7
    ATOM = 8  # a name or a literal, which may be repeated


class Code(NamedTuple):
    """A C expression that has no effects. Its C type is that of `dtype`, or `int` for what is narrower."""

    text: str
    dtype: DType
    level: Level = Level.ATOM
    depth: int = 0
    mask_bits: int = MASK_BITS  # a vector of bools has lanes of this width, with every bit set for true
    number: Number | None = None  # a literal's value
    stored: Code | None = None  # the same float16 or bfloat16 as memory holds it, where that needs no conversion back

    def __str__(self) -> str:
        return self.text

    def at(self, level: Level) -> str:
        """The text, for a place that needs it to bind at least this tightly."""
        return self.text if self.level >= level else f"({self.text})"


NOTHING = Code("0", VOID, number=0)


def compound(text: str, dtype: DType, level: Level, *parts: Code) -> Code:
    return Code(text, dtype, level, 1 + max([part.depth for part in parts], default=0))


def called(function: str, dtype: DType, *args: Code) -> Code:
    return compound(f"{function}({', '.join([arg.text for arg in args])})", dtype, Level.POSTFIX, *args)


def array_of(c_type: str, items: Sequence[Code]) -> str:
    return f"({c_type}[]){{{', '.join(map(str, items))}}}" if items else "NULL"


def prefixed(prefix: str, operand: Code, dtype: DType) -> Code:
    """A unary operator or a cast."""
    needed = Level.POSTFIX if prefix == operand.text[0] else Level.UNARY  # `--a` would be another operator
    return compound(prefix + operand.at(needed), dtype, Level.UNARY, operand)


# The level of each operator, and those that its left and right operands need.
_INFIX = {
    **dict.fromkeys("*/%", (Level.PRODUCT, Level.PRODUCT, Level.UNARY)),
    **dict.fromkeys("+-", (Level.SUM, Level.SUM, Level.PRODUCT)),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), (Level.COMPARE, Level.SUM, Level.SUM)),
    **dict.fromkeys("&|^", (Level.BITS, Level.UNARY, Level.UNARY)),
    **dict.fromkeys(("&&", "||"), (Level.LOGIC, Level.COMPARE, Level.COMPARE)),
}


def infix(left: Code, symbol: str, right: Code, dtype: DType) -> Code:
    level, left_level, right_level = _INFIX[symbol]
    if left.text[0] == "!" and level > Level.LOGIC:  # compilers warn of `!a == b`
        left_level = Level.POSTFIX
    left_text, right_text = left.at(left_level), right.at(right_level)
    # A literal needs no suffix where the other operand gives the type.
    if left.dtype is right.dtype and left.dtype.kind == "int":
        if left.number is None and right.number is not None:
            right_text = right_text.removesuffix("LL")
        elif right.number is None and left.number is not None:
            left_text = left_text.removesuffix("LL")
    return compound(f"{left_text} {symbol} {right_text}", dtype, level, left, right)


_SUFFIXES = {"uint32": "U", "int64": "LL", "uint64": "ULL"}


def literal(value: Number, dtype: DType) -> Code:
    if dtype.kind == "bool":
        text = "true" if value else "false"
    elif dtype.kind == "float":
        text = _float_text(round_to(value, dtype), dtype)
    elif dtype.kind == "int" and dtype.bits >= 32 and value == dtype.limits[0]:
        text = f"INT{dtype.bits}_MIN"
    else:
        text = f"{value}{_SUFFIXES.get(dtype.name, '')}"
    return Code(text, dtype, Level.UNARY if text[0] == "-" else Level.ATOM, number=value)


def _float_text(value: float, dtype: DType) -> str:
    suffix = "" if dtype is FLOAT64 else "f"
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"-__builtin_inf{suffix}()" if value < 0 else f"__builtin_inf{suffix}()"
    if dtype is not FLOAT64:
        short = float(f"{value:.6g}")
        value = short if round_to(short, FLOAT32) == value else float(f"{value:.9g}")
    return repr(value) + suffix


_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127} | {
    ord(character): "\\" + escape for character, escape in zip('\n\t"\\?', 'nt"\\?', strict=True)
}


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def quoted(text: str) -> str:
    return f'"{utf8(text).decode("latin-1").translate(_ESCAPES)}"'
