"""`parallel`, `vectorize`, `bind` and `unroll`: the kind of a loop."""

from __future__ import annotations

from tscript.core.dtypes import BOOL
from tscript.nodes import THREADS_IF, LoopKind
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import Value, expression, require_known_before
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_independent
from tscript.schedule.state import State
from tscript.schedule.steps import primitive

_THREADS = ("blockIdx.", "threadIdx.", "vthread", "cthread")


def _concurrent(sch: State, loop: Loop, kind: LoopKind, thread: str | None = None) -> None:
    site = sch.loop(loop)
    require_independent(site)
    sch.commit(site.replaced(site.stmt.replace(kind=kind, thread=thread)))


@primitive("Parallel", "loop")
def parallel(sch: State, loop: Loop) -> None:
    """Share the iterations of an independent loop between threads.

        for i in range(n):           for i in T.parallel(n):
            B[i] = A[i]                  B[i] = A[i]

    A temporary that each iteration writes before it reads becomes private.
    """
    _concurrent(sch, loop, LoopKind.PARALLEL)


@primitive()
def parallel_if(sch: State, loop: Loop, condition: Value) -> None:
    """`parallel`, with threads only where a condition holds, such as that there is enough work to wake them for.

    for i in range(n):           for i in T.parallel(n, annotations={"tscript.threads_if": n > 4096}):
        B[i] = A[i]                  B[i] = A[i]
    """
    test = expression(condition, site := sch.loop(loop))
    require_known_before(test, site)
    if test.dtype is not BOOL:
        raise refusal(f"`{test.script()}` is not a condition", site.stmt)
    if site.stmt.kind is not LoopKind.PARALLEL:
        parallel(sch, loop)
    site = sch.loop(loop)
    sch.commit(site.replaced(site.stmt.replace(annotations=site.stmt.annotations.updated({THREADS_IF: test}))))


@primitive("Vectorize", "loop")
def vectorize(sch: State, loop: Loop) -> None:
    """Run the iterations of an independent loop in the lanes of vectors. It may hold other loops.

    for i in range(n):           for i in T.vectorized(n):
        B[i] = A[i]                  B[i] = A[i]
    """
    _concurrent(sch, loop, LoopKind.VECTORIZED)


@primitive("Bind", "loop", "thread_axis")
def bind(sch: State, loop: Loop, thread_axis: str) -> None:
    """Bind an independent loop to an axis of a GPU's threads. A build for a CPU runs it in order.

    for i in range(n):           for i in T.thread_binding(n, thread="blockIdx.x"):
        B[i] = A[i]                  B[i] = A[i]
    """
    if not thread_axis.startswith(_THREADS):
        raise refusal(f"`{thread_axis}` is not an axis of threads", hint="name one such as blockIdx.x or threadIdx.y")
    if sch.loop(loop).stmt.step is not None:
        raise refusal(
            "a loop over threads can have no step", sch.loop(loop).stmt, "`split(loop, [None, 1])` removes it"
        )
    _concurrent(sch, loop, LoopKind.THREAD_BINDING, thread_axis)


@primitive("Unroll", "loop")
def unroll(sch: State, loop: Loop) -> None:
    """Have lowering write out the iterations of a loop.

    for i in range(4):           for i in T.unroll(4):
        B[i] = A[i]                  B[i] = A[i]
    """
    site = sch.loop(loop)
    sch.commit(site.replaced(site.stmt.replace(kind=LoopKind.UNROLL, thread=None)))
