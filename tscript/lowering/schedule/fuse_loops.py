"""Joins neighbouring loops of one count that use the same memory, so that each part of it is used while it is near."""

from __future__ import annotations

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.dependences import Dependences, Order
from tscript.analysis.nests import assigned_outside, has_loops, is_independent, mentions, perfect, stride
from tscript.core.trampoline import Task, run
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import AllocBuffer, Body, Evaluate, For, If, PrimFunc, Stmt, Store, Var, build
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import statements, walk
from tscript.ops.records import Effect
from tscript.transforms.substitute import defined_variables, substitute

_MAX_NODES = 1200
_MAX_BETWEEN = 8


@optimization
def fuse_loops(nests: LoopContext) -> PrimFunc:
    return nests.rewrite_bodies(lambda body: run(_fused(body, nests)))


def _fused(body: Body, nests: LoopContext) -> Task[Body]:
    done: list[Stmt] = []
    for stmt in body:
        # What only prepares this loop may go before the previous one.
        start = len(done)
        while start and len(done) - start < _MAX_BETWEEN and _prepares(done[start - 1], nests):
            start -= 1
        first = done[start - 1] if start else None
        if isinstance(stmt, For) and isinstance(first, For) and _commute(first, done[start:]):
            joined = yield _joined(first, stmt, nests)
            if joined is not None:
                done[start - 1 :] = [*done[start:], joined]
                continue
        done.append(stmt)
    return tuple(done)


def _prepares(stmt: Stmt, nests: LoopContext) -> bool:
    """Whether it is a store, an allocation or a check, whose effects are all in the memory that it names."""
    if not all(isinstance(each, Store | AllocBuffer | Evaluate | If) for each in statements(stmt)):
        return False
    is_seen = all(own_effect(n) <= Effect.FAILS and not (isinstance(n, Var) and n.mutable) for n in walk(stmt))
    inside = Accesses([stmt])
    return is_seen and not inside.escaped and all(memory in nests.memory for memory in inside.by_memory)


def _commute(loop: For, between: list[Stmt]) -> bool:
    return not any(Accesses([loop]).touches(memory) for memory in Accesses(between).by_memory)


def _joined(first: For, second: For, nests: LoopContext) -> Task[For | None]:
    facts = nests.facts
    count = facts.exact(first.stop)
    has_same_count = count.is_stable and count.key == facts.exact(second.stop).key
    if not (has_same_count and nests.is_plain(first) and nests.is_plain(second)):
        return None
    moved = first.replace(body=substitute(second.body, {second.var: build.cast(first.var, second.var.dtype)}))
    a, b = Accesses([first]), Accesses([moved])
    if a.by_memory.keys().isdisjoint(b.by_memory) or sum(1 for _ in walk((first, second))) > _MAX_NODES:
        return None
    if mentions(moved, *assigned_outside(first, a)) or mentions(first, *assigned_outside(moved, b)):
        return None
    # The inner loops of the second get new variables, since their bounds may now be other expressions.
    moved = moved.replace(
        body=nests.made(substitute(moved.body, {var: var.replace() for var in defined_variables(moved.body)}))
    )
    if Dependences(facts, Accesses([first, moved])).between(a, Accesses([moved]), [{first.var: Order.EARLIER}]):
        return None
    parts = [part for part in (first, moved) if is_independent(part, facts)]
    joined = first.replace(body=(yield _fused((*first.body, *moved.body), nests)))
    if not _keeps_shape(first, moved, joined, nests) or (len(parts) == 2 and not is_independent(joined, facts)):
        return None
    if len(parts) == 1 and (has_loops(joined.body) or not _only_accumulates(moved if parts[0] is first else first)):
        return None
    nests.say(second, f"fused the loop over `{second.var.name}` with the one before it")
    return joined


def _only_accumulates(loop: For) -> bool:
    return not any(access.writes and mentions(access.node.indices, loop.var) for access in Accesses([loop]))


def _keeps_shape(first: For, second: For, joined: For, nests: LoopContext) -> bool:
    """Fusion by rows must not cost a nest what it gains from having its loops perfectly nested."""
    if len(perfect(joined, nests.facts)) >= max(len(perfect(part, nests.facts)) for part in (first, second)):
        return True
    return not any(_needs_its_nest(access, part, nests) for part in (first, second) for access in Accesses([part]))


def _needs_its_nest(access: Access, rows: For, nests: LoopContext) -> bool:
    loops = access.place.loops
    moving = sum(mentions(access.node, loop.var) for loop in loops)
    if len(loops) > 2 and moving > 1 and not mentions(access.node, rows.var):
        return True  # a register tile would read it once for several rows
    is_along_rows = len(loops) > 1 and stride(access, rows.var, nests.facts) == 1
    return is_along_rows and stride(access, loops[-1].var, nests.facts) not in (0, 1)  # the rows are columns
