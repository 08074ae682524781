"""Computes a temporary's elements where they are read, if each is read once or is cheap to compute again."""

from __future__ import annotations

from functools import cache

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import mentions, perfect, work
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import (
    AllocBuffer,
    Body,
    Buffer,
    Call,
    Expr,
    For,
    IntImm,
    Load,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.substitute import free_variables, refresh

_CHEAP = 6  # operations, in all of the copies that inlining makes
_LONG_ROW = 16  # elements
_MAX_NODES = 600


@optimization
def inline_temporaries(nests: LoopContext) -> PrimFunc:
    return nests.rewrite_bodies(_Inliner(nests).inlined)


class _Inliner:
    def __init__(self, nests: LoopContext) -> None:
        self.nests, self.facts = nests, nests.facts
        self.accesses = cache(lambda stmt: Accesses([stmt]))

    def inlined(self, body: Body) -> Body:
        own = {stmt.buffer for stmt in body if isinstance(stmt, AllocBuffer)}
        position = 0
        while own and position < len(body):
            store = self._definition(body[position], own)
            if store and (changed := self._without(body, position, store)) is not None:
                body = changed
            else:
                position += 1
        return body

    def _definition(self, loop: Stmt, own: set[Buffer]) -> Store | None:
        """The store of a nest that gives each element of a temporary its value."""
        if not isinstance(loop, For):
            return None
        nest = perfect(loop, self.facts)
        store, *others = nest[-1].body or (None,)
        if others or not isinstance(store, Store) or store.buffer not in own or not self.nests.is_plain(loop):
            return None
        counts: dict[Expr, object] = {each.var: self.facts.exact(each.stop).key for each in nest}
        for index, size in zip(store.indices, store.buffer.shape, strict=True):
            is_unit = isinstance(index, IntImm) and self.facts.exact(size).value == 1
            if not is_unit and counts.pop(index, None) != self.facts.exact(size).key:
                return None
        nodes = list(walk(store.value))
        is_settled = can_drop(store.value) and not any(isinstance(node, Var) and node.mutable for node in nodes)
        return store if not counts and is_settled and len(nodes) < _MAX_NODES else None

    def _without(self, body: Body, position: int, store: Store) -> Body | None:
        memory, producer = store.buffer.data, body[position]
        users = [n for n, stmt in enumerate(body) if self.accesses(stmt).touches(memory)]
        if users[0] != position or len(users) < 2 or len(self.accesses(producer).by_memory[memory]) > 1:
            return None
        span = body[position + 1 : users[-1] + 1]
        reads = [access for stmt in span for access in self.accesses(stmt).by_memory.get(memory, ())]
        if any(access.writes or access.buffer is not store.buffer or not can_drop(access.node) for access in reads):
            return None
        inputs = set(self.accesses(producer).by_memory)
        for stmt in span:
            if any(access.writes and access.memory in inputs for access in self.accesses(stmt)):
                return None
            if not isinstance(stmt, AllocBuffer) and not self.nests.is_plain(stmt):
                return None
        if not self._pays(store, reads):
            return None

        def computed(node: Node) -> Expr | None:
            if not isinstance(node, Load) or node.buffer is not store.buffer:
                return None
            pairs = zip(store.indices, node.indices, strict=True)
            return refresh(
                store.value, {var: build.cast(index, var.dtype) for var, index in pairs if isinstance(var, Var)}
            )

        self.nests.say(producer, f"inlined `{store.buffer.name}` where it is read")
        return (*body[:position], *rewrite(span, computed), *body[users[-1] + 1 :])

    def _pays(self, store: Store, reads: list[Access]) -> bool:
        if any(not all(mentions(access.node, loop.var) for loop in access.place.loops) for access in reads):
            return False  # an element is read in many iterations
        if any(len(access.place.loops) > len(access.node.indices) for access in reads):
            return len(reads) == 1 and _pads_whole_rows(store)  # a window slides over it
        cost = work((store,), self.facts, set()).constant - 2
        return len(reads) == 1 or cost * len(reads) <= _CHEAP


def _pads_whole_rows(store: Store) -> bool:
    """Whether it copies under a condition that is one for all of a vector's lanes, and so costs almost nothing."""
    if not isinstance(value := store.value, Call) or value.op is not ops.IF_THEN_ELSE or not store.indices:
        return False
    condition, *arms = value.args
    is_copy = not any(isinstance(arm, Call) for arm in arms)
    is_long = not isinstance(length := store.buffer.shape[-1], IntImm) or length.value >= _LONG_ROW
    return is_copy and is_long and not mentions(condition, *free_variables(store.indices[-1]))
