"""Warnings for reads of memory that was never written, and of a copy that is taken for a view."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tscript import nodes as n
from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import Mark, ScriptWarning, mark_of
from tscript.nodes.traversal import children, statements, walk
from tscript.ops.vendor import ALLREDUCE

_MAX_DEPTH = 200  # of the statements around an event that are kept; a chain of `elif`s may be far deeper


class _Event(NamedTuple):
    node: n.Node  # a load, a store, a variable, or a buffer that is handed on
    stmt: n.Stmt
    around: tuple[n.Stmt, ...]  # the loops and the branches, outermost first
    is_lazy: bool  # in an arm of a conditional expression


def _events(body: n.Body) -> Iterator[_Event]:
    """The uses of memory, in the order of evaluation. Declarations of views and of regions use nothing."""
    stack: list[tuple[n.Node, n.Stmt, tuple[n.Stmt, ...], bool, bool]] = [(s, s, (), False, False) for s in body[::-1]]
    while stack:
        node, stmt, around, is_lazy, is_done = stack.pop()
        if is_done or isinstance(node, n.Var | n.Buffer):
            yield _Event(node, stmt, around, is_lazy)
            continue
        if isinstance(node, n.Region | n.AllocBuffer | n.DeclBuffer | n.MatchBuffer | n.Allocate | n.Attr):
            continue
        stmt = node if isinstance(node, n.Stmt) else stmt
        parts = list(children(node))
        if isinstance(node, n.Load | n.Store):
            parts.remove(node.buffer)
            stack.append((node, stmt, around, is_lazy, True))
        elif isinstance(node, n.Call) and node.op in (ops.ADDRESS_OF, ALLREDUCE):  # their loads name places
            parts = [part.buffer if isinstance(part, n.Load) else part for part in parts]
        elif isinstance(node, n.Let | n.Local):
            parts.remove(node.var)
        opens = isinstance(node, n.For | n.While | n.If) or (isinstance(node, n.Block) and node.predicate is not None)
        inner = (*around[-_MAX_DEPTH:], stmt) if opens else around
        is_lazy |= isinstance(node, n.Call) and node.op in (ops.IF_THEN_ELSE, ops.SELECT, ops.AND, ops.OR)
        stack += [(part, stmt, inner, is_lazy, False) for part in reversed(parts)]


def stale_reads(func: n.PrimFunc) -> Iterator[ScriptWarning]:
    roots: dict[n.Node, n.Node] = {}
    temporaries: dict[n.Node, None] = {}
    copies: dict[n.Node, n.Load] = {}
    for stmt in statements(func.body):
        if isinstance(stmt, n.MatchBuffer):
            roots[stmt.buffer.data] = roots.get(stmt.source.buffer.data, stmt.source.buffer.data)
        elif isinstance(stmt, n.AllocBuffer | n.Allocate) and stmt.span:
            temporaries[stmt.var if isinstance(stmt, n.Allocate) else stmt.buffer.data] = None
        elif isinstance(stmt, n.Let | n.Local) and isinstance(stmt.value, n.Load) and mark_of(stmt.span) is Mark.SLICE:
            copies[stmt.var] = stmt.value
    if not temporaries and not copies:
        return
    uses: dict[n.Node, list[tuple[int, _Event]]] = {}
    for time, event in enumerate(_events(func.body)):
        subject = event.node.buffer if isinstance(event.node, n.Load | n.Store) else event.node
        memory = subject.data if isinstance(subject, n.Buffer) else subject
        uses.setdefault(roots.get(memory, memory), []).append((time, event))
    for param in func.params:
        temporaries.pop(param.buffer.data if param.buffer else param.var, None)
    for memory in temporaries:
        yield from _never_written([event for _, event in uses.get(memory, [])])
    for var, load in copies.items():
        yield from _outdated(load, uses[roots.get(load.buffer.data, load.buffer.data)], uses.get(var, []))


def _never_written(events: list[_Event]) -> Iterator[ScriptWarning]:
    if not events or not isinstance((first := events[0]).node, n.Load):
        return
    loops = {stmt for stmt in first.around if isinstance(stmt, n.For | n.While)}
    reading = {event.stmt for event in events if isinstance(event.node, n.Load)}
    writes = [event for event in events if not isinstance(event.node, n.Load)]
    # An earlier iteration may have written it, unless each write needs the old value or the first iteration reads.
    is_written = any(loops.intersection(each.around) and each.stmt not in reading for each in writes)
    if (is_written or (first.is_lazy and writes)) and not _is_certain(first):
        return
    name = first.node.buffer.name
    hint = "a new buffer holds whatever was in its memory; `T.zeros(shape, dtype)` gives one that holds zeros"
    yield ScriptWarning(f"`{name}` is read before anything writes it", first.node.span or first.stmt.span, hint)


def _is_certain(event: _Event) -> bool:
    """Whether the first iteration of the loops around it comes to it, if they run at all."""
    loops = [stmt for stmt in event.around if isinstance(stmt, n.For)]
    bounds = walk([bound for loop in loops for bound in (loop.start, loop.stop)])
    counters = {loop.var for loop in loops}
    skips = any(isinstance(stmt, n.Continue) for stmt in statements(loops[:1]))
    return len(loops) == len(event.around) and not event.is_lazy and not skips and counters.isdisjoint(bounds)


def _outdated(
    load: n.Load, accesses: list[tuple[int, _Event]], uses: list[tuple[int, _Event]]
) -> Iterator[ScriptWarning]:
    copied, source = next((time, event) for time, event in accesses if event.node is load)
    for stored, write in accesses:
        if stored < copied or not isinstance(write.node, n.Store) or _are_apart(load, write.node):
            continue
        repeating = {stmt for stmt in write.around if not isinstance(stmt, n.If)}.difference(source.around)
        for used, use in uses:
            if isinstance(var := use.node, n.Var) and (used > stored or repeating.intersection(use.around)):
                where = f" on line {write.stmt.span.line}" if write.stmt.span else ""
                message = f"`{var.name}` is a copy, with the values from before the store to `{load.buffer.name}`"
                hint = (
                    "a slice of constant length is a vector: for a view, leave out the `:` as in `x[1]`, or use "
                    f"T.match_buffer; for a copy, write `T.{var.dtype}(...)` around the slice"
                )
                yield ScriptWarning(message + where, use.stmt.span, hint)
                return


def _are_apart(load: n.Load, store: n.Store) -> bool:
    """Whether they differ by a constant along some axis, and by more than their lanes cover."""
    facts = Analyzer()
    for pair in zip(load.indices, store.indices, strict=False) if load.buffer is store.buffer else ():
        (first, first_span), (second, second_span) = map(_extent, pair)
        gap = (facts.form(second) - facts.form(first)).value if first.dtype is second.dtype else None
        if gap is not None and (gap > first_span or -gap > second_span):
            return True
    return False


def _extent(index: n.Expr) -> tuple[n.Expr, float]:
    """The first lane of an index, and the distance from that to its last."""
    if not index.dtype.is_vector:
        return index, 0
    if isinstance(index, n.Call) and index.op is ops.RAMP and getattr(index.args[1], "value", -1) >= 0:
        return index.args[0], index.args[1].value * (index.dtype.lanes - 1)
    return n.Var("unknown", index.dtype.element), 0
