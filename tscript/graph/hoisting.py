"""Moves the nests of a kernel that depend only on its constant buffers, such as the packing of a weight, into functions
that run once.

    def f(x, w, y):                 def f(x, w, y):
        packed = alloc(...)             f_rest(x, w, y, view of f_packed(w))
        packed[...] = w[...]        def f_packed(w):  # once for each w
        y[...] += x * packed            packed = alloc(...); packed[...] = w[...]; return packed
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import HANDLE, VOID
from tscript.graph.kernels import kernel_of
from tscript.graph.steps import is_static
from tscript.nodes import build
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect
from tscript.transforms.substitute import free_variables, refresh


class _Use(NamedTuple):
    """The memory from outside a statement that it uses, by pointer."""

    free: set[n.Expr]  # the memory that it uses, and its other free variables
    written: set[n.Expr]  # the memory that it writes or passes to a call


def hoist_constants(func: n.PrimFunc, fresh_name: Callable[[str], str]) -> list[n.PrimFunc]:
    """A result is kept under its weight's address, so only a private function, whose callers are known, is changed."""
    positions = func.attrs.get(n.CONSTANTS)
    if func.symbol or not isinstance(positions, list):
        return [func]
    constants = [
        p.buffer for at, p in enumerate(func.params) if at in positions and p.buffer and is_static(p.buffer.shape)
    ]
    temporaries = {
        stmt.buffer.data: stmt for stmt in func.body if isinstance(stmt, n.AllocBuffer) and _is_fixed(stmt.buffer)
    }
    uses = {stmt: _use_of(stmt) for stmt in func.body if not isinstance(stmt, n.AllocBuffer)}
    nests = _constant_nests(uses, {buffer.data for buffer in constants}, set(temporaries))
    made = {data for nest in nests for data in uses[nest].written}
    needed = {data for stmt, use in uses.items() if stmt not in nests for data in use.free}
    kept = [stmt.buffer for data, stmt in temporaries.items() if data in made & needed]
    if not kept:
        return [func]
    gone = {*nests, *(temporaries[data] for data in made)}
    rest = func.replace(
        name=fresh_name(f"{func.name}_rest"),
        params=(*func.params, *kernel_of("", kept, ()).params),
        body=tuple(stmt for stmt in func.body if stmt not in gone),
        attrs=func.attrs.without(n.CONSTANTS),
    )
    body, makers = list[n.Stmt](), []
    for buffer in kept:
        sources, own = {buffer.data}, list[n.Stmt]()
        for nest in reversed(nests):
            if uses[nest].written & sources:
                sources |= uses[nest].free
                own.insert(0, nest)
        args = [each for each in constants if each.data in sources]
        allocations = [stmt for data, stmt in temporaries.items() if data in sources]
        maker = kernel_of(
            fresh_name(f"{func.name}_{buffer.name}"),
            args,
            (*allocations, *own, n.Return(build.call(ops.TENSOR, buffer))),
        )
        makers.append(maker.replace(result=HANDLE, span=func.span).with_attr(n.RUNS_ONCE, True))
        tensor = n.Var(f"{buffer.name}_tensor", HANDLE)
        assert isinstance(buffer.data, n.Var)
        body += [
            n.Let(n.FuncCall(maker.name, tuple(args), HANDLE), tensor),
            n.Let(tensor, buffer.data),
            n.DeclBuffer(buffer),
        ]
    call = n.FuncCall(rest.name, tuple(param.buffer or param.var for param in rest.params), func.result)
    body.append(n.Evaluate(call) if func.result is VOID else n.Return(call))
    return [refresh(each) for each in (func.replace(body=tuple(body), attrs=rest.attrs), rest, *makers)]


def _is_fixed(buffer: n.Buffer) -> bool:
    return is_static(buffer.shape) and not buffer.strides and is_constant(buffer.elem_offset, 0)


def _use_of(stmt: n.Stmt) -> _Use:
    free = set[n.Expr](free_variables(stmt))
    nodes = list(walk(stmt, lambda node: not isinstance(node, n.Buffer)))
    is_opaque = any(
        (isinstance(node, n.Var) and not node.dtype.is_number)
        or isinstance(node, n.FuncCall | n.Return)
        or (isinstance(node, n.Call) and (node.op is ops.ADDRESS_OF or own_effect(node) is Effect.WRITES))
        for node in nodes
    )
    return _Use(free, free if is_opaque else free & {each.buffer.data for each in nodes if isinstance(each, n.Store)})


def _constant_nests(uses: dict[n.Stmt, _Use], constants: set[n.Expr], temporaries: set[n.Expr]) -> list[n.Stmt]:
    """Those that fill temporaries from constants alone. A temporary counts only if all of its writers do, before
    anything else reads it."""
    while True:
        nests: list[n.Stmt] = [
            stmt
            for stmt, use in uses.items()
            if isinstance(stmt, n.For | n.Store)
            and use.written
            and use.written <= temporaries
            and use.free <= constants | temporaries
            and not _may_fail(stmt)
        ]
        spoiled, read = set[n.Expr](), set[n.Expr]()
        for stmt, use in uses.items():
            spoiled |= use.written & read if stmt in nests else use.written
            read |= use.free - use.written
        if not spoiled & temporaries:
            return nests
        temporaries = temporaries - spoiled


def _may_fail(stmt: n.Stmt) -> bool:
    """Whether the nest may fail. Such a nest is not hoisted, so that errors keep their order."""
    return any(
        isinstance(node, n.Assert) or (isinstance(node, n.Expr) and own_effect(node) > Effect.READS)
        for node in walk(stmt)
    )
