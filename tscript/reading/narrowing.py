"""`isinstance` on a variant, and what its answer tells about the variable where that answer holds.

Only the tests that are written with `isinstance` or `is None` narrow. The printer writes T.holds and T.unbox, which
mean just themselves, so its text reads back unchanged.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL, FLOAT64, HANDLE, INT64, STRING, VOID, DType
from tscript.nodes import Expr, Var, build
from tscript.reading.context import Context, Narrowed
from tscript.reading.values import as_dtype, as_list

# Python's own type names stand for a whole family, and for a handle for its widest member.
_FAMILIES = {"int": INT64, "float": FLOAT64, "bool": BOOL, "str": STRING}


def _family(dtype: DType) -> str:
    return "int" if dtype.is_integer else dtype.kind


def _asked(value: Expr, written: Any) -> list[DType]:
    possible = value.dtype.members or (value.dtype,)
    asked: list[DType] = []
    for item in as_list(written) or [None]:
        if widest := _FAMILIES.get(getattr(item, "description", "")):
            asked += [dtype for dtype in possible if _family(dtype) == _family(widest)] or [widest]
        else:
            dtype = as_dtype(item)
            asked += dtype.members or (dtype,)
    return asked


def is_instance(context: Context, value: Any, types: Any, /) -> Expr | bool:
    value = build.literal(value)
    asked, members = _asked(value, types), value.dtype.members
    if not members and value.dtype is not HANDLE:
        return value.dtype in asked
    for dtype in asked:
        if members and dtype not in members:
            raise ScriptError(f"a value of type {value.dtype} is never {dtype}")
    kinds = map(build.type_annotation, asked)
    test = build.any_of(build.call(ops.HOLDS, value, kind, span=context.span) for kind in kinds)
    if isinstance(value, Var) and not value.mutable:
        if_true: Narrowed = {value: frozenset(asked)}
        if_false: Narrowed = {value: frozenset(members) - set(asked)} if members else {}
        context.tests[test] = if_true, if_false
    return test


def is_none(context: Context, symbol: str, value: Any, other: Any) -> Expr | bool:
    """`value is None` or `value is not None`, where one side is known only at run time."""
    if other is not None:
        raise ScriptError(f"`{symbol}` compares a run-time value only with None", hint="use `==`")
    may_be = isinstance(value, Expr) and (VOID in value.dtype.members or value.dtype is HANDLE)
    test = is_instance(context, value, None) if may_be else False
    if symbol == "is":
        return test
    return note_not(context, build.negated(test), test) if isinstance(test, Expr) else not test


def _implied(context: Context, condition: Any, holds: bool) -> Narrowed:
    if not (isinstance(condition, Expr) and condition in context.tests):
        return {}
    if_true, if_false = context.tests[condition]
    return if_true if holds else if_false


def _both(first: Narrowed, second: Narrowed) -> Narrowed:
    if not second:
        return first
    return first | {var: types & first.get(var, types) for var, types in second.items()}


def either(paths: Sequence[Narrowed]) -> Narrowed:
    """What is known where several paths meet."""
    shared = [var for var in paths[0] if all(var in path for path in paths)]
    return {var: frozenset().union(*(path[var] for path in paths)) for var in shared}


def assuming(context: Context, condition: Any, holds: bool) -> Narrowed:
    """What is known here, together with what the truth of a condition adds."""
    return _both(context.narrowed, _implied(context, condition, holds))


def note_not(context: Context, result: Expr, operand: Any) -> Expr:
    if isinstance(operand, Expr) and operand in context.tests:
        context.tests[result] = context.tests[operand][::-1]
    return result


def note_logic(context: Context, result: Expr, left: Any, right: Any, *, is_and: bool) -> None:
    full = _both(_implied(context, left, is_and), _implied(context, right, is_and))
    cut_short = either([_implied(context, left, not is_and), _implied(context, right, not is_and)])
    if full or cut_short:
        context.tests[result] = (full, cut_short) if is_and else (cut_short, full)


def as_narrowed(context: Context, var: Var) -> Expr:
    """A variable as a use of its name reads here: unboxed, if only one type is left."""
    types = context.narrowed.get(var, frozenset())
    if len(types) != 1 or VOID in types or var.dtype in types:
        return var
    return build.call(ops.UNBOX, var, dtype=next(iter(types)), span=var.span)
