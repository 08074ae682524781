"""Moves the body of each parallel loop into a private function, which threads then call once for each iteration."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from tscript import ops
from tscript.analysis.control import jumps
from tscript.analysis.nests import mentions, perfect
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import BOOL, INT64, VOID
from tscript.lowering.context import Context
from tscript.nodes import (
    THREADS_IF,
    Body,
    Buffer,
    Call,
    DeclBuffer,
    Evaluate,
    Expr,
    For,
    FuncCall,
    If,
    Let,
    LoopKind,
    Node,
    Param,
    PrimFunc,
    Return,
    Stmt,
    Var,
    While,
    build,
)
from tscript.nodes.traversal import rewrite, rewrite_statements, statements, walk
from tscript.transforms.loops import counted, is_counted
from tscript.transforms.substitute import defined_variables, free_variables, refresh, substitute


def outline_parallel(func: PrimFunc, context: Context) -> list[PrimFunc]:
    outlined: list[PrimFunc] = []
    facts = cache(lambda: Analyzer.of(func))

    def rule(loop: Node) -> list[Stmt] | None:
        if not isinstance(loop, For) or not _is_parallel(loop):
            return None
        condition = loop.annotations.get(THREADS_IF)
        loop = _collapsed(loop.replace(annotations=loop.annotations.without(THREADS_IF)), facts())
        body = _as_function_body(loop.body)
        captured = [var for var in free_variables(body) if var is not loop.var]
        # A call's arguments are plain variables, so a mutable one is copied first.
        copies = {var: var.replace(mutable=False) for var in captured if var.mutable}
        params = {var: var.replace(mutable=False) for var in (loop.var, *captured)}
        name = context.fresh_name(f"{func.name}_parallel")
        signature = tuple(Param(var, None) for var in params.values())
        body = _with_known_range(substitute(body, params), params[loop.var], loop, facts())
        outlined.append(PrimFunc(name, signature, body, span=loop.span))
        call = FuncCall(name, tuple(copies.get(var, var) for var in params), VOID, span=loop.span)
        shared: Stmt = loop.replace(body=(Evaluate(call),))
        if isinstance(condition, Expr) and condition.dtype is BOOL:
            shared = If(condition, (shared,), (refresh(shared.replace(kind=LoopKind.SERIAL)),), span=loop.span)
        return [*(Let(var, copy) for var, copy in copies.items()), shared]

    def outermost(node: Node) -> bool:
        return not isinstance(node, Expr) and not _is_parallel(node)

    return [rewrite(func, rule, outermost), *outlined]


def _is_parallel(node: Node) -> bool:
    return isinstance(node, For) and node.kind is LoopKind.PARALLEL


def _collapsed(loop: For, facts: Analyzer) -> For:
    """One loop for parallel loops that are each the whole body of the one before, so that threads share them all."""
    nest = list(takewhile(lambda each: _is_parallel(each) and is_counted(each), perfect(loop, facts)))
    counts = [build.apply(ops.MAX, build.cast(each.stop, INT64), 0) for each in nest]
    if len(nest) < 2 or not facts.form(loop.stop).is_stable:
        return loop

    def digits(number: Expr) -> Iterator[Stmt]:
        for each, count in reversed(list(zip(nest, counts, strict=True))):
            divisor = facts.canonical(build.apply(ops.MAX, count, 1))
            yield Let(build.cast(number if each is loop else number % divisor, each.var.dtype), each.var)
            number = number // divisor
        yield from nest[-1].body

    return counted("task", build.product(counts), digits, LoopKind.PARALLEL).replace(span=loop.span)


def _with_known_range(body: Body, counter: Var, loop: For, facts: Analyzer) -> Body:
    """Clamp the counter, now a parameter, to the loop's range, so that divisions of it need not allow for a sign."""
    divisions = (node for node in walk(body) if isinstance(node, Call) and node.op.divides)
    if not is_counted(loop) or not any(mentions(each.args[0], counter) for each in divisions):
        return body
    last = max(facts.interval(loop.stop)[1] - 1, 0)
    clamp = Let(build.apply(ops.MIN, build.apply(ops.MAX, counter, 0), last), counter.replace())
    return (clamp, *substitute(body, {counter: clamp.var}))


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
