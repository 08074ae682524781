"""The operators that work lane by lane, as functions of Python's numbers and of tuples of them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from operator import add, eq, ge, gt, le, lt, mul, ne, sub
from typing import Any

from tscript import ops
from tscript.core.dtypes import FLOAT32, FLOAT64, INT32, UINT64, DType
from tscript.interpreter.faults import Failure
from tscript.interpreter.memory import NULL, foreign
from tscript.interpreter.values import conversion, untyped_pointer
from tscript.nodes.folding import compute
from tscript.ops.records import Op
from tscript.ops.scalars import from_bytes, to_bytes, wrap

Function = Callable[..., Any]
# Most of a run is these, so they skip the general way through the table.
_RING = {ops.ADD: add, ops.SUB: sub, ops.MUL: mul}
_TESTS = {ops.LT: lt, ops.LE: le, ops.GT: gt, ops.GE: ge, ops.EQ: eq, ops.NE: ne}


def _mapped(function: Function, dtype: DType) -> Function:
    return (lambda *vectors: tuple(map(function, *vectors))) if dtype.is_vector else function


@cache
def elementwise(op: Op, source: DType, result: DType) -> Function:
    return _mapped(_on_scalars(op, source.element, result.element), result)


def _on_scalars(op: Op, source: DType, result: DType) -> Function:
    if op in _TESTS:
        test: Function = _TESTS[op]
        return test if source.is_number else lambda a, b: test(untyped_pointer(a).address, untyped_pointer(b).address)
    if op in _RING and (result.is_integer or result in (FLOAT32, FLOAT64)):
        return _ring(_RING[op], result)
    divides = op.divides and result.is_integer

    def general(*values: Any) -> Any:
        if divides and not values[1]:
            raise Failure(ZeroDivisionError, "integer division or modulo by zero")
        return compute(op, source, result, list(values))

    return general


def _ring(exact: Function, dtype: DType) -> Function:
    if dtype.kind == "float":
        return exact if dtype is FLOAT64 else lambda a, b: ctypes.c_float(exact(a, b)).value
    least, greatest = dtype.limits

    def wrapping(a: int, b: int) -> int:
        value: int = exact(a, b)
        return value if least <= value <= greatest else wrap(value, dtype)

    return wrapping


@cache
def cast(source: DType, target: DType) -> Function | None:
    """None where every value stays as it is."""
    if source.is_integer and target.is_integer:
        (least, greatest), (low, high) = target.limits, source.limits
        if least <= low and high <= greatest:
            return None
    function = conversion(source.element, target.element)
    return function and _mapped(function, target)


def ramp(dtype: DType) -> Function:
    element, lanes, (least, greatest) = dtype.element, dtype.lanes, dtype.limits

    def make(base: int, stride: int) -> tuple[int, ...]:
        if stride and least <= base + stride * lanes <= greatest:
            return tuple(range(base, base + stride * lanes, stride))
        return tuple([wrap(base + stride * lane, element) for lane in range(lanes)])

    return make


def select(mask: tuple[Any, ...], ifs: tuple[Any, ...], elses: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([a if is_on else b for is_on, a, b in zip(mask, ifs, elses, strict=True)])


def shuffle(picks: Sequence[int], *vectors: Any) -> Any:
    joined = [lane for vector in vectors for lane in as_lanes(vector)]
    return from_lanes([joined[pick] for pick in picks])


def dot_product(a: tuple[int, ...], b: tuple[int, ...], totals: Any) -> Any:
    products, terms = list(map(mul, a, b)), len(a) // len(as_lanes(totals))
    sums = (sum(products[lane * terms : (lane + 1) * terms], total) for lane, total in enumerate(as_lanes(totals)))
    return from_lanes([wrap(each, INT32) for each in sums])


def as_lanes(value: Any) -> tuple[Any, ...]:
    return value if type(value) is tuple else (value,)


def from_lanes(lanes: list[Any]) -> Any:
    return tuple(lanes) if len(lanes) > 1 else lanes[0]


def reinterpret(source: DType, target: DType, value: Any) -> Any:
    if not source.is_number:
        pointer = untyped_pointer(value)
        return reinterpret(UINT64, target, pointer.address) if target.is_number else pointer
    if not target.is_number:
        return foreign(reinterpret(source, UINT64, value))
    raw, size = b"".join(to_bytes(lane, source.element) for lane in as_lanes(value)), target.element.bytes
    return from_lanes([from_bytes(raw[start : start + size], target.element) for start in range(0, len(raw), size)])


def zero(dtype: DType) -> Any:
    """What a local holds before its first value, and a lane that is turned off."""
    if dtype.is_number:
        return from_lanes([0.0 if dtype.kind == "float" else 0] * dtype.lanes)
    if dtype.kind == "string":
        return ""
    return None if dtype.is_tagged else NULL
