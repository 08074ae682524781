"""Python's operators on plain values, with their work bounded before it is done."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.nodes import Buffer, Expr, Node
from tscript.nodes.build import ZERO_DIVISOR, describe
from tscript.nodes.traversal import children
from tscript.reading.context import Context
from tscript.syntax.literals import no_complex_numbers

MAX_INTEGER_BITS = 4096
SIZED = (str, list, tuple, dict, range)

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "%": operator.mod, "**": operator.pow, "@": operator.matmul, "<<": operator.lshift, ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "is": operator.is_, "is not": operator.is_not, "in": lambda a, b: a in b, "not in": lambda a, b: a not in b,
}  # fmt: skip
_PREFIXES: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "not": operator.not_,
}


def attempt(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Python's own complaint about plain values is already in the author's terms."""
    try:
        result = function(*args, **keywords)
    except ZeroDivisionError:
        raise ScriptError(ZERO_DIVISOR) from None
    except KeyError as error:
        raise ScriptError(f"there is no key {error}") from None
    except (TypeError, ValueError, IndexError, OverflowError, RecursionError) as error:
        raise ScriptError(str(error.args[-1])) from None
    if isinstance(result, complex):
        raise no_complex_numbers()
    if isinstance(result, int):
        _limit_bits(result.bit_length())
    return result


def _limit_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise ScriptError(f"this integer would have more than {MAX_INTEGER_BITS} bits")


def weigh(context: Context, value: Any) -> None:
    """Count a value at the size that it has when written out, since its parts may be shared many times over."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            context.spend(len(item) // 16)
        elif isinstance(item, dict):
            stack += [list(item), list(item.values())]
        elif isinstance(item, list | tuple | Node) and type(item) is not Buffer:
            parts = children(item) if isinstance(item, Node) else item
            context.spend(len(parts))
            stack += [part for part in parts if type(part) is not int]


def binary(context: Context, symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left, int) and isinstance(right, int):
        if symbol == "**" and abs(left) > 1:
            _limit_bits((left.bit_length() - 1) * right)
        elif symbol == "<<" and left:
            _limit_bits(right)
        return attempt(_OPERATORS[symbol], left, right)
    for sized, other in ((left, right), (right, left)):
        if isinstance(sized, SIZED):
            copies = max(other, 0) if symbol == "*" and isinstance(other, int) else 1
            context.spend(attempt(len, sized) * copies)
    if symbol == "%" and isinstance(left, str):
        _limit_format(context, left, right)
    result = attempt(_OPERATORS[symbol], left, right)
    if symbol == "*" and isinstance(result, list | tuple):
        weigh(context, result)
    return result


def unary(symbol: str, value: Any) -> Any:
    return attempt(_PREFIXES[symbol], value)


def _limit_format(context: Context, spec: str, value: Any) -> None:
    if "*" in re.findall(r"%[^a-zA-Z%*]*(.?)", spec):
        raise ScriptError("a format cannot take its width from `*`")
    context.spend(sum(int(digits[:12]) for digits in re.findall(r"[1-9]\d*", spec)))
    weigh(context, value)


def formatted(context: Context, value: Any, conversion: str, spec: str) -> str:
    _limit_format(context, spec, value)
    converted = attempt({"r": repr, "s": str, "a": ascii}[conversion], value) if conversion else value
    return str(attempt(format, converted, spec))


def items(context: Context, value: Any) -> list[Any]:
    """What iterating over a value gives."""
    sequence = getattr(value, "as_range", value)
    if not isinstance(sequence, SIZED):
        is_loop = hasattr(value, "as_range")
        found = "a loop that counts at run time" if is_loop else describe(value)
        advice = "write a `for` statement over `range`; `range(n - 1, -1, -1)` counts down"
        hint = advice if is_loop or isinstance(value, Expr | Buffer) else None
        if not is_loop and (isinstance(value, Buffer) or hasattr(value, "as_expr")):
            hint = f"index each element, as in `x, y = v[0], v[1]`, or {advice}"
        raise ScriptError(f"expected a sequence that is known while reading, found {found}", hint=hint)
    context.spend(attempt(len, sequence))
    return list(sequence)
