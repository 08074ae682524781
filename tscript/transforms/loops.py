"""Making and reshaping loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tscript import ops
from tscript.analysis.arithmetic import Arithmetic
from tscript.dtypes import INT64
from tscript.nodes import Expr, For, IntImm, Let, LoopKind, Stmt, Var, build
from tscript.nodes.folding import is_constant


def counted(
    name: str, count: Expr | int, body: Callable[[Var], Iterable[Stmt]], kind: LoopKind = LoopKind.SERIAL
) -> For:
    """`for name in range(count)`. A plain number counts in int64."""
    stop = IntImm(count, INT64) if isinstance(count, int) else count
    var = Var(name, stop.dtype)
    return For(IntImm(0, stop.dtype), stop, None, var, tuple(body(var)), kind)


def is_counted(loop: For) -> bool:
    return loop.step is None and is_constant(loop.start, 0)


def constant_count(loop: For) -> int | None:
    return max(loop.stop.value, 0) if is_counted(loop) and isinstance(loop.stop, IntImm) else None


def from_zero(loop: For, facts: Arithmetic) -> list[Stmt] | None:
    """The same loop counting from 0 by 1, after what evaluates its bounds once. None if that could overflow."""
    step = 1 if loop.step is None else loop.step.value if isinstance(loop.step, IntImm) else 0
    dtype = loop.var.dtype
    if not step or any(
        abs(limit) >= 2**62 for limit in (*facts.interval(loop.start), *facts.interval(loop.stop), step)
    ):
        return None
    start, stop = Var("start", dtype), Var("stop", dtype)
    distance = (build.cast(stop, INT64) - build.cast(start, INT64)) * (1 if step > 0 else -1)
    count = build.apply(ops.FLOORDIV, distance + (abs(step) - 1), abs(step))

    def body(counter: Var) -> list[Stmt]:
        return [Let(build.cast(build.cast(start, INT64) + counter * step, dtype), loop.var), *loop.body]

    made = counted(loop.var.name, count, body, loop.kind).replace(span=loop.span, annotations=loop.annotations)
    return [Let(loop.start, start), Let(loop.stop, stop), made]
