"""Writes out the calls of short functions from numbers to a number, so that the loops around them can be optimised."""

from __future__ import annotations

from tscript import ops
from tscript.lowering.context import Context, optimization
from tscript.nodes import Body, Expr, FuncCall, If, Let, LetExpr, Node, PrimFunc, Return, Var, build
from tscript.nodes.traversal import Tree, rewrite, walk
from tscript.transforms.substitute import refresh

_MAX_NODES = 300
_MAX_DEPTH = 4  # of calls within calls; a function that calls itself never gets to the end


@optimization
def inline_calls(func: PrimFunc, context: Context) -> PrimFunc:
    return func.replace(body=_Inliner(context).inlined(func.body, _MAX_DEPTH))


class _Inliner:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.values: dict[tuple[str, int], Expr | None] = {}

    def inlined(self, tree: Tree, depth: int) -> Tree:
        def rule(call: Node) -> Expr | None:
            if not isinstance(call, FuncCall) or (value := self._value(call.callee, depth)) is None:
                return None
            self.context.explain(call, f"inlined the call of `{call.callee}`")
            variables = [param.var for param in self.context.functions[call.callee].params]
            own = {var: var.replace() for var in variables}
            return _bound(list(own.values()), call, refresh(value, own))

        return rewrite(tree, rule)

    def _value(self, name: str, depth: int) -> Expr | None:
        """What the function returns, as one expression of its parameters that calls no other."""
        if (name, depth) not in self.values:
            callee = self.context.functions[name]
            value = _returned(callee.body) if depth and _is_on_numbers(callee) and _is_short(callee.body) else None
            value = None if value is None else self.inlined(value, depth - 1)
            is_whole = value is not None and _is_short(value) and not any(isinstance(n, FuncCall) for n in walk(value))
            self.values[name, depth] = value if is_whole else None
        return self.values[name, depth]


def _is_on_numbers(func: PrimFunc) -> bool:
    dtypes = [func.result, *(param.var.dtype for param in func.params)]
    is_fixed = not any(param.var.mutable or param.var.is_size for param in func.params)
    return is_fixed and all(dtype.is_number and not dtype.is_vector for dtype in dtypes)


def _is_short(tree: Node | Body) -> bool:
    return all(count < _MAX_NODES for count, _ in enumerate(walk(tree)))


def _returned(body: Body) -> Expr | None:
    """The value of a body of bindings, branches that return, and a return."""
    first, rest = (body[0], body[1:]) if body else (None, ())
    if isinstance(first, Return):
        return first.value
    if isinstance(first, Let) and first.var.dtype.is_number and (value := _returned(rest)) is not None:
        return LetExpr(first.value, first.var, value)
    if isinstance(first, If):
        then, orelse = _returned(first.then), _returned((*first.orelse, *rest))
        if then is not None and orelse is not None:
            return build.call(ops.IF_THEN_ELSE, first.condition, then, orelse)
    return None


def _bound(variables: list[Var], call: FuncCall, value: Expr) -> Expr:
    """The value under bindings of the arguments, so that each is evaluated once and in order, even if unused."""
    for var, arg in reversed(list(zip(variables, call.args, strict=True))):
        assert isinstance(arg, Expr)
        value = LetExpr(arg, var, value)
    return value
