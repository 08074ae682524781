"""Moves the body of each parallel loop into a private function, which threads then call once for each iteration."""

from __future__ import annotations

from tscript.analysis.control import jumps
from tscript.core.dtypes import VOID
from tscript.lowering.context import Context
from tscript.nodes import (
    Body,
    Buffer,
    DeclBuffer,
    Evaluate,
    Expr,
    For,
    FuncCall,
    Let,
    LoopKind,
    Node,
    Param,
    PrimFunc,
    Return,
    Stmt,
    While,
)
from tscript.nodes.traversal import rewrite, rewrite_statements, statements, walk
from tscript.transforms.substitute import defined_variables, free_variables, substitute


def outline_parallel(func: PrimFunc, context: Context) -> list[PrimFunc]:
    outlined: list[PrimFunc] = []

    def rule(loop: Node) -> list[Stmt] | None:
        if not isinstance(loop, For) or not _is_parallel(loop):
            return None
        body = _as_function_body(loop.body)
        captured = [var for var in free_variables(body) if var is not loop.var]
        # A call's arguments are plain variables, so a mutable one is copied first.
        copies = {var: var.replace(mutable=False) for var in captured if var.mutable}
        params = {var: var.replace(mutable=False) for var in (loop.var, *captured)}
        name = context.fresh_name(f"{func.name}_parallel")
        signature = tuple(Param(var, None) for var in params.values())
        outlined.append(PrimFunc(name, signature, substitute(body, params), span=loop.span))
        call = FuncCall(name, tuple(copies.get(var, var) for var in params), VOID, span=loop.span)
        return [*(Let(var, copy) for var, copy in copies.items()), loop.replace(body=(Evaluate(call),))]

    def outermost(node: Node) -> bool:
        return not isinstance(node, Expr) and not _is_parallel(node)

    return [rewrite(func, rule, outermost), *outlined]


def _is_parallel(node: Node) -> bool:
    return isinstance(node, For) and node.kind is LoopKind.PARALLEL


def _as_function_body(body: Body) -> Body:
    # The threads are all busy with the outer loop, so one inside it runs in order.
    body = rewrite_statements(body, lambda stmt: stmt.replace(kind=LoopKind.SERIAL) if _is_parallel(stmt) else None)
    continues = set(jumps(body))
    body = rewrite(
        body, lambda s: Return() if s in continues else None, lambda s: not isinstance(s, For | While | Expr)
    )
    declared = {stmt.buffer for stmt in statements(body) if isinstance(stmt, DeclBuffer)}
    inner = set(defined_variables(body))
    outer = [
        n for n in walk(body) if isinstance(n, Buffer) and n not in declared and inner.isdisjoint(free_variables(n))
    ]
    return (*map(DeclBuffer, outer), *body)
