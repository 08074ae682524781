"""Statements that have no body. A maker gives nothing where its statement cannot stand."""

from __future__ import annotations

from collections.abc import Callable

from tscript import nodes as n
from tscript import ops
from tscript.analysis.layouts import allocated_extents
from tscript.core.dtypes import BOOL, INT32, STRING, VOID, DType, pointer
from tscript.dialects.records import UNDECLARED_VIEW
from tscript.nodes import build
from tscript.testing.generation import buffers, values
from tscript.testing.generation.context import Context
from tscript.testing.generation.expressions import access, any_call, expression

Maker = Callable[[Context], n.Body]
THREADS = ("threadIdx.x", "blockIdx.y", "vthread")


def _evaluate(context: Context) -> n.Body:
    return (n.Evaluate(expression(context, INT32)),)


def _call(context: Context) -> n.Body:
    return (n.Evaluate(any_call(context)),)


def call_sibling(context: Context) -> n.Body:
    """A call, after a new buffer for each that it takes."""
    callee = context.choices.pick(context.place.callees)
    args: list[n.Expr | n.Buffer] = []
    for param in callee.params:
        if param.buffer is None:
            args.append(expression(context, param.var.dtype, 1))
        else:
            shape = [size if isinstance(size, n.IntImm) else build.const(4, size.dtype) for size in param.buffer.shape]
            args.append(context.declare(build.new_buffer(values.name(context), shape, param.buffer.dtype)))
    call = n.Evaluate(n.FuncCall(callee.name, tuple(args), callee.result))
    return (*(n.AllocBuffer(arg) for arg in args if isinstance(arg, n.Buffer)), call)


def _store(context: Context) -> n.Body:
    writable = [memory for memory in context.place.memories if memory.writable]
    if not writable:
        return ()
    memory = context.choices.pick(writable)
    buffer = memory.buffer
    lanes = values.vector_of(context, buffer.dtype) if context.choices.one_in(5) else buffer.dtype
    if (found := access(context, memory, lanes, 1)) is None:
        return ()
    return (n.Store(expression(context, n.access_type(buffer, found[0])), buffer, *found),)


def _value_for(context: Context, dtype: DType) -> n.Expr:
    """A value that a variable of this type can take, which need not be of the same type."""
    members = [member for member in dtype.members if member is not VOID]
    if dtype.kind == "handle" and context.choices.one_in(3):
        return expression(context, values.handle_type(context))
    return expression(context, context.choices.pick((dtype, *members)))


def _let(context: Context) -> n.Body:
    dtype = values.value_type(context)
    return (n.Let(_value_for(context, dtype), context.define(n.Var(values.name(context), dtype))),)


def _local(context: Context) -> n.Body:
    dtype = values.value_type(context)
    value = None if context.rarely() else _value_for(context, dtype)
    return (n.Local(value, context.define(n.Var(values.name(context), dtype, mutable=True))),)


def _assign(context: Context) -> n.Body:
    if not context.place.assignable:
        return _local(context)
    var = context.choices.pick(context.place.assignable)
    return (n.Assign(_value_for(context, var.dtype), var),)


def leave(context: Context) -> n.Body:
    if not context.place.may_return:
        return ()
    result = context.place.result
    return (n.Return(None if result is VOID else _value_for(context, result)),)


def jump(context: Context) -> n.Body:
    """A way out of the function or of the loop."""
    if context.place.may_break and context.choices.below(4):
        return (context.choices.pick((n.Break, n.Continue))(),)
    return leave(context)


def _assert(context: Context) -> n.Body:
    condition, kind = expression(context, BOOL), context.choices.pick((None, None, "ValueError", "RuntimeError"))
    message = context.choices.several(lambda: expression(context, STRING, 0), 2 if kind else 1)
    return (n.Assert(condition, message, kind),)


def allocate_buffer(context: Context) -> n.Body:
    return (n.AllocBuffer(context.declare(buffers.buffer(context))),)


def _allocate_with_view(context: Context) -> n.Body:
    buffer = context.declare(buffers.buffer(context))
    assert isinstance(buffer.data, n.Var)
    return n.Allocate(allocated_extents(buffer), buffer.data, buffer.dtype), n.DeclBuffer(buffer)


def _allocate(context: Context) -> n.Body:
    if not context.expresses("allocate"):
        return ()
    dtype, extents = values.number_type(context), (buffers.known_size(context, INT32),)
    condition = context.choices.maybe(lambda: build.negated(expression(context, BOOL, 0)))
    var = n.Var(values.name(context), pointer(dtype, context.choices.pick(("global", "shared"))))
    return (n.Allocate(extents, context.define(var), dtype, condition, values.few_attributes(context)),)


def _allocate_constants(context: Context) -> n.Body:
    if not context.expresses("allocate_const"):
        return ()
    dtype = context.choices.pick(values.NUMBERS)
    number = values.real if dtype.kind == "float" else values.integer
    data = tuple(number(context, dtype) for _ in range(1 + context.choices.below(3)))
    var = context.define(n.Var(values.name(context), pointer(dtype)))
    return (n.AllocateConst((n.IntImm(len(data)),), var, dtype, data, values.few_attributes(context)),)


def _view(context: Context) -> n.Body:
    pointers = [memory.buffer.data for memory in context.place.memories]
    pointers += [var for var in context.place.variables if var.dtype.pointee and not var.mutable]
    if not pointers:
        return ()
    buffer = context.declare(buffers.buffer(context, data=context.choices.pick(pointers)))
    return _store(context) if context.expresses(UNDECLARED_VIEW) and context.rarely(2) else (n.DeclBuffer(buffer),)


def _realize(context: Context) -> n.Body:
    if not context.expresses("realize"):
        return ()
    buffer = context.declare(buffers.buffer(context))
    ranges = tuple(n.Range(build.const(0, size.dtype), size) for size in buffer.shape)
    return (n.Realize(n.Region(buffer, ranges), context.choices.pick(("", "global"))),)


def _launch(context: Context) -> n.Body:
    extent = buffers.known_size(context, buffers.index_type(context))
    var = context.define(n.Var(values.name(context), extent.dtype))
    return (n.LaunchThread(extent, var, context.choices.pick(THREADS)),)


def _reducer(context: Context) -> n.Reducer:
    types = [context.choices.pick(values.NUMBERS) for _ in range(1 + context.choices.below(2))]
    left, right = ([n.Var(values.name(context), dtype) for dtype in types] for _ in range(2))
    op = context.choices.pick((ops.ADD, ops.MAX))
    results = tuple(build.call(op, *pair) for pair in zip(left, right, strict=True))
    return n.Reducer((*left, *right), results, tuple(values.constant(context, dtype) for dtype in types))


def _iter_var(context: Context) -> n.IterVar:
    bounds = context.choices.pick(((), (n.IntImm(0), n.IntImm(8))))
    return n.IterVar(n.Var(values.name(context), INT32), bounds, "ThreadIndex", context.choices.pick(THREADS))


def _label(context: Context) -> n.Node:
    named = (*context.place.variables, *(memory.buffer for memory in context.place.memories))
    return context.choices.pick((n.Const(0), n.Const("default"), *named))


_SUBJECTS: tuple[Callable[[Context], n.Node], ...] = (_label, _label, _reducer, _iter_var)


def _attribute(context: Context) -> n.Body:
    subject = context.choices.pick(_SUBJECTS)(context)
    value = expression(context, context.choices.pick((INT32, STRING)), 1)
    return (n.Attr(subject, f"key{values.text(context)}", value),)


BUILDABLE: tuple[Maker, ...] = (
    *(_evaluate, _store, _store, _store, _store, _let, _let, _local, _assign, _assign),
    *(jump, _assert, allocate_buffer, _allocate_with_view),
)
EVERY: tuple[Maker, ...] = (
    *BUILDABLE,
    *(_call, _call, _call, _call, _view, _allocate, _allocate_constants, _realize, _launch, _attribute),
)
