"""Rewrites a power with a small constant exponent as products, a quotient or a square root.

They are within the 4 ulp of vector math, but may differ from `pow`, so an exact build keeps the call.
"""

from __future__ import annotations

from math import inf

from tscript import ops
from tscript.core.dtypes import FLOAT32, FLOAT64
from tscript.lowering.context import Context, optimization
from tscript.nodes import Call, Expr, LetExpr, Node, PrimFunc, Var, build
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import rewrite

# These round at most four times, and none leaves the type's range before its result does.
_IN_OWN_TYPE = (-2, -1.5, -1, -0.5, 0.5, 1.5, 2, 2.5, 3, 3.5, 4, 5)
_IN_FLOAT64 = (*range(-16, -2), *range(6, 17))  # for a float32


@optimization
def multiply_squares(func: PrimFunc, context: Context) -> PrimFunc:
    return func if context.options.exact else rewrite(func, _power)


def _power(node: Node) -> Expr | None:
    if not isinstance(node, Call) or node.op is not ops.POW or (exponent := value_of(node.args[1])) is None:
        return None
    if exponent in _IN_OWN_TYPE:
        base = Var("base", node.dtype)
        return LetExpr(node.args[0], base, _small_power(base, exponent), span=node.span)
    if exponent in _IN_FLOAT64 and node.dtype is FLOAT32:
        product = _product(base := Var("base", FLOAT64), int(abs(exponent)))
        result = product if exponent > 0 else build.call(ops.DIV, build.const(1, FLOAT64), product)
        return LetExpr(build.cast(node.args[0], FLOAT64), base, build.cast(result, FLOAT32), span=node.span)
    return None


def _small_power(base: Expr, exponent: float) -> Expr:
    whole, half = divmod(int(2 * abs(exponent)), 2)
    factors = [_root(base)] * half
    base = build.call(ops.FABS, base) if half else base
    if exponent > 0:
        factors += [_product(base, whole)] if whole else []
        return build.call(ops.MUL, *factors) if factors[1:] else factors[0]
    result = build.const(1, base.dtype)
    for divisor in *factors, *[base] * whole:
        result = build.call(ops.DIV, result, divisor)
    return result


def _product(base: Expr, count: int) -> Expr:
    """The power by repeated squaring. The C compiler computes equal factors once."""
    if count == 1:
        return base
    square = build.call(ops.MUL, root := _product(base, count // 2), root)
    return build.call(ops.MUL, square, base) if count % 2 else square


def _root(base: Expr) -> Expr:
    """Unlike `sqrt`, `pow` gives +0 for -0, and infinity for its negative."""
    is_least = build.call(ops.EQ, base, build.const(-inf, base.dtype))
    root = build.call(ops.FABS, build.call(ops.SQRT, base))
    return build.call(ops.SELECT, is_least, build.const(inf, base.dtype), root)
