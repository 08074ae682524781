"""Keeps in a variable each element that a loop reads and writes again and again."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations, takewhile

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import mentions, perfect
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import (
    Assign,
    Body,
    For,
    If,
    IntImm,
    Load,
    Local,
    LoopKind,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite, statements

_MAX_SLOTS = 32


@optimization
def accumulate(nests: LoopContext) -> PrimFunc:
    def rule(loop: For, before: Sequence[Stmt]) -> Body:
        is_open = _may_accumulate(loop) and not nests.obstacle(loop, vectors=True)
        return _promoted(loop, before, nests) if is_open else (loop,)

    return nests.rewrite_loops(rule)


def _may_accumulate(loop: For) -> bool:
    stores = (stmt for stmt in statements(loop.body) if isinstance(stmt, Store))
    return loop.kind is LoopKind.SERIAL and any(not mentions(store.indices, loop.var) for store in stores)


def _promoted(loop: For, before: Sequence[Stmt], nests: LoopContext) -> Body:
    """The loop must not touch an element where it did not before, unless that has only just been written."""
    inside, nest = Accesses([loop]), perfect(loop, nests.facts)
    written = {
        _key(stmt, nests)
        for stmt in takewhile(lambda s: isinstance(s, Store), reversed(before))
        if isinstance(stmt, Store) and stmt.predicate is None
    }
    slots: dict[Hashable, Access] = {}
    for memory, accesses in inside.by_memory.items():
        if memory not in inside.defined and any(access.writes for access in accesses):
            found = _slots(accesses, inside, nests)
            if all(key in written or _is_always_read(first, nest, nests) for key, first in found.items()):
                slots |= found
    if not slots or not nests.facts.exact(loop.stop).is_stable:
        return (loop,)
    elements = {key: Load(access.buffer, access.node.indices) for key, access in slots.items()}
    variables = {key: Var(f"{load.buffer.name}_acc", load.dtype, mutable=True) for key, load in elements.items()}

    def rule(node: Node) -> Node | None:
        var = variables.get(_key(node, nests)) if isinstance(node, Load | Store) else None
        return Assign(node.value, var, span=node.span) if isinstance(node, Store) and var is not None else var

    result = (
        *(Local(elements[key], var) for key, var in variables.items()),
        rewrite(loop, rule),
        *(Store(var, elements[key].buffer, elements[key].indices) for key, var in variables.items()),
    )
    may_be_empty = [each.stop for each in nest if nests.facts.interval(each.stop)[0] <= 0]
    if written >= slots.keys() or not may_be_empty:
        return result
    return (If(build.all_of(build.apply(ops.GT, stop, IntImm(0, stop.dtype)) for stop in may_be_empty), result),)


def _slots(accesses: list[Access], inside: Accesses, nests: LoopContext) -> dict[Hashable, Access]:
    """The first access of each element that the accesses touch, if they all stay in place."""
    facts, slots = nests.facts, dict[Hashable, Access]()
    for access in accesses:
        forms = [facts.form(index) for index in access.node.indices]
        stays = all(form.is_stable and inside.defined.isdisjoint(form.variables) for form in forms)
        if not stays or access.buffer is not accesses[0].buffer or access.node.predicate is not None:
            return {}
        if any(loop.kind is not LoopKind.SERIAL for loop in access.place.loops):
            return {}
        slots.setdefault(_key(access.node, nests), access)
    if len(slots) > _MAX_SLOTS:
        return {}
    return slots if all(_are_apart(a.node, b.node, nests) for a, b in combinations(slots.values(), 2)) else {}


def _is_always_read(first: Access, nest: list[For], nests: LoopContext) -> bool:
    """Whether each turn of the whole nest starts by reading the element."""
    own = Accesses([first.stmt]).by_memory[first.memory] if isinstance(first.stmt, Store) else []
    is_read = any(not a.writes and not a.place.guards and _key(a.node, nests) == _key(first.node, nests) for a in own)
    return is_read and not first.place.guards and list(first.place.loops) == nest


def _are_apart(a: Load | Store, b: Load | Store, nests: LoopContext) -> bool:
    for x, y in zip(map(nests.facts.lane_forms, a.indices), map(nests.facts.lane_forms, b.indices), strict=True):
        gaps = [(first - second).value or 0 for first in x for second in y]  # one that is not known may be 0
        is_apart = gaps and (min(gaps) > 0 or max(gaps) < 0) and max(map(abs, gaps)) < 2**31  # or it may wrap to 0
        if is_apart and not a.buffer.strides:
            return True
    return False


def _key(access: Load | Store, nests: LoopContext) -> Hashable:
    return access.buffer, tuple((nests.facts.exact(index).key, index.dtype.lanes) for index in access.indices)
