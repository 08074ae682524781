"""Expressions of a wanted type."""

from __future__ import annotations

from collections.abc import Callable

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import BOOL, HANDLE, INT32, INT64, STRING, DType
from tscript.nodes import build
from tscript.ops.records import Op, Rule
from tscript.testing.generation import operators, values
from tscript.testing.generation.context import Context, Memory

DEPTH = 2


def expression(context: Context, dtype: DType, depth: int = DEPTH) -> n.Expr:
    def make() -> n.Expr:
        made = context.choices.pick(_MAKERS if depth > 0 else _LEAVES)(context, dtype, depth - 1)
        return _constant(context, dtype, depth) if made is None else made

    return context.choices.part(make)


def any_call(context: Context, depth: int = DEPTH) -> n.Expr:
    """A call for which each operator is as likely as any other."""
    op = context.choices.pick(operators.operators(context.buildable))
    dtype = operators.result_type(context, op)
    made = _call(context, op, dtype, depth - 1)
    return _constant(context, INT32, depth) if made is None else made


def _constant(context: Context, dtype: DType, depth: int) -> n.Expr:
    if dtype.is_number:
        return values.constant(context, dtype)
    if dtype is STRING:
        return n.Omitted("ir.StringImm", 0) if context.rarely(10) else n.StringImm(values.text(context))
    if dtype is HANDLE and context.rarely():
        return n.Omitted("tir.Buffer", context.choices.below(3))
    if (
        dtype.pointee
        and dtype.pointee.is_number
        and dtype.scope == "global"
        and not context.buildable
        and context.rarely()
    ):
        return n.Weight("w", (2,) * context.choices.below(3), dtype.pointee)
    return build.call(ops.CALL_EXTERN, n.StringImm("make"), dtype=dtype)


def _variable(context: Context, dtype: DType, depth: int) -> n.Expr | None:
    if same := context.variables_of(dtype):
        return context.choices.pick(same)
    scalars = [var for var in context.place.variables if var.dtype in values.NUMBERS]
    return build.cast(context.choices.pick(scalars), dtype) if scalars and dtype.is_number else None


def _operation(context: Context, dtype: DType, depth: int) -> n.Expr | None:
    family = context.choices.pick(operators.families(dtype, context.buildable))
    return _call(context, context.choices.pick(family), dtype, depth)


def _call(context: Context, op: Op, dtype: DType, depth: int) -> n.Expr | None:
    params = op.signature.params if op.signature.rule is Rule.FREE else ()
    if not context.expresses(op.name) or (not context.place.memories and {"obj", "buffer"} & set(params)):
        return None
    args: list[n.Expr | n.Buffer] = []
    for position, operand in enumerate(operators.operand_types(context, op, dtype)):
        special = _OPERANDS.get(params[position]) if position < len(params) else None
        args.append(special(context) if special else expression(context, operand, depth))
    if op.divides and dtype.is_integer and context.buildable:
        args[1] = build.call(ops.BIT_OR, args[1], build.const(1, dtype))
    return build.call(op, *args, dtype=dtype)


def _some_element(context: Context) -> n.Load:
    memory = context.choices.pick(context.place.memories)
    return n.Load(memory.buffer, indices(context, memory, 0))


# The operands that are more than a value of some type, by the names that the table gives them.
_OPERANDS: dict[str, Callable[[Context], n.Expr | n.Buffer]] = {
    "obj": _some_element,
    "buffer": lambda context: context.choices.pick(context.place.memories).buffer,
    "ptype": lambda context: build.type_annotation(values.number_type(context)),
    "func_name": lambda context: n.StringImm(context.choices.pick(("f", "vendor.g"))),
    "path": lambda context: n.StringImm(context.choices.pick(("ptx.add.rn.f32", "cuda.warp_sync"))),
}


def indices(context: Context, memory: Memory, depth: int) -> tuple[n.Expr, ...]:
    """The indices of one element."""
    return tuple(
        memory.pinned[axis] if axis in memory.pinned else _index(context, size, depth)
        for axis, size in enumerate(memory.buffer.shape)
    )


def _index(context: Context, size: n.Expr, depth: int) -> n.Expr:
    if not context.buildable:
        return expression(context, context.choices.pick((INT32, INT32, INT64)), depth)
    if context.choices.one_in(3):
        return build.call(ops.FLOORMOD, expression(context, size.dtype, depth), size)
    counters = [loop.var for loop in reversed(context.place.loops) if _stays_below(loop, size)]
    return context.choices.pick((build.const(0, size.dtype), *counters, *counters))


def _stays_below(loop: n.For, size: n.Expr) -> bool:
    if not isinstance(loop.start, n.IntImm) or loop.start.value < 0 or loop.step is not None:
        return False
    stop = loop.stop
    return stop is size or (isinstance(stop, n.IntImm) and isinstance(size, n.IntImm) and stop.value <= size.value)


def access(
    context: Context, memory: Memory, like: DType, depth: int
) -> tuple[tuple[n.Expr, ...], n.Expr | None] | None:
    """The indices and the mask of an access with the lanes of `like`, if the buffer allows one."""
    buffer, chosen = memory.buffer, indices(context, memory, depth)
    if buffer.dtype.same_lanes(like):
        return chosen, None
    last = len(chosen) - 1
    if buffer.dtype.is_vector or last < 0 or last in memory.pinned or not like.is_vector:
        return None
    size, base = buffer.shape[last], chosen[last]
    if context.buildable:
        if not isinstance(size, n.IntImm) or size.value < like.lanes:
            return None
        base = build.const(context.choices.below(size.value - like.lanes + 1), size.dtype)
    vector = build.ramp(base, build.const(1, base.dtype), like.lanes, like.scalable)
    return (*chosen[:last], vector), context.choices.maybe(lambda: expression(context, BOOL.like(like), depth))


def _load(context: Context, dtype: DType, depth: int) -> n.Expr | None:
    if not context.place.memories or not dtype.is_number:
        return None
    memory = context.choices.pick(context.place.memories)
    found = access(context, memory, dtype, depth)
    return None if found is None else build.cast(n.Load(memory.buffer, *found), dtype)


def _shuffle(context: Context, dtype: DType, depth: int) -> n.Expr | None:
    if not dtype.is_number or dtype.scalable:
        return None
    source = dtype.with_lanes(context.choices.pick((2, 4)))
    vectors = tuple(expression(context, source, depth) for _ in range(1 + context.choices.below(2)))
    return n.Shuffle(vectors, tuple(context.choices.below(len(vectors) * source.lanes) for _ in range(dtype.lanes)))


def _let(context: Context, dtype: DType, depth: int) -> n.Expr:
    value = expression(context, values.number_type(context), depth)
    with context.scope():
        var = context.define(n.Var(values.name(context), value.dtype))
        return n.LetExpr(value, var, expression(context, dtype, depth))


def _sibling(context: Context, dtype: DType, depth: int) -> n.Expr | None:
    """A call of a function that takes no buffer."""
    callees = [f for f in context.place.callees if f.result.is_number and not any(p.buffer for p in f.params)]
    callees = [callee for callee in callees if dtype.is_number and callee.result.same_lanes(dtype)]
    if not callees:
        return _variable(context, dtype, depth)
    callee = context.choices.pick(callees)
    args = tuple(expression(context, param.var.dtype, depth) for param in callee.params)
    return build.cast(n.FuncCall(callee.name, args, callee.result), dtype)


_Maker = Callable[[Context, DType, int], n.Expr | None]
_LEAVES: tuple[_Maker, ...] = (_constant, _variable, _variable)
_MAKERS: tuple[_Maker, ...] = (*_LEAVES, _variable, *[_load] * 3, *[_operation] * 8, _sibling, _shuffle, _let)
