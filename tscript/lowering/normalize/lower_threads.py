"""Turns a GPU's threads into loops that run in order."""

from __future__ import annotations

from tscript.core.diagnostics import ScriptError
from tscript.lowering.context import Context
from tscript.nodes import Attr, Body, For, IterVar, LaunchThread, LoopKind, Node, PrimFunc, Stmt, Store, build
from tscript.nodes.traversal import rewrite_bodies, rewrite_statements, statements
from tscript.transforms.substitute import substitute


def lower_threads(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_statements(rewrite_bodies(func, _launches_to_loops), _unbound)


def _launches_to_loops(body: Body) -> Body:
    for position in reversed(range(len(body))):
        stmt = body[position]
        match stmt:
            case Attr(subject=IterVar() as thread, key="thread_extent" | "virtual_thread"):
                stmt = LaunchThread(stmt.value, thread.var, thread.thread, span=stmt.span)
        if isinstance(stmt, LaunchThread):
            rest, var = body[position + 1 :], stmt.var.replace()
            _refuse_cooperation(stmt, rest)
            start, stop = build.const(0, var.dtype), build.cast(stmt.extent, var.dtype)
            body = (*body[:position], For(start, stop, None, var, substitute(rest, {stmt.var: var}), span=stmt.span))
    return body


def _refuse_cooperation(launch: LaunchThread, rest: Body) -> None:
    """Threads that fill shared memory together wait for each other, whether or not the barrier is written yet."""
    stores: list[Stmt] = [
        s for s in statements(rest) if isinstance(s, Store) and s.buffer.scope.startswith(("shared", "warp"))
    ]
    if stores and launch.thread.startswith("threadIdx"):
        raise ScriptError("threads that share memory need barriers, which a CPU loop does not have", stores[0].span)


def _unbound(stmt: Node) -> Node | None:
    is_bound = isinstance(stmt, For) and stmt.kind is LoopKind.THREAD_BINDING
    return stmt.replace(kind=LoopKind.SERIAL, thread=None) if is_bound else None
