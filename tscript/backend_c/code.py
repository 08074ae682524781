"""Pieces of C text: expressions with their precedence, literals, names and nested lines."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from tscript import ops
from tscript.dtypes import FLOAT32, FLOAT64, DType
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

    def __str__(self) -> str:
        return self.text

    def at(self, level: int) -> str:
        """The text, for a place that needs it to bind at least this tightly."""
        return self.text if self.level >= level else f"({self.text})"


def compound(text: str, dtype: DType, level: Level, *parts: Code) -> Code:
    return Code(text, dtype, level, 1 + max([part.depth for part in parts], default=0))


def called(function: str, dtype: DType, *args: Code) -> Code:
    return compound(f"{function}({', '.join([arg.text for arg in args])})", dtype, Level.POSTFIX, *args)


def array_of(c_type: str, items: Sequence[Code]) -> str:
    return f"({c_type}[]){{{', '.join(map(str, items))}}}" if items else "NULL"


def prefixed(prefix: str, operand: Code, dtype: DType) -> Code:
    """A unary operator or a cast."""
    return compound(prefix + operand.at(Level.UNARY + (prefix == operand.text[0])), dtype, Level.UNARY, operand)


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
    texts = [
        left.at(Level.POSTFIX if left.text[0] == "!" and level > Level.LOGIC else left_level),
        right.at(right_level),
    ]
    if (left.number is None) != (right.number is None) and left.dtype is right.dtype:
        side = int(left.number is None)
        texts[side] = texts[side].removesuffix("LL") if left.dtype.kind == "int" else texts[side]
    return compound(f"{texts[0]} {symbol} {texts[1]}", dtype, level, left, right)


def literal(value: Number, dtype: DType) -> Code:
    if dtype.kind == "bool":
        text = "true" if value else "false"
    elif dtype.kind == "float":
        text = _float_text(round_to(value, dtype), dtype)
    elif dtype.kind == "int" and dtype.bits >= 32 and value == dtype.limits[0]:
        text = f"INT{dtype.bits}_MIN"
    else:
        text = f"{value}{'U' * (dtype.kind == 'uint' and dtype.bits >= 32)}{'LL' * (dtype.bits == 64)}"
    return Code(text, dtype, Level.UNARY if text[0] == "-" else Level.ATOM, number=value)


def _float_text(value: float, dtype: DType) -> str:
    suffix = "" if dtype is FLOAT64 else "f"
    if not math.isfinite(value):
        return f'__builtin_nan{suffix}("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inf{suffix}()"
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


def commented(text: str) -> str:
    """Text that cannot end, continue or nest the comment that it is put in."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", re.sub(r"[^ -\[\]-~]", "_", text))


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda match: "_" if match[0].isascii() else f"u{ord(match[0]):04x}", name)


LIBM_CALL = re.compile(r"\b([a-z]\w*)\$f\(([^()]*)\)")
_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const const_cast
    consteval constexpr constinit continue co_await co_return co_yield decltype default delete do double dynamic_cast
    else enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short
    signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
    NULL offsetof unreachable linux unix i386 errno error result lane
"""
_RESERVED = frozenset(_KEYWORDS.split()) | {
    name + suffix
    for op in ops.OPS.values()
    for name, _ in LIBM_CALL.findall(op.c.scalar.get("float", "") if op.c else "")
    for suffix in ("", "f")
}
_RESERVED_FORM = re.compile(
    r"$|\d|_[_A-Z]|(?:ts|TS|tscript|TSCRIPT)(?:_|$)|(?:u?int|size|ptrdiff|wchar|max_align)\w*_t$"
    r"|(?:U?INT|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)\w*_(?:MIN|MAX|WIDTH|C)$"
)


class Names:
    """Hands out C names that are close to the script's, and clash with nothing."""

    def __init__(self, outer: Names | None = None) -> None:
        self._outer = outer._taken if outer else set[str]()
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        base = identifier(hint)
        name = base = "v" + base if _RESERVED_FORM.match(base) else base
        while name in self._taken or name in self._outer or name in _RESERVED:
            self._counts[base] = self._counts.get(base, 0) + 1
            name = f"{base.rstrip('_') or 'v'}_{self._counts[base]}"
        self._taken.add(name)
        return name


Lines = list[Any]  # of strings, of Indented lines, and of plain lists that are filled in later


class Indented(list[Any]):
    pass


def braced(head: str, body: Lines) -> Lines:
    return [f"{head} {{".lstrip(), Indented(body), "}"]


def flattened(lines: Iterable[Any]) -> Iterator[str]:
    stack = [(iter(lines), "")]
    while stack:
        items, indent = stack[-1]
        item = next(items, None)
        if item is None:
            stack.pop()
        elif isinstance(item, str):
            yield indent + item
        else:
            stack.append((iter(item), indent + "    " * isinstance(item, Indented)))
