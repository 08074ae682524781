"""Shares a value out among the targets of an assignment, a loop or a `with`."""

from __future__ import annotations

from typing import Any

from tscript.core.diagnostics import ScriptError, counted
from tscript.nodes import Buffer, Expr, IntImm, Let, Var
from tscript.reading import host
from tscript.reading.arrays import Elementwise, require_equal
from tscript.reading.context import Context
from tscript.reading.evaluation import placed
from tscript.reading.iteration import items_of
from tscript.reading.values import Meta, Slices
from tscript.syntax import tree


def unpack(context: Context, target: tree.Syntax, value: Any) -> list[tuple[tree.Syntax, Any]]:
    """Each name or subscript of a target, with its part of the value."""
    pairs, pending = [], [(target, value)]
    while pending:
        target, value = pending.pop()
        if isinstance(target, tree.Tuple | tree.List):
            pending += reversed(_one_level(context, target, value))
        else:
            pairs.append((target, value))
    return pairs


def _one_level(context: Context, target: tree.Tuple | tree.List, value: Any) -> list[tuple[tree.Syntax, Any]]:
    is_meta = isinstance(value, Meta)
    if isinstance(value, Buffer | Slices | Elementwise) and tree.Starred not in map(type, target.items):
        value = placed(target, _elements, context, value, len(target.items))
    parts = placed(target, host.items, context, value.value if is_meta else value)
    targets = list(target.items)
    for position, item in enumerate(targets):
        if isinstance(item, tree.Starred) and len(parts) >= len(targets) - 1:
            rest = slice(position, position + len(parts) - len(targets) + 1)
            targets[position], parts[rest] = item.value, [parts[rest]]
    if len(parts) != len(targets):
        raise ScriptError(f"{counted(len(targets), 'name')} cannot take {counted(len(parts), 'value')}", target.span)
    return list(zip(targets, map(Meta, parts) if is_meta else parts, strict=True))


def _elements(context: Context, array: Buffer | Slices | Elementwise, count: int) -> list[Any]:
    items = items_of(context, array)
    # In a generic function the sizes come from a call, for which this statement may never be reached.
    length = _at_run_time(context, items.count) if context.is_generic else items.count
    require_equal(context, length, IntImm(count), "the array does not have an item for each name")
    return [items.item(IntImm(index)) for index in range(count)]


def _at_run_time(context: Context, count: Expr) -> Var:
    context.prepare(Let(count, length := Var("length", count.dtype), span=context.span))
    context.bound.add(length)
    return length


def bind_names(context: Context, target: tree.Syntax, value: Any) -> None:
    for name, part in unpack(context, target, value):
        if not isinstance(name, tree.Name):
            raise ScriptError("expected a name", name.span)
        context.bind(name.name, part)
