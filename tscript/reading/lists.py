"""Lists of numbers that grow, in a generic function. Each is a buffer and a count; `capacities.py` sizes the buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, DType
from tscript.nodes import Assert, Assign, Expr, IntImm, Let, Local, StringImm, Var, build
from tscript.nodes.build import describe
from tscript.nodes.traversal import walk
from tscript.reading import arrays
from tscript.reading.context import Context, christen
from tscript.reading.numbers import holding_both, typed
from tscript.reading.values import GrowingList
from tscript.reading.views import settled
from tscript.syntax import tree

HOW_TO_COUNT = "make `out = np.empty(most, dtype)`, count the stores, and use `out[:count]`"
_ZERO = IntImm(0, INT64)


def how_to_grow(context: Context) -> str:
    if context.is_generic:
        return f"call it on the name that `name = [...]` gave a list of numbers, or {HOW_TO_COUNT}"
    return f"a list grows only in a generic function: {HOW_TO_COUNT}"


def growing_displays(function: tree.Function) -> set[tree.Syntax]:
    """Each `[...]` that is assigned to a name on which the function calls a method that changes its length."""
    methods = (node for node in tree.walk(function) if isinstance(node, tree.Attribute))
    owners = (node.owner for node in methods if node.name in ("append", "extend", "insert", "pop", "clear"))
    names = {owner.name for owner in owners if isinstance(owner, tree.Name)}
    pairs = _assigned(function) if names else ()
    return {value for target, value in pairs if isinstance(target, tree.Name) and target.name in names}


def _assigned(function: tree.Function) -> Iterator[tuple[tree.Syntax, tree.Syntax]]:
    for statement in tree.own_statements(function):
        if isinstance(statement, tree.Assignment):
            for target in statement.targets:
                if isinstance(target, tree.Tuple) and isinstance(statement.value, tree.Tuple):
                    yield from zip(target.items, statement.value.items, strict=False)
                else:
                    yield target, statement.value


def item_type(context: Context, site: object) -> DType:
    """The type that holds all the items of a list, as far as earlier readings know them."""
    dtype: DType = context.lessons.get(("items", site), INT64)
    return dtype


def as_item(context: Context, site: object, value: Any) -> Expr:
    """A number that goes into a list. Its type is noted for the next reading."""
    item = build.literal(typed(context, value)) if isinstance(value, int | float) else value
    if not isinstance(item, Expr) or not item.dtype.is_number or item.dtype.is_vector:
        hint = "keep a list for each field, or store the rows in `np.empty((most, width), dtype)` and count them"
        raise ScriptError(f"a list that is made at run time holds numbers, not {describe(value)}", hint=hint)
    context.lessons["items", site] = holding_both(context.lessons.get(("items", site), item.dtype), item.dtype)
    return item


def new(context: Context, site: tree.Syntax, items: Sequence[Any] = ()) -> GrowingList:
    context.span = span = site.span
    capacity, count = Var("capacity", INT64), Var("count", INT64, mutable=True)
    context.bound |= {capacity, count}
    context.prepare(stand_in := Let(_ZERO, capacity, span=span), Local(_ZERO, count, span=span))
    buffer = context.unsized[stand_in] = arrays.allocated(context, [capacity], item_type(context, site))
    result = GrowingList(christen(buffer, "items"), (slice(count),), span, is_view=True, count=count, site=site)
    for item in items:
        append(context, result, item)
    return result


def append(context: Context, items: GrowingList, value: Any, /) -> None:
    item = as_item(context, items.site, value)
    context.prepare(build.store(items.buffer, [items.count], item, span=context.span))
    _set_count(context, items, items.count + 1)


def pop(context: Context, items: GrowingList, index: Any = -1, /) -> Any:
    if type(index) is not int or index != -1:
        raise ScriptError("`pop` takes only the last item", hint="for a queue, keep the index of its head")
    context.prepare(Assert(items.count > 0, (StringImm("pop from an empty list"),), "IndexError", span=context.span))
    _set_count(context, items, items.count - 1)
    return settled(context, build.load(items.buffer, [items.count], span=context.span), "item")


def clear(context: Context, items: GrowingList, /) -> None:
    _set_count(context, items, _ZERO)


def _set_count(context: Context, items: GrowingList, count: Expr) -> None:
    """Python's loop over a list would see the change, where ours has taken the length already."""
    if not items.lengths.isdisjoint(walk(loop.stop for loop in context.loops.values())):
        raise ScriptError("a list cannot change its length in a loop over it", hint=HOW_TO_COUNT)
    context.prepare(Assign(count, items.count, span=context.span))
