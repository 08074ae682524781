"""The conditions that several primitives share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.control import jumps
from tscript.analysis.dataflow import exposed_read
from tscript.analysis.dependences import Dependence, Dependences
from tscript.analysis.effects import Effects
from tscript.nodes import (
    Allocate,
    AllocateConst,
    AllocBuffer,
    Assign,
    Body,
    Break,
    Expr,
    For,
    LoopKind,
    PrimFunc,
    Return,
    Stmt,
)
from tscript.nodes.traversal import statements
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.sites import Site, paths
from tscript.schedule.state import State
from tscript.transforms.widen.accumulations import carried_variables, is_regroupable

CONCURRENT = (LoopKind.PARALLEL, LoopKind.VECTORIZED, LoopKind.THREAD_BINDING)


def require_no_break(loop: For, *, nor_continue: bool = False) -> None:
    for jump in jumps(loop.body):
        if nor_continue or isinstance(jump, Break):
            raise refusal(f"the loop over `{loop.var.name}` has a `{type(jump).__name__.lower()}`", jump)


def require_seen(site: Site[Stmt], inside: Accesses) -> None:
    """Refuse statements with effects that their accesses do not show, since their order cannot be judged."""
    for node in inside.opaque:
        what = "this leaves the function" if isinstance(node, Return) else "the effects of this are not known"
        raise refusal(f"{what}, so nothing may move past it", node)
    for jump in jumps(inside.roots):
        raise refusal(f"this `{type(jump).__name__.lower()}` skips what follows, so nothing may move past it", jump)
    owned: set[Expr] = {param.buffer.data for param in site.func.params if param.buffer} | inside.depths.keys()
    if raw := inside.by_memory.keys() - owned:
        raw -= {memory for stmt in site.earlier() for memory in _allocated(stmt)}
        raw -= {stmt.var for stmt in statements(site.func) if isinstance(stmt, AllocateConst)} if raw else set()
    if raw and len(inside.by_memory) > 1 and not inside.written.isdisjoint(inside.by_memory):
        access = next(each for each in inside if each.memory in raw)
        raise refusal(f"`{access.buffer.name}` is a view of a raw pointer, which may overlap anything", access.stmt)


def _allocated(stmt: Stmt) -> list[Expr]:
    return [stmt.buffer.data] if isinstance(stmt, AllocBuffer) else [stmt.var] if isinstance(stmt, Allocate) else []


def require_never_before(scope: Dependences, first: Iterable[Access], second: Iterable[Access], change: str) -> None:
    """No access of `first` may meet one of `second` that runs after it."""
    if found := scope.ordered(first, second):
        raise conflict(found, f"{change} could change the order of two accesses of `{found.first.buffer.name}`")


def allocation_of(site: Site[Stmt], memory: Expr) -> AllocBuffer | None:
    """The allocation of a temporary that is in scope here."""
    return next((s for s in site.earlier() if isinstance(s, AllocBuffer) and s.buffer.data is memory), None)


def may_be_private(site: Site[For], memory: Expr) -> bool:
    """Whether each iteration can have a temporary to itself: it writes what it reads, and nothing else uses it."""
    allocation, inside = allocation_of(site, memory), site.scope.inside
    if allocation is None or memory in inside.escaped or Accesses([site.stmt.start, site.stmt.stop]).touches(memory):
        return False
    if Accesses(site.replaced().body).touches(memory):
        return False
    return exposed_read(site.down(site.stmt.body[0]).scope_of(site.stmt.body), memory) is None


def shared_dependences(site: Site[For]) -> Iterator[Dependence]:
    """The dependences that keep the iterations of a loop from running at once."""
    return (found for found in site.carried if not may_be_private(site, found.first.memory))


def require_independent(site: Site[For]) -> None:
    require_no_break(site.stmt)
    require_seen(site, site.scope.inside)
    for found in shared_dependences(site):
        name, buffer = site.stmt.var.name, found.first.buffer.name
        verb = "may depend" if found.first.memory in site.scope.inside.by_memory and not found.is_likely else "depend"
        raise conflict(found, f"the iterations of the loop over `{name}` {verb} on each other through `{buffer}`")
    private = site.scope.inside.defined | {found.first.memory for found in site.carried}
    for stmt in statements(site.stmt.body):
        if isinstance(stmt, Assign) and stmt.var not in private:  # even if only one iteration does
            raise refusal(f"the loop assigns `{stmt.var.name}`, which threads and lanes cannot share", stmt)


def concurrent_loops(func: PrimFunc, effects: Effects) -> Iterator[Site[For]]:
    found = ((around, stmt) for around, stmt in paths(func.body) if isinstance(stmt, For) and stmt.kind in CONCURRENT)
    return (Site(func, effects, around, stmt) for around, stmt in found)


def commit_keeping_kinds(sch: State, func: PrimFunc, changed: Body | None = None) -> None:
    """Commit, unless a parallel or vectorized loop now has a dependence: any, or one in or around what `changed`."""
    old = {site.stmt.var: site for site in concurrent_loops(sch.function(func.name), sch.effects)}
    for site in concurrent_loops(func, sch.effects) if old else ():
        is_near = changed is None or not set(changed).isdisjoint((*site.around, *statements(site.stmt)))
        if not is_near or not (found := list(shared_dependences(site))):
            continue
        before = old.get(site.stmt.var)
        known = {each.first.buffer.name for each in shared_dependences(before)} if before else set()
        for var in carried_variables(site.stmt):
            if before and is_regroupable(var, before.stmt) and not is_regroupable(var, site.stmt):
                known.discard(var.name)  # the lanes could each have a copy of it, and no longer can
        for each in (each for each in found if each.first.buffer.name not in known):
            loop = f"the {site.stmt.kind.value.replace('_binding', '')} loop over `{site.stmt.var.name}`"
            raise conflict(each, f"the iterations of {loop} would then share `{each.first.buffer.name}`")
    sch.commit(func)
