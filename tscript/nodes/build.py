"""Typed construction of expressions: literals, promotion, casts and operators, as a script's text means them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError, Span, counted
from tscript.core.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    HANDLE,
    INT32,
    INT64,
    SCALARS,
    STRING,
    DType,
    pointer,
    variant,
)
from tscript.nodes.expressions import Buffer, Call, Expr, FloatImm, IntImm, LetExpr, Load, StringImm, Var, access_type
from tscript.nodes.folding import fold, immediate, value_of
from tscript.nodes.statements import Store
from tscript.ops.records import OPS, Op, Rule
from tscript.ops.scalars import convert, round_to
from tscript.ops.signatures import assignable, mismatch, result_type, title

Operand = Expr | int | float | str
TRUE, FALSE = IntImm(1, BOOL), IntImm(0, BOOL)
ZERO_DIVISOR = "this divides by zero"
INFIX = {op.symbol: op for op in OPS.values() if op.symbol and len(op.signature.params) == 2}


def describe(value: object) -> str:
    """A value in the words of a script's author."""
    if isinstance(value, Buffer):
        return f"the buffer `{value.name}`"
    if isinstance(value, Expr):
        return f"a value of type {value.dtype}"
    words = {
        bool: "a bool",
        int: "an integer",
        float: "a float",
        str: "a string",
        type(None): "None",
        type(...): "`...`",
    }
    return words.get(type(value)) or getattr(value, "description", f"a {type(value).__name__.lower()}")


def const(value: int | float, dtype: DType) -> Expr:
    """The constant of a type. It must be in the type's range."""
    if dtype.is_vector:
        return broadcast(const(value, dtype.element), dtype)
    if dtype.kind == "float":
        if abs(value) < math.inf and (abs(value) >= 2**1024 - 2**970 or math.isinf(round_to(float(value), dtype))):
            raise ScriptError(f"{_shown(value)} is too large for {dtype}", hint=_wider(value, dtype))
        return FloatImm(float(value), dtype)
    if not dtype.is_number:
        raise ScriptError(f"a number cannot be a {dtype}")
    least, greatest = dtype.limits
    if not least - 1 < value < greatest + 1:
        message = f"{_shown(value)} does not fit {dtype}, which holds {least} to {greatest}"
        raise ScriptError(message, hint=_wider(value, dtype))
    return IntImm(int(value), dtype)


def _shown(value: int | float) -> str:
    return "this integer" if isinstance(value, int) and value.bit_length() > 200 else repr(value)


def _wider(value: int | float, dtype: DType) -> str | None:
    if dtype.kind == "float":
        return "write it as T.float64(...)" if dtype is not FLOAT64 else None
    if 2**63 <= value < 2**64:
        return "write it as T.uint64(...)"
    return (
        "a plain number takes the type of the value beside it, so cast that to a wider one" if dtype.bits < 32 else None
    )


def literal(value: Any) -> Expr:
    """An expression as it is, or a Python value in its default type."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if isinstance(value, int):
        return IntImm(value, INT32) if -(2**31) <= value < 2**31 else const(value, INT64)
    if isinstance(value, float):
        return const(value, FLOAT32)
    if isinstance(value, str):
        return StringImm(value)
    if hasattr(value, "as_expr"):
        return literal(value.as_expr())
    hint = None
    if isinstance(value, Buffer):
        hint = f"index it, as in `{value.name}[...]`"
    elif isinstance(value, list):
        hint = "a list is fixed while the script is read: keep a stack or a queue in an array, with a count"
    elif value is None:
        hint = "a statement or a macro has no result; a lambda or a @T.prim_func has"
    raise ScriptError(f"expected a value, found {describe(value)}", hint=hint)


def call(op: Op, *args: Expr | Buffer, dtype: DType | None = None, span: Span | None = None) -> Call:
    """The plain node, checked but neither coerced nor folded."""
    return Call(op, args, result_type(op, [operand_type(arg) for arg in args], dtype), span=span)


def operand_type(arg: Expr | Buffer) -> DType:
    return HANDLE if isinstance(arg, Buffer) else arg.dtype


def broadcast(value: Expr, like: DType) -> Expr:
    """`value` with the lanes of `like`."""
    if value.dtype.is_vector or not like.is_vector:
        return value
    return call(ops.BROADCAST, value, dtype=value.dtype.like(like))


def ramp(base: Expr, stride: Expr, lanes: int, scalable: bool = False) -> Call:
    return call(ops.RAMP, base, cast(stride, base.dtype), dtype=base.dtype.with_lanes(lanes, scalable))


def cast(value: Expr, dtype: DType) -> Expr:
    """`value` as `dtype`: itself if it is one, a constant for a constant, and broadcast if need be."""
    if value.dtype is dtype:
        return value
    if dtype.is_vector and not value.dtype.is_vector:
        return broadcast(cast(value, dtype.element), dtype)
    lane = value.args[0] if isinstance(value, Call) and value.op is ops.BROADCAST else None
    if isinstance(lane, IntImm) and value.dtype.same_lanes(dtype):
        return broadcast(cast(lane, dtype.element), dtype)
    if isinstance(value, IntImm | FloatImm) and dtype.is_number:
        return _cast_constant(value, dtype)
    return call(ops.CAST, value, dtype=dtype, span=None if isinstance(value, Var) else value.span)


def _cast_constant(constant: IntImm | FloatImm, dtype: DType) -> Expr:
    """In a float type a constant keeps its digits where it can, so that `d + 0.1` is as precise as `d`."""
    number = constant.value
    if isinstance(constant, FloatImm):
        keeps_digits = dtype.kind == "float" and (math.isinf(number) or not math.isinf(round_to(number, dtype)))
        number = round_to(number, constant.dtype)
    else:
        keeps_digits = dtype.kind == "float" and abs(number) < (2**53 if dtype.bits > 16 else 2**15)
    return immediate(constant.value if keeps_digits else convert(number, dtype), dtype)


def explicit_cast(value: Expr, dtype: DType) -> Expr:
    """`cast` for a constant whose type was written: it is rounded to that type first."""
    result = cast(value, dtype)
    if isinstance(value, FloatImm) and isinstance(result, FloatImm) and dtype in SCALARS:
        meant = round_to(round_to(value.value, value.dtype), dtype)
        return result if meant == value_of(result) else FloatImm(meant, dtype)
    return result


def coerce(value: Any, dtype: DType) -> Expr:
    """What storing `value` in a place of type `dtype` stores. A bare number must fit."""
    if isinstance(value, int | float) and dtype.is_number:
        return const(bool(value) if dtype.kind == "bool" else value, dtype)
    return explicit_cast(literal(value), dtype)


def literal_for(value: Any, dtype: DType) -> Expr:
    """`literal`, except that a number which its default type would spoil takes the type that it is meant for."""
    return const(value, dtype) if isinstance(value, int | float) and _adopts(value, dtype, False) else literal(value)


def common_type(a: DType, b: DType) -> DType:
    """The element type to which arithmetic promotes two numbers."""
    a, b = a.element, b.element
    if a is b:
        return a
    return max(a, b, key=_rank)


def _rank(dtype: DType) -> tuple[int, int, bool]:
    """Bools, then integers, then other floats, then IEEE's. Within each the wider wins, and then the unsigned."""
    if dtype.kind == "float":
        family = 3 if dtype in (FLOAT16, FLOAT32, FLOAT64) else 2
    else:
        family = 0 if dtype.kind == "bool" else 1
    return family, dtype.bits, dtype.kind == "uint"


def promote(what: str, values: Sequence[Any], *, literals_adopt: bool = False) -> tuple[Expr, ...]:
    """The values in one type."""
    exprs = _with_literals(values, literals_adopt)
    target = exprs[0].dtype
    if all(expr.dtype is target for expr in exprs) or not all(expr.dtype.is_number for expr in exprs):
        return tuple(exprs)
    for expr in exprs[1:]:
        if target.is_vector and expr.dtype.is_vector and not target.same_lanes(expr.dtype):
            raise mismatch(what, target, expr.dtype)
        target = common_type(target, expr.dtype).like(target if target.is_vector else expr.dtype)
    promoted = []
    for value, expr in zip(values, exprs, strict=True):
        if isinstance(expr, IntImm) and expr.value < 0 and target.kind == "uint":
            const(expr.value, target.element)  # raises, where a cast would wrap
        promoted.append(explicit_cast(expr, target) if isinstance(value, Expr) else cast(expr, target))
    return tuple(promoted)


def _with_literals(values: Sequence[Any], literals_adopt: bool) -> list[Expr]:
    """The values as expressions. A bare number may adopt the type of the first that already is one."""
    exprs = []
    for value in values:
        if isinstance(value, Expr):
            exprs.append(value)
            continue
        typed = next((other.dtype.element for other in values if isinstance(other, Expr)), None)
        if typed and isinstance(value, int | float) and _adopts(value, typed, literals_adopt):
            exprs.append(const(value, typed))
        else:
            exprs.append(literal(value))
    return exprs


def _adopts(value: int | float, dtype: DType, literals_adopt: bool) -> bool:
    if isinstance(value, float):
        return dtype is FLOAT64 or (literals_adopt and dtype.kind == "float")
    if dtype.kind == "bool":
        return literals_adopt and value in (0, 1)
    return dtype.is_number and (literals_adopt or (value >= 2**63 and dtype.bits == 64))


def apply(op: Op, *values: Any, dtype: DType | None = None, span: Span | None = None) -> Expr:
    """`T.<op.name>(*values)`: coerced, checked and folded."""
    rule = op.signature.rule
    args: tuple[Any, ...]
    if rule is Rule.UNIFORM and values:
        args = promote(title(op), values, literals_adopt=op.signature.literals_adopt)
        if (other := _by_type(op, args)) is not None:
            return other
    elif rule is Rule.CHOICE and len(values) == 3:
        condition = literal(values[0])
        args = (condition, *(broadcast(arm, condition.dtype) for arm in promote(title(op), values[1:])))
    else:
        args = tuple(value if isinstance(value, Buffer) and rule is Rule.FREE else literal(value) for value in values)
    node = call(op, *args, dtype=dtype, span=span)
    if op.divides and node.dtype.is_integer and value_of(args[1]) == 0:
        raise ScriptError(ZERO_DIVISOR)
    folded = fold(op, args, node.dtype)
    return node if folded is None else folded


def _by_type(op: Op, args: tuple[Expr, ...]) -> Expr | None:
    """What a spelling means on operands of a kind that its own operator does not take."""
    dtype = args[0].dtype
    if dtype is STRING and args[-1].dtype is STRING and len(args) == 2:
        if op is ops.ADD:
            return join(args)
        if op is ops.EQ or op is ops.NE:
            equal = call(ops.STRING_EQUAL, *args)
            return equal if op is ops.EQ else call(ops.NOT, equal)
    if len(args) == 1:
        if op is ops.ABS and dtype.kind == "float":
            return apply(ops.FABS, *args)
        if op is ops.FABS and dtype.is_integer:
            return apply(ops.ABS, *args)
        if op in ops.ROUNDINGS and dtype.is_integer:
            return args[0]
    return None


def join(parts: Iterable[Expr]) -> Expr:
    """Strings one after another, with neighbouring literals merged."""
    merged: list[Expr] = []
    for part in parts:
        last = merged[-1] if merged else None
        if isinstance(part, StringImm) and isinstance(last, StringImm):
            merged[-1] = StringImm(last.value + part.value)
        else:
            merged.append(part)
    if len(merged) > 1:
        return call(ops.STRING_JOIN, *merged)
    return merged[0] if merged else StringImm("")


_INFIX_HINTS = dict.fromkeys(
    ("in", "not in"), "list the values in a tuple, compare with the bounds, or keep an array with a flag for each key"
)


def infix(symbol: str, a: Any, b: Any, span: Span | None = None) -> Expr:
    """`a <symbol> b`."""
    if symbol == "**":
        return power(a, b)
    if symbol not in INFIX:
        raise ScriptError(f"`{symbol}` does not work on run-time values", hint=_INFIX_HINTS.get(symbol))
    op = INFIX[symbol]
    result = apply(op, a, b, span=span)
    if op is ops.DIV and result.dtype.is_integer:
        raise ScriptError("`/` on two integers is ambiguous", hint="write `a // b`, or `float(a) / b` for a fraction")
    return result


def prefix(symbol: str, value: Any, span: Span | None = None) -> Expr:
    """`<symbol> value`."""
    operand = literal(value)
    if symbol in ("not", "~"):
        return apply(ops.NOT if symbol == "not" else ops.BIT_NOT, operand, span=span)
    if symbol == "+" and operand.dtype.kind in ("int", "uint", "float"):
        return operand
    if operand.dtype.kind not in ("int", "float"):
        hint = "subtract it from 0 to wrap, or cast it first" if operand.dtype.kind == "uint" else None
        raise ScriptError(f"`{symbol}` does not work on {operand.dtype}", hint=hint)
    if isinstance(operand, FloatImm):
        return FloatImm(-operand.value, operand.dtype)
    return apply(ops.MUL, operand, const(-1, operand.dtype), span=span)


def power(base: Any, exponent: Any) -> Expr:
    """`base ** exponent`. An integer is raised by squaring, so its exponent must be a constant."""
    a, b = promote("`**`", (base, exponent))
    if not a.dtype.is_integer:
        return apply(ops.POW, a, b)
    if not isinstance(b, IntImm) or not 0 <= b.value <= 64:
        hint = "cast the base to a float, or write `1 << n` for a power of two"
        raise ScriptError("the exponent of an integer must be a constant from 0 to 64", hint=hint)

    factor = a if isinstance(a, Var | IntImm) else Var("base", a.dtype)
    result = const(1, a.dtype)
    for _ in range(b.value):
        result = apply(ops.MUL, result, factor)
    return result if factor is a or not isinstance(factor, Var) else LetExpr(a, factor, result)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _chain(ops.AND, conditions, TRUE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _chain(ops.OR, conditions, FALSE)


def _chain(op: Op, conditions: Iterable[Expr], neutral: IntImm) -> Expr:
    result: Expr = neutral
    for condition in conditions:
        if not (isinstance(condition, IntImm) and condition.value == neutral.value):
            result = condition if result is neutral else apply(op, result, condition)
    return result


def equal(a: Operand, b: Operand) -> Expr:
    return apply(ops.EQ, a, b)


def negated(condition: Expr) -> Expr:
    return call(ops.NOT, condition)


def product(factors: Iterable[Expr], dtype: DType = INT64) -> Expr:
    result = const(1, dtype)
    for factor in factors:
        result = result * cast(factor, dtype)
    return result


def type_annotation(dtype: DType) -> Call:
    return call(ops.TYPE_ANNOTATION, dtype=dtype)


def either(a: DType, b: DType) -> DType:
    """The type that holds both a value of `a` and one of `b`."""
    if assignable(b, a):
        return a
    return b if assignable(a, b) else variant((a, b))


def check_indices(buffer: Buffer, indices: Sequence[Expr]) -> None:
    rank = len(buffer.shape)
    if len(indices) != rank:
        given = counted(len(indices), "index", "indices")
        hint = f"give all in one pair of brackets, as in `{buffer.name}[i, j]`" if len(indices) == 1 < rank else None
        raise ScriptError(f"`{buffer.name}` has {counted(rank, 'dimension')}, but is given {given}", hint=hint)
    for position, index in enumerate(indices, 1):
        if not index.dtype.is_integer:
            hint = 'convert it with T.Cast("int32", ...)' if index.dtype.is_number else None
            raise ScriptError(f"an index must be an integer, not {index.dtype}", hint=hint)
        if index.dtype.is_vector and position < rank:
            raise ScriptError("only the last index may be a vector")


def load(buffer: Buffer, indices: Iterable[Any], predicate: Expr | None = None, span: Span | None = None) -> Load:
    exprs = tuple(map(literal, indices))
    check_indices(buffer, exprs)
    return Load(buffer, exprs, predicate, span=span)


def store(
    buffer: Buffer, indices: Iterable[Any], value: Any, predicate: Expr | None = None, span: Span | None = None
) -> Store:
    """`buffer[indices] = value`, with the value cast to the buffer's type."""
    exprs = tuple(map(literal, indices))
    check_indices(buffer, exprs)
    dtype = access_type(buffer, exprs)
    if not isinstance(value, int | float):  # a bare number takes the buffer's type
        value = literal(value)
    found = value.dtype if isinstance(value, Expr) else INT32
    if not found.same_lanes(dtype):
        hint = None if found.is_vector else f"write T.Broadcast(..., {dtype.lanes})"
        raise ScriptError(f"this stores {found.lanes} of the {dtype.lanes} lanes that its index selects", hint=hint)
    if found.is_number != dtype.is_number:
        raise ScriptError(f"`{buffer.name}` holds {buffer.dtype}, so it cannot store {describe(value)}")
    return Store(coerce(value, dtype) if dtype.is_number else value, buffer, exprs, predicate, span=span)


def new_buffer(
    name: str, shape: Iterable[Any], dtype: DType, data: Expr | None = None, scope: str = "global", **layout: Any
) -> Buffer:
    """A compact buffer with no offset, unless `layout` says otherwise. Without `data` it gets a new pointer."""
    extents = tuple(map(literal, shape))
    defaults: dict[str, Any] = {"strides": (), "elem_offset": IntImm(0, extents[0].dtype if extents else INT32)}
    memory = Var(name, pointer(dtype, scope)) if data is None else data
    return Buffer(name, memory, dtype, extents, **defaults | layout)
