"""Makes a product of `x ** 2`. It is correctly rounded, which `pow` need not be, so an exact build keeps the call."""

from __future__ import annotations

from tscript import ops
from tscript.lowering.context import Context, optimization
from tscript.nodes import Call, Expr, LetExpr, Node, PrimFunc, Var, build
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import rewrite


@optimization
def multiply_squares(func: PrimFunc, context: Context) -> PrimFunc:
    return func if context.options.exact else rewrite(func, _product)


def _product(node: Node) -> Expr | None:
    if not isinstance(node, Call) or node.op is not ops.POW or value_of(node.args[1]) != 2:
        return None
    base = Var("base", node.dtype)
    return LetExpr(node.args[0], base, build.call(ops.MUL, base, base), span=node.span)
