"""The threads of GPU kernels: where they are launched, and whether they depend on each other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tscript import ops
from tscript.nodes import (
    Attr,
    Block,
    Body,
    Call,
    Expr,
    For,
    IRModule,
    IterVar,
    LaunchThread,
    Load,
    LoopKind,
    Node,
    PrimFunc,
    Stmt,
    Store,
    StringImm,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import bodies, may_hold_statements, statements, walk


def as_launch(stmt: Stmt) -> LaunchThread | None:
    """A launch in either spelling. The older one is an attribute."""
    if isinstance(stmt, Attr) and isinstance(stmt.subject, IterVar) and stmt.key in ("thread_extent", "virtual_thread"):
        return LaunchThread(stmt.value, stmt.subject.var, stmt.subject.thread, span=stmt.span)
    return stmt if isinstance(stmt, LaunchThread) else None


def axis_of(stmt: Stmt) -> str:
    """The thread axis that a launch or a loop binds, such as "threadIdx.x", or else the empty string."""
    if isinstance(stmt, For):
        return (stmt.thread or "") if stmt.kind is LoopKind.THREAD_BINDING else ""
    launch = as_launch(stmt)
    return launch.thread if launch else ""


def is_shared(scope: str) -> bool:
    """Whether memory of this scope belongs to a thread block or a warp."""
    return scope.startswith(("shared", "warp"))


def kernel_at(body: Body, position: int) -> Body:
    """The statements that run on the threads which `body[position]` binds."""
    return body[position : position + 1] if isinstance(body[position], For) else body[position:]


def calls_in(root: Node | Body, *wanted: ops.Op) -> Iterator[Call]:
    return (node for node in walk(root) if type(node) is Call and node.op in wanted)


def cooperation(kernel: Body) -> Node | None:
    """The first place where a kernel's threads depend on each other. Without one, they may run as plain loops."""
    if (collective := next(calls_in(kernel, *ops.COLLECTIVES), None)) is not None:
        return collective
    bindings = [stmt for stmt in statements(kernel) if axis_of(stmt).startswith("threadIdx")]
    loops = [stmt for stmt in bindings if isinstance(stmt, For)]
    if len(loops) < len(bindings):
        return next((s for s in statements(kernel) if isinstance(s, Store) and is_shared(s.buffer.scope)), None)
    # A schedule that binds an axis twice writes the whole cooperative copy in each thread, which is right in order.
    if any(axis_of(inner) == loop.thread for loop in loops for inner in statements(loop.body)):
        return None
    return next((load for loop in loops for load in _loads_from_other_threads(loop)), None)


def first_cooperation(func: PrimFunc) -> Node | None:
    """The first place where the threads of any of a function's kernels depend on each other."""
    pending = [func.body]
    while pending:
        body = pending.pop()
        for position, stmt in enumerate(body):
            if not axis_of(stmt):
                pending += bodies(stmt).values()
            elif (place := cooperation(kernel_at(body, position))) is not None:
                return place
            elif not isinstance(stmt, For):
                break
    return None


def needs_gpu(module: IRModule) -> bool:
    """Whether it has a kernel whose threads cannot run as loops."""
    return any(first_cooperation(func) is not None for func in module.prim_funcs.values())


def _loads_from_other_threads(loop: For) -> Iterator[Load]:
    """Blocks that still have axes are a schedule's, and keep the meaning of their loops."""
    stored: dict[Expr, list[Store]] = {}
    for node in walk(loop, lambda node: may_hold_statements(node) and not (isinstance(node, Block) and node.axes)):
        if isinstance(node, Store) and is_shared(node.buffer.scope):
            stored.setdefault(node.buffer.data, []).append(node)
    for node in walk(loop) if stored else ():
        if isinstance(node, Load) and any(
            first_difference(node, Load(store.buffer, store.indices)) for store in stored.get(node.buffer.data, ())
        ):
            yield node


def launched_by(call: Call) -> str | None:
    """The name of the function that a host's call may launch on a device."""
    is_named = call.op in ops.LAUNCHES and call.args and isinstance(call.args[0], StringImm)
    return call.args[0].value if is_named else None


def device_kernels(functions: Mapping[str, PrimFunc]) -> dict[str, PrimFunc]:
    """The functions that TVM has split off from their hosts, by the names that launch them."""
    return {
        func.symbol or name: func
        for name, func in functions.items()
        if any(key.endswith((".is_global_func", ".kernel_launch_params")) for key in func.attrs.keys)
    }
