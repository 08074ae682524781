"""Bodies, and the statements that have one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import BOOL, INT32
from tscript.nodes import build
from tscript.testing.generation import buffers, simple, values
from tscript.testing.generation.context import Context, Memory
from tscript.testing.generation.expressions import expression

_LENGTHS = (2, 2, 3, 4)  # the most statements in a body, by how many levels may still nest in it
DEPTH = len(_LENGTHS) - 1


def body(context: Context, depth: int = DEPTH) -> n.Body:
    """Statements whose declarations stay in scope. Inner bodies are shorter than outer ones."""
    return tuple(chain(*context.choices.several(lambda: statement(context, depth), _LENGTHS[depth])))


def statement(context: Context, depth: int = DEPTH) -> n.Body:
    """One statement, or a few that belong together."""
    if depth and context.choices.below(5) >= 3:
        return context.choices.pick(_COMPOUND)(context, depth - 1)
    if context.place.callees and context.choices.one_in(4):
        return simple.call_sibling(context)
    return context.choices.pick(simple.BUILDABLE if context.buildable else simple.EVERY)(context)


def _inner(context: Context, depth: int) -> n.Body:
    with context.scope():
        return body(context, depth)


def _if(context: Context, depth: int) -> n.Body:
    condition, then = expression(context, BOOL), _inner(context, depth)
    then += context.choices.maybe(lambda: simple.jump(context), 3) or ()
    if depth and context.choices.one_in(4):
        return (n.If(condition, then, _if(context, depth - 1)),)
    return (n.If(condition, then, context.choices.maybe(lambda: _inner(context, depth), 2) or ()),)


def _scope(context: Context, depth: int) -> n.Body:
    return (n.Scope(_inner(context, depth)),)


def _while(context: Context, depth: int) -> n.Body:
    """A loop that ends, since nothing else assigns its counter."""
    counter = n.Var(values.name(context), INT32, mutable=True)
    condition = build.call(ops.GT, counter, n.IntImm(0))
    if context.choices.one_in(2):
        condition = build.call(ops.AND, condition, expression(context, BOOL))
    with context.scope(may_break=True, variables=(*context.place.variables, counter)):
        inner = (n.Assign(counter - 1, counter), *body(context, depth))
    return n.Local(n.IntImm(3), counter), n.While(condition, inner)


def _loop(context: Context, depth: int) -> n.Body:
    choices = context.choices
    kind = choices.pick((n.LoopKind.SERIAL, n.LoopKind.SERIAL, *n.LoopKind))
    is_promise = kind not in (n.LoopKind.SERIAL, n.LoopKind.UNROLL)
    with context.scope(may_break=not is_promise, may_return=context.place.may_return and not is_promise):
        loop = _independent_header(context) if is_promise and context.buildable else _header(context)
        if kind is n.LoopKind.THREAD_BINDING:
            loop = loop.replace(thread=choices.pick(simple.THREADS), step=None)
        context.define(loop.var)
        context.change(loops=(*context.place.loops, loop))
        nested = choices.maybe(lambda: choices.pick((_loop, _block))(context, depth - 1), 2) if depth else None
        inner = nested or body(context, depth)
        return (loop.replace(kind=kind, body=inner, annotations=values.few_attributes(context)),)


def _header(context: Context) -> n.For:
    dtype = buffers.index_type(context)
    start, stop, step = build.const(0, dtype), buffers.known_size(context, dtype), None
    if context.rarely():
        start, stop = expression(context, dtype, 1), expression(context, dtype, 1)
    elif context.choices.one_in(4):
        start = build.const(context.choices.pick((1, 2, -3)), dtype)
    if context.choices.one_in(6):
        stride = context.choices.pick((2, 1, 3, -1, -2))
        step = build.const(stride, dtype)
        if stride < 0:
            start, stop = stop, start
    return n.For(start, stop, step, n.Var(values.name(context), dtype), ())


def _independent_header(context: Context) -> n.For:
    """A loop over one dimension of one buffer. Each iteration writes only its own part, and what it declares."""
    memories = context.place.memories
    free = [(m, axis) for m in memories for axis in range(len(m.buffer.shape)) if m.writable and axis not in m.pinned]
    read_only = tuple(replace(memory, writable=False) for memory in memories)
    context.change(assignable=(), memories=read_only)
    if not free:
        return _header(context)
    output, axis = context.choices.pick(free)
    size = output.buffer.shape[axis]
    var = n.Var(values.name(context), size.dtype)
    others = tuple(memory for memory in read_only if memory.buffer is not output.buffer)
    context.change(memories=(replace(output, pinned={**output.pinned, axis: var}), *others))
    return n.For(build.const(0, size.dtype), size, None, var, ())


def _block(context: Context, depth: int) -> n.Body:
    choices = context.choices
    predicate = choices.maybe(lambda: expression(context, BOOL))
    with context.scope(may_break=False):
        axes = _axes(context) if choices.below(4) else ()
        own = tuple(chain(*choices.several(lambda: _own_buffer(context), 1)))
        reads, writes = buffers.regions(context), buffers.regions(context)
        init = choices.maybe(lambda: (n.Init(_inner(context, 0)),), 3) or ()
        inner = (*own, *init, *body(context, depth))
    return (n.Block(values.text(context), predicate, axes, inner, reads, writes, values.few_attributes(context)),)


def _axes(context: Context) -> tuple[n.Axis, ...]:
    """An axis for each loop around, which takes the place of the loop's variable."""
    place, axes = context.place, []
    for loop in place.loops:
        kind = context.choices.pick((n.AxisKind.SPATIAL, n.AxisKind.SPATIAL, n.AxisKind.REDUCE, *n.AxisKind))
        start, stop, value = loop.start, loop.stop, loop.var
        if context.rarely() or not all(isinstance(bound, n.IntImm) for bound in (start, stop)):
            start, stop = build.const(0, value.dtype), buffers.known_size(context, value.dtype)
        bound = expression(context, value.dtype, 1) if context.rarely() else value
        axes.append(n.Axis(start, stop, bound, n.Var(values.name(context), value.dtype), kind))
    renamed = {loop.var: axis.var for loop, axis in zip(place.loops, axes, strict=True)}
    context.change(
        variables=tuple(renamed.get(var, var) for var in place.variables),
        loops=tuple(loop.replace(var=renamed[loop.var]) for loop in place.loops),
        memories=tuple(_repinned(memory, renamed) for memory in place.memories),
    )
    return tuple(axes)


def _repinned(memory: Memory, renamed: dict[n.Var, n.Var]) -> Memory:
    return replace(memory, pinned={axis: renamed[var] for axis, var in memory.pinned.items()})


def _own_buffer(context: Context) -> n.Body:
    sources = [memory for memory in context.place.memories if memory.writable and not memory.pinned]
    if not sources or context.choices.below(2) == 0:
        return simple.allocate_buffer(context)
    source = context.choices.pick(sources)
    match = buffers.view(context, source)
    if context.buildable:  # with one name for each piece of memory, pinning a buffer is enough to prevent a race
        context.change(memories=tuple(memory for memory in context.place.memories if memory is not source))
    context.declare(match.buffer)
    return (match,)


_COMPOUND: tuple[Callable[[Context, int], n.Body], ...] = (_loop, _loop, _loop, _if, _if, _block, _while, _scope)
