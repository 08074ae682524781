"""Small changes that make a program simpler. They may leave it ill-formed, which the reducer checks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from tscript import nodes as n
from tscript.analysis.signatures import sizes_of
from tscript.nodes import Program, build
from tscript.nodes.traversal import bodies, children, rewrite, walk, with_children
from tscript.transforms.substitute import substitute

Mutation = Callable[[], Program]
_Replacement = Callable[[], n.Node]  # making one may raise a ScriptError, so that is put off
_SIZES = (1, 2, 4, 9, 32)  # to try for a symbolic one


def size_of(program: Program) -> tuple[int, int]:
    """What every step of a reduction lowers, so that it ends: nodes, and then the magnitudes of constants."""
    nodes = list(walk(program))
    return sum(map(_weight, nodes)), sum(abs(node.value) for node in nodes if isinstance(node, n.IntImm))


def _weight(node: n.Node) -> int:
    if isinstance(node, n.For) and node.kind is not n.LoopKind.SERIAL:
        return 4
    if isinstance(node, n.Stmt):
        return 3
    return 1 if isinstance(node, n.IntImm | n.FloatImm) else 2


def _replaced(program: Program, old: n.Node, make: _Replacement) -> Program:
    new = make()
    return rewrite(program, lambda node: new if node is old else None)


def mutations(program: Program) -> Iterator[Mutation]:
    """Those that remove the most come first."""
    nodes = list(dict.fromkeys(walk(program, lambda node: not isinstance(node, n.Buffer))))
    for changes in (_without_parts, _with_simpler_statements, _simpler):
        for node in nodes:
            yield from (partial(_replaced, program, node, make) for make in changes(node))


def _without_parts(node: n.Node) -> Iterator[_Replacement]:
    """Halves of each list of functions or of statements, then quarters, and so on."""
    parts = {"functions": node.functions} if isinstance(node, n.IRModule) else bodies(node)
    for name, items in parts.items():
        length = len(items)
        while length:
            for start in reversed(range(0, len(items), length)):
                yield partial(_spliced, node, name, start, start + length, tuple)
            length //= 2


def _spliced(node: n.Node, name: str, start: int, stop: int, make: Callable[[], tuple[n.Node, ...]]) -> n.Node:
    items = getattr(node, name)
    return node.replace(**{name: (*items[:start], *make(), *items[stop:])})


def _with_simpler_statements(node: n.Node) -> Iterator[_Replacement]:
    for name, body in bodies(node).items():
        for position, stmt in enumerate(body):
            for make in _unwrapped(stmt):
                yield partial(_spliced, node, name, position, position + 1, make)
            if isinstance(stmt, n.Let | n.Local) and stmt.value is not None:
                rest = partial(substitute, body[position + 1 :], {stmt.var: stmt.value})
                yield partial(_spliced, node, name, position, len(body), rest)


def _unwrapped(stmt: n.Stmt) -> Iterator[Callable[[], n.Body]]:
    """What a statement holds, in its place."""
    if isinstance(stmt, n.For):
        yield lambda: substitute(stmt.body, {stmt.var: stmt.start})
        yield lambda: substitute(stmt.body, {stmt.var: stmt.stop - build.const(1, stmt.var.dtype)})
    elif isinstance(stmt, n.Block):
        values = {axis.var: build.cast(axis.value, axis.var.dtype) for axis in stmt.axes}
        flat = tuple(each for inner in stmt.body for each in (inner.body if isinstance(inner, n.Init) else (inner,)))
        yield lambda: substitute(flat, values)
    else:
        yield from (partial(tuple, body) for body in bodies(stmt).values())


def _simpler(node: n.Node) -> Iterator[_Replacement]:
    match node:
        case n.IRModule() if len(node.prim_funcs) == len(node.functions) == 1:
            yield lambda: node.functions[0]
        case n.PrimFunc():
            yield from (partial(_spliced, node, "params", at, at + 1, tuple) for at in range(len(node.params)))
            symbols = [size.var for size in sizes_of(node) if not size.is_stride]
            yield from (partial(substitute, node, {var: size}) for var in symbols for size in _SIZES)
            yield from (partial(node.replace, attrs=node.attrs.without(key)) for key in node.attrs.keys)
        case n.For():
            yield partial(node.replace, kind=n.LoopKind.SERIAL, thread=None)
            yield partial(node.replace, step=None, annotations=n.NO_ATTRIBUTES)
        case n.Block():
            yield partial(node.replace, predicate=None)
            yield from (partial(_without_axis, node, axis) for axis in node.axes)
            yield partial(node.replace, reads=None, writes=None, attrs=n.NO_ATTRIBUTES)
        case n.Assert():
            yield partial(node.replace, message=())
        case n.Expr() if not isinstance(node, n.Var):
            yield from (partial(build.literal, each) for each in _smaller_values(node))
    # A variable is one node wherever it stands, so a single use of it is changed from above.
    if isinstance(node, n.Call | n.Load | n.Store):
        for var in children(node):
            if isinstance(var, n.Var) and var.dtype.is_number:
                yield from (partial(_with_operand, node, var, value) for value in (0, 1))


def _without_axis(block: n.Block, axis: n.Axis) -> n.Block:
    others = tuple(each for each in block.axes if each is not axis)
    return substitute(block.replace(axes=others), {axis.var: build.cast(axis.start, axis.var.dtype)})


def _with_operand(node: n.Node, var: n.Var, value: int) -> n.Node:
    changed: n.Node = with_children(node, lambda child: build.const(value, var.dtype) if child is var else child)
    return changed


def _smaller_values(expr: n.Expr) -> Iterator[n.Expr]:
    if isinstance(expr, n.IntImm):
        yield from (expr.replace(value=value) for value in dict.fromkeys((0, 1, expr.value // 2)))
    elif expr.dtype.is_number and not isinstance(expr, n.FloatImm):
        yield from (build.const(value, expr.dtype) for value in (1, 0))
    if not isinstance(expr, n.Load):
        near = (each for child in children(expr) for each in (child, *children(child)))
        yield from (each for each in near if isinstance(each, n.Expr) and each.dtype is expr.dtype)
