"""`cache_read` and `cache_write`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.control import leaves_early
from tscript.analysis.dataflow import exposed_read, is_covered
from tscript.analysis.relations import Relations
from tscript.arith import solver
from tscript.nodes import AllocBuffer, Block, Body, Buffer, Expr, Load, Node, PrimFunc, Stmt, build
from tscript.nodes.traversal import rewrite, statements
from tscript.schedule.buffers import BufferArgument, buffer_of, require_direct, with_allocation
from tscript.schedule.errors import ScheduleError, refusal
from tscript.schedule.handles import BlockHandle, BlockOrName
from tscript.schedule.legality import allocation_of, commit_keeping_kinds, require_seen
from tscript.schedule.nesting import nest_over, span_of
from tscript.schedule.sites import Site
from tscript.schedule.stages import copy_of, require_distinct_elements, undeclared, unit_of
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import defined_variables, substitute


@primitive("CacheRead", "block consumer_blocks", "read_buffer_index storage_scope")
def cache_read(
    sch: State,
    block: BlockOrName,
    read_buffer_index: BufferArgument,
    storage_scope: str,
    consumer_blocks: Sequence[BlockOrName] | None = None,
) -> BlockHandle:
    """Copy a buffer that a block reads into a new one, and give the block that copies.

        for i in range(8): B[i] = A[i]       for ax0 in range(8): A_local[ax0] = A[ax0]
                                             for i in range(8): B[i] = A_local[i]

    The others that read the same values use the copy too, or only those of `consumer_blocks`.
    """
    consumers = [sch.block_handle(sch.block(each).stmt) for each in consumer_blocks or ()]
    site = sch.block(block)
    buffer = buffer_of(site, read_buffer_index, written=False)
    cache = _like(buffer, storage_scope)
    chosen = [sch.block(each).stmt for each in consumers]
    for top in _levels(sch.block(consumers[0]) if consumers else site, buffer):
        body = top.siblings
        first, last = _readers(top, buffer)
        options: list[Sequence[Stmt]] = [chosen] if chosen else [list(body[first : last + 1]), [site.stmt]]
        for units in options:
            users = [n for n in range(first, last + 1) if not set(units).isdisjoint(statements(body[n]))]
            if not users or not set(units) <= set(statements(body[users[0] : users[-1] + 1])):
                continue
            start = top.beside(body[users[0]])
            scope = start.scope_of(span := body[users[0] : users[-1] + 1])
            reads = [each for each in scope.inside.made_by(*units) if each.memory is buffer.data and not each.writes]
            if not reads or scope.ordered((each for each in scope.inside if each.writes), reads):
                continue
            require_seen(start, scope.inside)
            copy = copy_of(cache.name, buffer, cache)
            nest = _over(start, span, reads, copy)
            changed = _in_units(span, units, buffer, cache, loads_only=True)
            func = with_allocation(
                top.with_siblings((*body[: users[0]], *nest, *changed, *body[users[-1] + 1 :])), site, cache
            )
            if not _copies_values(site, func, nest) and not _copies_no_more(start, nest, span, reads[0].memory, units):
                continue
            commit_keeping_kinds(sch, func)
            return sch.block_handle(copy)
    raise refusal(f"`{buffer.name}` may change after any place for the copy, or have no value yet", site.stmt)


@primitive("CacheWrite", "block consumer_blocks", "write_buffer_index storage_scope")
def cache_write(
    sch: State,
    block: BlockOrName,
    write_buffer_index: BufferArgument,
    storage_scope: str,
    consumer_blocks: Sequence[BlockOrName] | None = None,
) -> BlockHandle:
    """Have a block write into a new buffer, and give the block that copies that back.

        for i in range(8): B[i] = A[i]       for i in range(8): B_local[i] = A[i]
                                             for ax0 in range(8): B[ax0] = B_local[ax0]

    Where old values are read or kept, they are copied in first. Those of `consumer_blocks` read the new buffer.
    """
    consumers = [sch.block_handle(sch.block(each).stmt) for each in consumer_blocks or ()]
    site = sch.block(block)
    buffer = buffer_of(site, write_buffer_index, written=True)
    cache = _like(buffer, storage_scope)
    readers = [sch.block(each).stmt for each in consumers]
    require_distinct_elements(site, buffer)
    for top in _levels(site, buffer):
        units = [unit_of(site, len(top.around)).stmt, *(each for each in readers if each in statements(top.stmt))]
        uses = top.scope.inside.by_memory.get(buffer.data, [])
        if not set(uses) <= set(top.scope.inside.made_by(*units)) or leaves_early((top.stmt,)):
            continue
        require_seen(top, top.scope.inside)
        if not any(each.writes for each in uses):
            raise refusal(f"`{site.stmt.name}` declares that it writes `{buffer.name}`, but does not", site.stmt)
        (changed,) = _in_units((top.stmt,), units, buffer, cache, loads_only=False)
        copy = copy_of(cache.name, cache, buffer)
        made = (changed, *_over(top, (top.stmt,), [each for each in uses if each.writes], copy))
        needs_old = exposed_read(top.scope_of(made), cache.data)
        first = _over(top, (top.stmt,), uses, copy_of(f"{cache.name}_in", buffer, cache)) if needs_old else ()
        made = (*first, *made)
        before, after = top.siblings[: top.position], top.siblings[top.position + 1 :]
        if later := [each for each in readers if each not in units]:
            after = _reading_cache(top, made, after, later, buffer, cache)
        func = with_allocation(top.with_siblings((*before, *made, *after)), site, cache)
        if first and not _copies_values(site, func, first):
            continue
        commit_keeping_kinds(sch, func)
        return sch.block_handle(copy)
    raise refusal(
        f"no statement around `{site.stmt.name}` has `{buffer.name}` to itself, with values to keep", site.stmt
    )


def _copies_values(site: Site[Stmt], func: PrimFunc, copy: Body) -> bool:
    """Whether each element that a copy in the function reads is sure to have a value."""
    read = next(each for each in Accesses(copy) if not each.writes)
    if allocation_of(site, read.memory) is None:
        return True
    scope = Site(func, site.effects, (), func.body[0]).scope_of(func.body)
    accesses = scope.inside.by_memory[read.memory]
    writes = [each for each in accesses if each.writes]
    return all(is_covered(scope, each, writes) for each in accesses if each.node is read.node)


def _copies_no_more(start: Site[Stmt], copy: Body, span: Body, memory: Expr, units: Sequence[Stmt]) -> bool:
    """Whether a copy before some statements reads only elements that the units among them read."""
    scope = start.scope_of((*copy, *span))
    ours, theirs = (
        [each for each in scope.inside.made_by(*part) if each.memory is memory and not each.writes]
        for part in (copy, units)
    )
    with solver.budget(4):
        relations = Relations(scope)
        extra = relations.touched(ours[0]).range()
        for each in (each for each in theirs if each.buffer is ours[0].buffer):
            extra = extra.subtract(relations.touched(each).range())
        return not relations.doubt and bool(extra.intersect_params(relations.context()).is_empty())


def _reading_cache(
    top: Site[Stmt], made: Body, after: Body, readers: list[Block], buffer: Buffer, cache: Buffer
) -> Body:
    if not set(readers) <= set(statements(after)) or buffer.data in top.scope_of(after).inside.written:
        raise refusal(f"the consumers must follow the block, with no other store to `{buffer.name}`", readers[0])
    after = _in_units(after, readers, buffer, cache, loads_only=True)
    if read := exposed_read(top.scope_of((*made, *after)), cache.data):
        raise refusal(f"a consumer may read elements of `{buffer.name}` that the block does not write", read.stmt)
    return after


def _like(buffer: Buffer, scope: str) -> Buffer:
    if not isinstance(scope, str) or not scope:
        raise ScheduleError(f"a storage scope is a name such as 'local', not {scope!r}")
    return build.new_buffer(f"{buffer.name}_{scope.replace('.', '_')}", buffer.shape, buffer.dtype, scope=scope)


def _levels(site: Site[Block], buffer: Buffer) -> list[Site[Any]]:
    """The statements around a block, and the block, beside which a copy can stand. The outermost is first."""

    def hides(stmt: Stmt) -> bool:
        return buffer.data in defined_variables(stmt) or (isinstance(stmt, Block) and bool(stmt.axes))

    return [
        site.up(each) for each in site.path[max((n for n, s in enumerate(site.around, 1) if hides(s)), default=0) :]
    ]


def _readers(top: Site[Stmt], buffer: Buffer) -> tuple[int, int]:
    """The first and the last position around a statement at which the buffer is read, with no other write between."""
    body, ends = top.siblings, []
    for step in -1, 1:
        position = found = top.position
        while 0 <= (position := position + step) < len(body) and buffer.data not in top.scope.inside.written:
            inside = Accesses([stmt := body[position]], top.facts, top.effects)
            if (
                buffer.data in inside.written
                or inside.opaque
                or (isinstance(stmt, AllocBuffer) and stmt.buffer is buffer)
            ):
                break
            found = position if buffer.data in inside.by_memory else found
        ends.append(found)
    return ends[0], ends[1]


def _over(start: Site[Stmt], span: Body, accesses: list[Access], copy: Block) -> Body:
    """A copy of the box that the accesses of some statements touch."""
    facts, inner = start.outside(), set(defined_variables(span))
    facts.bind_all(span)
    is_direct = all(len(each.indices) == len(copy.axes) and each.buffer is accesses[0].buffer for each in accesses)
    spans = [span_of(facts, accesses, n, inner) if is_direct else None for n in range(len(copy.axes))]
    return nest_over(copy, spans, facts, keeps_units=True)


def _in_units(body: Body, units: Sequence[Stmt], old: Buffer, new: Buffer, *, loads_only: bool) -> Body:
    def load(node: Node) -> Node | None:
        if isinstance(node, Block) and old.data in Accesses([node]).written:
            return undeclared(node)
        return node.replace(buffer=new) if isinstance(node, Load) and node.buffer is old else None

    def changed(unit: Stmt) -> Stmt:
        inside = Accesses([unit])
        if loads_only and old.data in inside.written:
            require_direct([unit], old)
            return rewrite(unit, load)
        result = substitute(unit, {old: new})
        if Accesses([result]).touches(old.data):
            raise refusal(f"`{old.name}` is used here through its address or another view", unit)
        return result

    results: dict[Node, Stmt] = {unit: changed(unit) for unit in units}
    return rewrite(body, results.get, lambda node: node not in results)
