"""`u = u + 1` on an array, in a loop or a branch. The new elements are copied into the memory that the name has.

That is Python's meaning as long as nothing else can see either array, so anything else is refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.nodes import Buffer, Expr
from tscript.nodes.traversal import walk
from tscript.reading import arrays, views
from tscript.reading.context import Context, Names
from tscript.reading.values import Meta, Slices

HELD = "a value in use"  # the name for arrays that a statement still needs, which no script can write


def rebind(context: Context, name: str, old: Buffer, value: Buffer | arrays.Elementwise) -> None:
    message = f"`{name}` cannot become another array inside a loop or a branch"
    if not _is_allocated(context, old):
        hint = f"write `{name} = {name}.copy()` before the loop or the branch, or use a new name"
        raise ScriptError(f"{message}, since its memory is not its own", hint=hint)
    if other := next((each for _, each in _holders(context, old) if each != name), None):
        holder = other if other == HELD else f"`{other}`"
        raise ScriptError(f"{message}, since {holder} shares its memory", hint=f"give that a `{name}.copy()`")
    holders = list(_holders(context, value)) if isinstance(value, Buffer) else []
    is_local = all(scope is context.names and scope.values[each] is value for scope, each in holders)
    if isinstance(value, Buffer) and not (is_local and _is_allocated(context, value)):
        hint = f"use a new name, copy with `{name}[:] = ...`, or swap two buffers as in `u, v = v, u`"
        raise ScriptError(message, hint=hint)
    if value.dtype is not old.dtype or len(value.shape) != len(old.shape):
        kinds = [f"{each.dtype} of rank {len(each.shape)}" for each in (old, value)]
        raise ScriptError(f"`{name}` is {kinds[0]}, and cannot become {kinds[1]}", hint="start it with that type")
    fault = f"`{name}` cannot change its shape in a loop or a branch (store into a part, as in `{name}[:n] = ...`)"
    for own, size in zip(old.shape, value.shape, strict=True):
        arrays.require_equal(context, own, size, fault)
    arrays.assign(context, old, value)
    context.names.values |= {each: old for _, each in holders}


def _is_allocated(context: Context, buffer: Buffer) -> bool:
    return buffer in context.layouts and buffer.data not in context.roots and buffer not in context.buffers.values()


def _holders(context: Context, buffer: Buffer) -> Iterator[tuple[Names, str]]:
    """The names in scope through which its memory can be seen."""
    scope: Any = context.names
    while type(scope) is Names:
        for name, value in scope.values.items():
            if any(views.root_of(context, each) is buffer.data for each in _buffers_in(value)):
                yield scope, name
        scope = scope.parent


def _buffers_in(value: Any) -> Iterator[Buffer]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _buffers_in(item)
    elif isinstance(value, Meta | arrays.Elementwise):
        yield from _buffers_in(value.value)
    elif isinstance(value, Buffer | Slices):
        yield value.buffer if isinstance(value, Slices) else value
    elif isinstance(value, Expr):
        yield from (node for node in walk(value) if isinstance(node, Buffer))
