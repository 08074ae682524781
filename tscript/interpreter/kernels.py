"""The start of a GPU kernel: its axes and on-chip memory, and the host's calls that launch it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tscript import nodes, ops
from tscript.analysis.threads import as_launch, axis_of, calls_in, is_shared
from tscript.core.trampoline import Task
from tscript.interpreter.code import Block, Code, Launch
from tscript.interpreter.collectives import collective
from tscript.interpreter.expressions import expression, operands
from tscript.nodes.traversal import statements, walk

_WARP_SIZE = 32


def is_on_chip(pointer: nodes.Expr) -> bool:
    return pointer.dtype.scope == "local" or is_shared(pointer.dtype.scope)


def launch_of(code: Code, kernel: nodes.Body) -> Task[Launch]:
    """All axes start with the kernel, wherever it binds them, and each is as long as its longest binding."""
    bindings = [stmt for stmt in statements(kernel) if axis_of(stmt)]
    extents: dict[str, int] = {}
    for stmt in bindings:
        extent: int = yield _extent_of(code, stmt)
        extents[axis_of(stmt)] = code.apply(max, extent, extents.get(axis_of(stmt), extent))
    # TVM adds the barriers of a schedule later. One that has any is taken to have them all.
    is_schedule = all(isinstance(stmt, nodes.For) for stmt in bindings)
    return Launch(
        Block(),
        extents,
        indices={axis: code.register() for axis in extents},
        warp_size=_warp_size(code.func),
        implies_barriers=is_schedule and not any(True for _ in calls_in(kernel, ops.STORAGE_SYNC)),
        has_shuffles=any(True for _ in calls_in(kernel, *ops.SHUFFLES)),
        span=code.span,
    )


def _extent_of(code: Code, binding: nodes.Stmt) -> Task[int]:
    if isinstance(binding, nodes.For):
        step = nodes.IntImm(1) if binding.step is None else binding.step
        bounds = yield operands(code, (binding.start, binding.stop, step))
        return code.apply(lambda start, stop, step: len(range(start, stop, step)) if step else 0, *bounds)
    launch = as_launch(binding)
    assert launch is not None
    extent: int = yield expression(code, launch.extent)
    return extent


def _warp_size(func: nodes.PrimFunc) -> int:
    target = func.attrs.get("target")
    spec = target.spec if isinstance(target, nodes.Target) else None
    size = spec.get("thread_warp_size") if isinstance(spec, nodes.Map) else None
    return size if isinstance(size, int) and size > 0 else _WARP_SIZE


@contextmanager
def inside(code: Code, launch: Launch) -> Iterator[None]:
    """Writes the kernel's own blocks. It sees the host's names, but for on-chip memory and the views of that."""
    host, after = code.names, Block()
    code.block.launch = launch
    code.jump(after, launch.entry)
    code.names = {name: at for name, at in host.items() if not any(map(_is_pointer_on_chip, walk(name)))}
    code.launch, code.collective = launch, partial(collective, code, launch)
    yield
    code.jump(None, after)
    code.names, code.launch, code.collective = host, None, None


def _is_pointer_on_chip(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Var) and is_on_chip(node)
