"""A call of a function that returns arrays. Its statements take the call's place, so that they are plain buffers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from tscript import ops
from tscript.analysis.effects import MAKE_TUPLE
from tscript.core.diagnostics import ScriptError, Span
from tscript.nodes import Buffer, Call, Expr, IntImm, MatchBuffer, Node, PrimFunc, Range, Region, Return, Stmt, build
from tscript.nodes.traversal import bound_by, rewrite, statements, walk
from tscript.reading import views
from tscript.reading.context import Context


def _items(value: Expr | None) -> tuple[Any, ...] | None:
    """The items of a returned tuple, or None for any other value."""
    if isinstance(value, Call) and value.op is ops.CALL_PACKED and getattr(value.args[0], "value", "") == MAKE_TUPLE:
        return value.args[1:]
    return None


def _is_array(value: Any) -> bool:
    return isinstance(value, Call) and value.op is ops.TENSOR


def returns_arrays(func: PrimFunc) -> bool:
    values = [stmt.value for stmt in statements(func.body) if isinstance(stmt, Return)]
    return any(_is_array(item) for value in values for item in _items(value) or [value])


def inlined(
    context: Context, func: PrimFunc, operands: Sequence[Any], untyped: Collection[str], span: Span | None = None
) -> Any:
    """What `func` returns. An array for one of the `untyped` parameters fits it as it is. `span` replaces its own."""
    returns = [stmt for stmt in statements(func.body) if isinstance(stmt, Return)]
    if returns and returns != [func.body[-1]]:
        message = f"`{func.name}` returns an array from inside a branch or a loop, which only its host can take"
        raise ScriptError(message, hint="give it one `return`, at its end, or pass it the array to fill")
    values: dict[Node, Node] = {var: var.replace() for node in walk(func) for var in bound_by(node)}
    matches: list[Stmt] = []
    for param, operand in zip(func.params, operands, strict=True):
        if param.buffer is None:
            value = operand.data if isinstance(operand, Buffer) else operand
            value = build.coerce(value, param.var.dtype) if param.var.dtype.is_number else value
            values[param.var] = views.settled(context, value, param.name)
        elif not isinstance(operand, Buffer):
            raise ScriptError(f"`{param.name}` of `{func.name}` takes an array, not {build.describe(operand)}")
        elif param.name in untyped:
            values[param.buffer] = operand
            for own, size in zip(param.buffer.shape, operand.shape, strict=True):
                values[own] = views.settled(context, build.cast(size, own.dtype), "size")
        else:
            whole = Region(operand, tuple(Range(IntImm(0, size.dtype), size) for size in operand.shape))
            matches.append(MatchBuffer(whole, param.buffer, span=context.span))
    given = {operand for operand in operands if isinstance(operand, Buffer)}

    def copied(node: Node) -> Node | None:
        if node in values or node in given:
            return values.get(node)
        if span and node.span:
            return node.replace(span=span)
        return node.replace() if isinstance(node, Stmt) else None

    body = rewrite((*matches, *func.body), copied, lambda node: node not in values and node not in given)
    last = body[-1] if returns else None
    context.prepare(*body[: -1 if returns else None])
    result = last.value if isinstance(last, Return) else None
    items = _items(result)
    return _taken(context, result) if items is None else tuple(_taken(context, item) for item in items)


def _taken(context: Context, value: Any) -> Any:
    if not _is_array(value):
        return views.settled(context, value, "result")
    context.layouts[value.args[0]] = views.Layout.COMPACT
    return value.args[0]
