"""Buffers, and regions of them."""

from __future__ import annotations

from typing import Any

from tscript import nodes as n
from tscript.core.dtypes import INT32, INT64, DType
from tscript.nodes import build
from tscript.testing.generation import values
from tscript.testing.generation.context import Context, Memory
from tscript.testing.generation.expressions import expression, indices


def index_type(context: Context) -> DType:
    return context.choices.pick((INT32, INT32, INT32, INT64))


def constant_size(context: Context, dtype: DType) -> n.Expr:
    return build.const(context.choices.pick((1, 2, 4, 8, 5, 16)), dtype)


def known_size(context: Context, dtype: DType) -> n.Expr:
    """A constant, or a size of a buffer that is in scope."""
    sizes = [size for memory in context.place.memories for size in memory.buffer.shape if size.dtype is dtype]
    sizes = [size for size in sizes if isinstance(size, n.IntImm) or size in context.place.variables]
    return context.choices.pick(sizes) if sizes and context.choices.below(2) else constant_size(context, dtype)


def new_size(context: Context, dtype: DType) -> n.Var:
    """A variable that the buffer being matched defines."""
    is_size = context.expresses("is_size_var") and context.choices.one_in(6)
    return context.define(n.Var(values.name(context), dtype, is_size))


def buffer(context: Context, *, is_matched: bool = False, data: n.Expr | None = None) -> n.Buffer:
    """With `is_matched` its layout may define variables. Without `data` it has a pointer of its own."""
    choices, dtype = context.choices, index_type(context)

    def size() -> n.Expr:
        if is_matched and choices.one_in(4):
            return new_size(context, dtype)
        known = known_size(context, dtype)
        return known + 1 if context.rarely(10) else known

    shape = [size() for _ in range(choices.pick((1, 1, 2, 2, 3, 0)))]
    element = values.number_type(context) if context.rarely(4) else values.scalar_type(context)
    layout: dict[str, Any] = {}
    if context.rarely(4):
        layout = {"scope": choices.pick(("global", "shared", "local", "wmma.accumulator")), **_options(context)}
        if choices.one_in(2):
            layout["strides"] = tuple(size() for _ in shape)
        if choices.one_in(2):
            layout["elem_offset"] = size()
    return build.new_buffer(values.name(context), shape, element, data, **layout)


def _options(context: Context) -> dict[str, Any]:
    options = {"align": 16, "offset_factor": 8, "buffer_type": "auto", "axis_separators": (1,)}
    return {key: value for key, value in options.items() if context.expresses(key) and context.choices.one_in(4)}


def region(context: Context, memory: Memory) -> n.Region:
    def stop(start: n.Expr) -> n.Expr:
        if context.rarely():
            return expression(context, start.dtype, 1)
        return start + build.const(1 + context.choices.below(4), start.dtype) if isinstance(start, n.Var) else start

    ranges = []
    for start, size in zip(indices(context, memory, 1), memory.buffer.shape, strict=True):
        if context.choices.one_in(3):
            ranges.append(n.Range(build.const(0, size.dtype), size))
        else:
            ranges.append(n.Range(start, stop(start) if context.rarely(3) else None))
    return n.Region(memory.buffer, tuple(ranges))


def regions(context: Context) -> tuple[n.Region, ...] | None:
    """What a block declares, or None if it does not."""
    memories = context.place.memories
    if not memories or not context.choices.one_in(2):
        return None
    return context.choices.several(lambda: region(context, context.choices.pick(memories)), 2)


def view(context: Context, memory: Memory) -> n.MatchBuffer:
    """A view of a region."""
    source = memory.buffer
    if not context.buildable:
        matched, dtype = region(context, memory), index_type(context)
        shape = [new_size(context, dtype) if context.rarely() else constant_size(context, dtype) for _ in source.shape]
        offset: dict[str, Any] = {"elem_offset": new_size(context, dtype)} if context.choices.one_in(3) else {}
        return n.MatchBuffer(matched, build.new_buffer(values.name(context), shape, source.dtype, **offset))
    dropped = context.choices.below(len(source.shape) + 1)
    ranges = [n.Range(index) for index in indices(context, memory, 0)[:dropped]]
    ranges += [n.Range(build.const(0, size.dtype), size) for size in source.shape[dropped:]]
    rows = build.new_buffer(values.name(context), source.shape[dropped:], source.dtype)
    offset_var = n.Var("offset", rows.elem_offset.dtype)
    return n.MatchBuffer(n.Region(source, tuple(ranges)), rows.replace(elem_offset=offset_var))
