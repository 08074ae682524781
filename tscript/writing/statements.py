"""Statements as lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from tscript import nodes as n
from tscript.core.dtypes import INT32, INT64
from tscript.core.trampoline import Task
from tscript.dialects import Binding
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import walk
from tscript.ops.records import Rule
from tscript.writing.declarations import FORM_NAMES, assertion, declaration
from tscript.writing.expressions import Piece, attributes, buffer_arguments, element, explicit, listing, masked, text
from tscript.writing.literals import quoted, variable_type
from tscript.writing.page import Page


def write_statements(page: Page, body: n.Body, position: int = 0) -> Task[None]:
    while position < len(body):
        stmt = body[position]
        page.start_statement()
        if type(stmt) in _HANDLERS:
            yield _HANDLERS[type(stmt)](page, stmt)
        elif isinstance(stmt, n.Scope):
            yield _scope(page, stmt, is_last=position + 1 == len(body))
        else:
            call, target, members, length = declaration(page, body, position)
            page.write(call if target is None else f"{page.bind_with_members(target, members)} = {call}", stmt)
            position += length - 1
        position += 1


def write_body(page: Page, body: n.Body, position: int = 0) -> Task[None]:
    yield write_statements(page, body, position)
    if position == len(body):
        page.write("T.evaluate(0)")


def _suite(page: Page, header: str, node: n.Node, body: n.Body) -> Task[None]:
    page.write(header, node)
    with page.suite():
        yield write_body(page, body)


def _scope(page: Page, scope: n.Scope, *, is_last: bool) -> Task[None]:
    first = scope.body[0] if scope.body else None
    # In last place `with` reads as the flat form, which has no Scope.
    if is_last or FORM_NAMES.get(type(first)) not in page.dialect.scoped_forms:
        yield _suite(page, "with T.scope():", scope, scope.body)
        return
    call, target, members, length = declaration(page, scope.body, 0)
    page.write(f"with {call}", first)
    header = page.lines[-1]
    with page.suite():
        header.text += ":" if target is None else f" as {page.bind_with_members(target, members)}:"
        yield write_body(page, scope.body, length)


def _evaluate(page: Page, stmt: n.Evaluate) -> None:
    value = stmt.value
    stands_alone = isinstance(value, n.FuncCall) or (isinstance(value, n.Call) and value.op.signature.rule is Rule.FREE)
    shown = explicit(value) if is_constant(value, 0) else value
    page.write(text(page, value) if stands_alone else text(page, "T.evaluate(", shown, ")"), stmt)


def _store(page: Page, stmt: n.Store) -> None:
    if stmt.predicate is not None:
        page.write(masked(page, page.dialect.masked_store, stmt), stmt)
    else:
        page.write(text(page, *element(page, stmt.buffer, stmt.indices), " = ", stmt.value), stmt)


def _goes_unannotated(page: Page, stmt: n.Let | n.Local) -> bool:
    """TVM has names for only some vector types, so for the others a plain `x = e` serves where it means the same."""
    dtype, value = stmt.var.dtype, stmt.value
    if not dtype.is_vector or (dtype.lanes in (4, 8, 16, 32, 64) and not dtype.scalable):
        return False
    is_plain = stmt.var.mutable == (page.dialect.binding is Binding.MUTABLE) and not stmt.var.is_size
    return is_plain and value is not None and value.dtype is dtype and not isinstance(value, n.Var)


def _binding(page: Page, stmt: n.Let | n.Local) -> None:
    value = "" if stmt.value is None else text(page, " = ", stmt.value)
    if _goes_unannotated(page, stmt):
        page.write(f"{page.bind(stmt.var)}{value}", stmt)
        return
    if isinstance(stmt, n.Let):
        template = page.dialect.let
    elif stmt.var.dtype.kind == "handle":  # a plain annotation leaves a handle immutable in every dialect
        template = "T.local[{}]"
    else:
        template = page.dialect.local
    page.write(f"{page.bind(stmt.var)}: {template.format(variable_type(stmt.var, page.dialect))}{value}", stmt)


def _return(page: Page, stmt: n.Return) -> None:
    dialect = page.dialect
    page.write(dialect.bare_return if stmt.value is None else dialect.returns.format(text(page, stmt.value)), stmt)


def _buffer_statement(page: Page, stmt: n.AllocBuffer | n.MatchBuffer) -> None:
    if isinstance(stmt, n.MatchBuffer):
        call = text(page, "T.match_buffer(", stmt.source, ", ")
    else:
        call = f"{page.dialect.spell('alloc_buffer')}("
    arguments, members = buffer_arguments(page, stmt.buffer, owns_data=True)
    page.write(f"{page.bind_with_members(stmt.buffer, members)} = {call}{arguments})", stmt)


def _if(page: Page, stmt: n.If) -> Task[None]:
    word = "if"
    while True:
        yield _suite(page, text(page, f"{word} ", explicit(stmt.condition), ":"), stmt, stmt.then)
        if len(stmt.orelse) != 1 or not isinstance(stmt.orelse[0], n.If):
            break
        word, stmt = "elif", stmt.orelse[0]
    if stmt.orelse:
        yield _suite(page, "else:", stmt.orelse[0], stmt.orelse)


def _grid(loop: n.For) -> list[n.For]:
    """The loops from this one inward that T.grid can stand for."""
    nest: list[n.For] = []
    inner: n.Stmt | None = loop
    while isinstance(inner, n.For) and inner.kind is n.LoopKind.SERIAL and not inner.annotations:
        is_plain = is_constant(inner.start, 0) and inner.step is None and isinstance(inner.stop, n.IntImm | n.Var)
        if not is_plain or any(inner.stop is outer.var for outer in nest):
            break
        nest.append(inner)
        inner = inner.body[0] if len(inner.body) == 1 else None
    return nest


def _counter(page: Page, loop: n.For) -> str:
    """What one loop counts over."""
    is_range = loop.kind is n.LoopKind.SERIAL and not loop.annotations
    arguments: list[Piece | list[Piece]] = [loop.start, loop.stop]
    if loop.step is not None:
        arguments.append(loop.step if is_range else ["step=", loop.step])
    elif is_constant(loop.start, 0):
        del arguments[0]
    if loop.thread is not None:
        arguments.append(f"thread={quoted(loop.thread)}")
    if loop.annotations:
        arguments.append(["annotations=", loop.annotations])
    return text(page, "range(" if is_range else f"T.{loop.kind.value}(", *listing(arguments), ")")


def _for(page: Page, loop: n.For) -> Task[None]:
    nest = _grid(loop)
    if len(nest) > 1:
        counter = text(page, "T.grid(", *listing(each.stop for each in nest), ")")
    else:
        nest, counter = [loop], _counter(page, loop)
    page.write("", loop)
    header = page.lines[-1]
    with page.suite():
        header.text = f"for {', '.join(page.bind(each.var) for each in nest)} in {counter}:"
        page.loops |= {each.var: each for each in nest}
        yield write_body(page, nest[-1].body)


def _is_remapped(page: Page, axis: n.Axis) -> bool:
    loop = page.loops.get(axis.value)
    if loop is None or axis.kind not in (n.AxisKind.SPATIAL, n.AxisKind.REDUCE) or axis.var.dtype is not loop.var.dtype:
        return False
    is_usual = loop.var.dtype in (INT32, INT64) and loop.step is None
    return is_usual and text(page, axis.start, ":", axis.stop) == text(page, loop.start, ":", loop.stop)


def _axes(page: Page, axes: Sequence[n.Axis]) -> Iterator[tuple[list[n.Axis], str]]:
    for remapped, grouped in groupby(axes, lambda axis: _is_remapped(page, axis)):
        run = list(grouped)
        if remapped and len(run) > 1:
            letters = "".join(axis.kind.value[0].upper() for axis in run)
            yield run, text(page, f'T.axis.remap("{letters}", [', *listing(axis.value for axis in run), "])")
            continue
        for axis in run:
            from_zero = is_constant(axis.start, 0) and axis.start.dtype is axis.stop.dtype
            domain: list[Piece] = [axis.stop] if from_zero else ["(", axis.start, ", ", axis.stop, ")"]
            yield [axis], text(page, f"T.axis.{axis.kind.value}(", *domain, ", ", axis.value, ")")


def _buffers_before_regions(page: Page, block: n.Block) -> int:
    """The regions come first, as TVM has them, unless they need the block's own buffers."""
    count = n.leading_buffers(block.body)
    own = [stmt.buffer for stmt in block.body[:count] if isinstance(stmt, n.AllocBuffer | n.MatchBuffer)]
    if not own:
        return 0
    declared = {node for node in walk(own) if isinstance(node, n.Var) and node not in page.names}
    regions = (*(block.reads or ()), *(block.writes or ()))
    return count if declared and not declared.isdisjoint(walk(regions)) else 0


def _block(page: Page, block: n.Block) -> Task[None]:
    page.write(f"with {page.dialect.spell('block')}({quoted(block.name)}):", block)
    with page.suite():
        for axes, call in _axes(page, block.axes):
            page.write(f"{', '.join(page.bind(axis.var) for axis in axes)} = {call}", axes[0])
            page.start_statement()
        if block.predicate is not None:
            page.write(text(page, "T.where(", explicit(block.predicate), ")"), block.predicate)
        own = _buffers_before_regions(page, block)
        yield write_statements(page, block.body[:own])
        for form, accessed in (("reads", block.reads), ("writes", block.writes)):
            if accessed is not None:
                page.start_statement()
                page.write(text(page, f"T.{form}(", *listing(accessed), ")"), accessed[0] if accessed else None)
        if block.attrs:
            page.start_statement()
            page.write(attributes(page, page.dialect.spell("block_attr"), block.attrs), block.attrs)
        yield write_statements(page, block.body, own) if own else write_body(page, block.body)


_HANDLERS: dict[type, Callable[[Page, Any], Any]] = {
    n.Evaluate: _evaluate,
    n.Store: _store,
    n.Let: _binding,
    n.Local: _binding,
    n.Assign: lambda page, stmt: page.write(text(page, stmt.var, " = ", stmt.value), stmt),
    n.Return: _return,
    n.Break: lambda page, stmt: page.write("break", stmt),
    n.Continue: lambda page, stmt: page.write("continue", stmt),
    n.Assert: lambda page, stmt: page.write(text(page, "assert ", *listing(assertion(stmt))), stmt),
    n.AllocBuffer: _buffer_statement,
    n.MatchBuffer: _buffer_statement,
    n.If: _if,
    n.While: lambda page, stmt: _suite(page, text(page, "while ", stmt.condition, ":"), stmt, stmt.body),
    n.For: _for,
    n.Init: lambda page, stmt: _suite(page, "with T.init():", stmt, stmt.body),
    n.Block: _block,
}
