"""The folding that reading does, one node at a time. No rule here changes a value."""

from __future__ import annotations

import math

from tscript import ops
from tscript.core.dtypes import FLOAT32, FLOAT64, SCALARS, DType
from tscript.nodes.base import Node
from tscript.nodes.expressions import Call, Expr, FloatImm, FuncCall, IntImm, Var
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect, Op
from tscript.ops.scalars import Number, convert, fit, round_to

_RIGHT_IDENTITY = {
    ops.ADD: 0,
    ops.SUB: 0,
    ops.MUL: 1,
    ops.DIV: 1,
    ops.FLOORDIV: 1,
    ops.SHIFT_LEFT: 0,
    ops.SHIFT_RIGHT: 0,
}
_CONSTANTS = (IntImm, FloatImm)
_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MIN, ops.MAX)


def value_of(expr: object) -> Number | None:
    """The number that a constant means."""
    if type(expr) is IntImm:
        return expr.value
    return round_to(expr.value, expr.dtype) if type(expr) is FloatImm else None


def is_constant(expr: object, value: int) -> bool:
    return type(expr) is IntImm and expr.value == value


def immediate(value: Number, dtype: DType) -> Expr:
    return FloatImm(float(value), dtype) if dtype.kind == "float" else IntImm(int(value), dtype)


def own_effect(node: Node) -> Effect:
    """What a call may do, leaving its operands aside."""
    if type(node) is not Call:
        return Effect.WRITES if type(node) is FuncCall else Effect.PURE
    if node.op.divides and node.dtype.is_integer:
        divisor = node.args[1]
        while type(divisor) is Call and divisor.op is ops.BROADCAST:
            divisor = divisor.args[0]
        return Effect.PURE if value_of(divisor) else Effect.FAILS
    return node.op.effect


def can_drop(expr: Node) -> bool:
    """Whether a program does the same without evaluating `expr`."""
    return all(own_effect(node) < Effect.FAILS for node in walk(expr))


def compute(op: Op, source: DType, result: DType, values: list[Number]) -> Number:
    """One lane of an operator whose operands have the element type `source`."""
    assert op.evaluate is not None
    if op.c and list(op.c.scalar) == ["float"] and source.kind != "float":
        return convert(op.evaluate(FLOAT64, *map(float, values)), result)
    exact = op.evaluate(source, *values)
    return fit(round_to(exact, FLOAT32) if result.kind == "float" and result.bits < 32 else exact, result)


def on_constants(op: Op, args: tuple[Expr, ...], result: DType) -> Expr | None:
    values = [value for arg in args if (value := value_of(arg)) is not None]
    if len(values) < len(args) or args[0].dtype not in SCALARS or (op.divides and result.is_integer and not values[1]):
        return None
    return immediate(compute(op, args[0].dtype, result, values), result)


def fold(op: Op, args: tuple[Expr, ...], result: DType) -> Expr | None:
    """What `op` on well-typed operands reads as, if that is not the plain call."""
    if op is ops.IF_THEN_ELSE:
        condition, then, orelse = args
        if type(condition) is not IntImm:
            return None
        chosen = then if condition.value else orelse
        return chosen if chosen.dtype is result else None
    if not op.folds:
        return None
    a, b = args[0], args[-1]
    if type(b) not in _CONSTANTS and type(a) not in _CONSTANTS:
        return a if a is b and type(a) is Var and op in (ops.MIN, ops.MAX) else None
    # TVM leaves arithmetic on small floats as it is.
    if not (op in _ARITHMETIC and result.kind == "float" and result.bits < 32):
        folded = on_constants(op, args, result)
        if folded is not None:
            return folded
    return _identity(op, a, b) if len(args) == 2 else None


def _identity(op: Op, a: Expr, b: Expr) -> Expr | None:
    left, right = value_of(a), value_of(b)
    if a.dtype.kind == "float":
        if op is ops.MUL and left == 1:
            return b
        # x + 0 turns -0 into 0, and so does x - (-0).
        if op is ops.ADD or right is None or math.copysign(1, right) < 0:
            return None
        return a if right == _RIGHT_IDENTITY.get(op) else None
    if right is not None and right == _RIGHT_IDENTITY.get(op):
        return a
    if (op is ops.ADD and left == 0) or (op is ops.MUL and left == 1):
        return b
    vanishes = (op is ops.MUL and 0 in (left, right)) or (op in (ops.MOD, ops.FLOORMOD) and right == 1)
    return IntImm(0, a.dtype) if vanishes and can_drop(a) and can_drop(b) else None
