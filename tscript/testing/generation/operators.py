"""Asks the operator table which operators give a type, and from which operands."""

from __future__ import annotations

from functools import cache

from tscript import ops
from tscript.core.dtypes import BOOL, HANDLE, INT8, INT16, INT32, SCALARS, STRING, UINT8, VOID, DType
from tscript.ops.records import OPS, Op, Rule, Written
from tscript.testing.generation import values
from tscript.testing.generation.context import Context

_STRING_OPERATORS = (ops.STRING_JOIN, ops.STRING_EQUAL, ops.STRING_LENGTH)


@cache
def operators(buildable: bool) -> tuple[Op, ...]:
    def computes(op: Op) -> bool:
        return op.evaluate is not None or op.signature.rule is not Rule.FREE or op in _STRING_OPERATORS

    return tuple(op for op in dict.fromkeys(OPS.values()) if computes(op) or not buildable)


def gives(op: Op, dtype: DType) -> bool:
    signature = op.signature
    rule, result = signature.rule, signature.result
    if isinstance(result, DType):
        return result is (dtype.element if rule is Rule.UNIFORM else dtype)
    if dtype is VOID:
        return rule is Rule.FREE and isinstance(result, Written)
    if rule is Rule.RAMP or rule is Rule.BROADCAST:
        return dtype.is_vector and dtype.kind in signature.kinds[0]
    if rule is Rule.CAST:
        return dtype.is_number
    if rule is Rule.REINTERPRET:
        return dtype.element in SCALARS and dtype.kind != "bool"
    if rule is Rule.DOT_PRODUCT:
        return dtype.element is INT32 and not dtype.scalable
    kinds = signature.kinds[result] if isinstance(result, int) and signature.kinds else None
    return not kinds or dtype.kind in kinds


@cache
def families(dtype: DType, buildable: bool) -> tuple[tuple[Op, ...], ...]:
    """The operators that give a type, grouped so that the many intrinsics do not crowd out arithmetic."""
    groups: dict[tuple[Rule, bool], list[Op]] = {}
    for op in operators(buildable):
        if gives(op, dtype):
            groups.setdefault((op.signature.rule, op.symbol is None), []).append(op)
    infix = groups.get((Rule.UNIFORM, False))
    return tuple(tuple(group) for group in (*groups.values(), infix, infix) if group)


@cache
def _of_kinds(kinds: frozenset[str]) -> tuple[DType, ...]:
    return tuple(dtype for dtype in (*values.NUMBERS, STRING, HANDLE) if not kinds or dtype.kind in kinds)


def result_type(context: Context, op: Op) -> DType:
    """Some type that `op` gives."""
    candidates = (*values.NUMBERS, STRING, HANDLE, VOID, values.vector_of(context, values.NUMBERS[0]))
    fixed = op.signature.result
    return fixed if isinstance(fixed, DType) else context.choices.pick([t for t in candidates if gives(op, t)])


def operand_types(context: Context, op: Op, dtype: DType) -> list[DType]:
    """Types from which `op` gives `dtype`."""
    pick, signature = context.choices.pick, op.signature
    rule, count = signature.rule, len(signature.params)
    if rule is Rule.UNIFORM:
        if not isinstance(signature.result, DType):
            return [dtype] * count
        numbers_only = dtype.is_vector or context.buildable
        operand = pick([each for each in _of_kinds(signature.kinds[0]) if each.is_number or not numbers_only])
        return [operand.like(dtype)] * count
    if rule is Rule.CHOICE:
        return [pick((BOOL, BOOL.like(dtype))), dtype, dtype]
    if rule is Rule.CAST:
        return [values.scalar_type(context).like(dtype)]
    if rule is Rule.REINTERPRET:
        return [pick([t for t in SCALARS if t.bits == dtype.bits and t is not BOOL]).like(dtype)]
    if rule is Rule.RAMP or rule is Rule.BROADCAST:
        return [dtype.element] * count
    if rule is Rule.DOT_PRODUCT:
        pair = pick(((INT8, INT8), (UINT8, INT8), (INT8, UINT8), (UINT8, UINT8), (INT16, INT16)))
        return [*(each.with_lanes(dtype.lanes * 32 // each.bits) for each in pair), dtype]
    types = [dtype if n == signature.result else pick(_of_kinds(kinds)) for n, kinds in enumerate(signature.kinds)]
    if op is ops.STRING_JOIN:
        types += [STRING, *context.choices.several(lambda: STRING, 2)]
    elif signature.variadic:
        types += context.choices.several(lambda: values.value_type(context), 2)
    return types
