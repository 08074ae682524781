"""Math functions of integers, such as `T.sqrt(n)`, which are computed in floats."""

from __future__ import annotations

from typing import Any

from tscript import ops
from tscript.core.dtypes import FLOAT32, FLOAT64
from tscript.nodes import Call, Expr, Node, PrimFunc, build
from tscript.nodes.traversal import rewrite
from tscript.ops.records import Op
from tscript.reading.context import Context


def apply_math(context: Context, op: Op, value: Any) -> Expr:
    """An integer operand becomes a float32, as it does beside a bare float."""
    operand = build.literal(value)
    if not operand.dtype.is_integer or context.cuts_math:
        return build.apply(op, operand, span=context.span)
    call = build.apply(op, build.cast(operand, FLOAT32.like(operand.dtype)), span=context.span)
    context.integer_math[call] = operand
    return call


def with_precise_math(context: Context, function: PrimFunc) -> PrimFunc:
    """A result that goes straight into a float64 or an integer is computed in float64, which float32 would spoil."""

    def rule(node: Node) -> Node | None:
        if not (isinstance(node, Call) and node.op is ops.CAST and isinstance(call := node.args[0], Call)):
            return None
        if call not in context.integer_math or not (node.dtype.is_integer or node.dtype.element is FLOAT64):
            return None
        operand = build.cast(context.integer_math[call], FLOAT64.like(call.dtype))
        return build.cast(build.apply(call.op, operand, span=call.span), node.dtype)

    return rewrite(function, rule) if context.integer_math else function
