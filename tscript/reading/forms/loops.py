"""Forms that a `for` statement counts over."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.nodes import UNROLL_BY, Expr, For, IntImm, LoopKind, Var, build
from tscript.nodes.folding import is_constant
from tscript.reading.context import Context
from tscript.reading.specials import form
from tscript.reading.values import as_annotations, as_dict, as_index, as_int, as_text


@dataclass
class Loops:
    """Nested loops that still lack a body. A grid gives its target a list, and a lone loop its variable."""

    nest: list[For]
    is_grid: bool = False
    description = "a loop, which needs `for`"

    @property
    def as_range(self) -> range | None:
        loop = self.nest[0]
        bounds = [bound for bound in (loop.start, loop.stop, loop.step) if bound is not None]
        values = [bound.value for bound in bounds if isinstance(bound, IntImm)]
        return range(*values) if len(values) == len(bounds) and not self.is_grid else None


def _in_one_type(given: list[Any]) -> list[Expr]:
    """The bounds of a loop. A bare number takes the type of the others, if it fits."""
    bounds = [as_index(bound, "the bound of a loop") for bound in given]
    typed = [expr for expr, bound in zip(bounds, given, strict=True) if type(bound) is not int or expr.dtype.bits > 32]
    dtype = reduce(build.common_type, [expr.dtype for expr in typed or bounds])
    least, greatest = dtype.limits
    if any(isinstance(expr, IntImm) and not least <= expr.value <= greatest for expr in bounds):
        dtype = reduce(build.common_type, [expr.dtype for expr in bounds])
    return [build.const(expr.value, dtype) if isinstance(expr, IntImm) else build.cast(expr, dtype) for expr in bounds]


def _loop(context: Context, kind: LoopKind, start: Any, stop: Any, step: Any = None, annotations: Any = None) -> For:
    if stop is None:
        start, stop = 0, start
    if context.is_generic:
        start, stop = (build.cast(as_index(bound, "the bound of a loop"), INT64) for bound in (start, stop))
    if step is None:
        start, stop = _in_one_type([start, stop])
    else:
        start, stop, step = _in_one_type([start, stop, step])
    if is_constant(step, 0):
        raise ScriptError("the step of a loop cannot be zero")
    var = Var("", start.dtype, span=context.span)
    return For(start, stop, step, var, (), kind, None, as_annotations(annotations), span=context.span)


def python_range(context: Context, start: Any, stop: Any = None, step: Any = None, annotations: Any = None) -> Loops:
    return Loops([_loop(context, LoopKind.SERIAL, start, stop, step, annotations)])


def _register(kind: LoopKind, doc: str) -> None:
    def loop(
        context: Context, start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None, unroll: Any = None
    ) -> Loops:
        if unroll is not None:
            request = {UNROLL_BY: unroll} if as_int(unroll, "`unroll`") else {"disable_unroll": True}
            annotations = as_dict(annotations, "`annotations`") | request
        return Loops([_loop(context, kind, start, stop, step, annotations)])

    loop.__doc__ = doc
    form(kind.value)(loop)


_register(LoopKind.SERIAL, "A loop that runs in order.")
_register(LoopKind.PARALLEL, "A loop whose iterations are independent, and run on several threads.")
_register(LoopKind.VECTORIZED, "A loop whose iterations are independent, and run in the lanes of vectors.")
_register(LoopKind.UNROLL, "A loop whose body is written out once for each iteration.")


@form("thread_binding")
def thread_binding(
    context: Context, start: Any, stop: Any = None, thread: Any = None, *, annotations: Any = None
) -> Loops:
    """A loop over the threads of a GPU. On a CPU it runs in order."""
    if thread is None:
        stop, thread = None, stop
    loop = _loop(context, LoopKind.THREAD_BINDING, start, stop, None, annotations)
    return Loops([loop.replace(thread=as_text(thread, "the thread of T.thread_binding"))])


@form("grid")
def grid(context: Context, *extents: Any) -> Loops:
    """Nested loops, the first outermost. Each extent is a count, or a start and a count."""
    nest = []
    for extent in extents:
        is_pair = isinstance(extent, tuple | list) and len(extent) == 2
        start, stop = (extent[0], build.infix("+", *extent)) if is_pair else (extent, None)
        nest.append(_loop(context, LoopKind.SERIAL, start, stop))
    if not nest:
        raise ScriptError("T.grid needs at least one extent")
    return Loops(nest, is_grid=True)
