"""Turns a GPU's threads into loops that run in order."""

from __future__ import annotations

from tscript.analysis.threads import as_launch, first_cooperation
from tscript.core.diagnostics import ScriptError
from tscript.lowering.context import Context
from tscript.nodes import Body, Call, For, LoopKind, Node, PrimFunc, build
from tscript.nodes.traversal import rewrite_bodies, rewrite_statements
from tscript.transforms.substitute import substitute


def lower_threads(func: PrimFunc, context: Context) -> PrimFunc:
    if (place := first_cooperation(func)) is not None:
        what = "threads that share memory need barriers"
        if isinstance(place, Call):
            what = f"{place.op!r} needs threads that run together"
        hint = "the interpreter runs GPU kernels: use `tscript.interpret` or `tscript run --interpret`"
        raise ScriptError(f"{what}, which a CPU loop does not have", place.span, hint)
    return rewrite_statements(rewrite_bodies(func, _launches_to_loops), _unbound)


def _launches_to_loops(body: Body) -> Body:
    for position in reversed(range(len(body))):
        if launch := as_launch(body[position]):
            var = launch.var.replace()
            start, stop = build.const(0, var.dtype), build.cast(launch.extent, var.dtype)
            rest = substitute(body[position + 1 :], {launch.var: var})
            body = (*body[:position], For(start, stop, None, var, rest, span=launch.span))
    return body


def _unbound(stmt: Node) -> Node | None:
    is_bound = isinstance(stmt, For) and stmt.kind is LoopKind.THREAD_BINDING
    return stmt.replace(kind=LoopKind.SERIAL, thread=None) if is_bound else None
