"""`carry`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.dependences import Order
from tscript.nodes import Assign, Expr, For, Let, Load, Local, LoopKind, Node, Stmt, Store, Var
from tscript.nodes.traversal import rewrite, statements
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import if_entered, require_unit_step
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import free_variables, substitute


class _Handover(NamedTuple):
    """A store, and the loads of the next iteration that read its value."""

    store: Store
    loads: list[Access]


@primitive()
def carry(sch: State, loop: Loop) -> None:
    """Hand on in a variable what each iteration of a serial loop stores and the next one loads.

    for i in range(8):                    A_last = A[0]
        A[i + 1] = A[i] * 2               for i in range(8):
                                              A_last = A_last * 2
                                              A[i + 1] = A_last
    """
    site = sch.loop(loop)
    old = site.stmt
    require_unit_step(old)
    require_no_break(old, nor_continue=True)
    require_seen(site, site.scope.inside)
    is_plain = old.kind is LoopKind.SERIAL and has_stable_bounds(old, site.facts)
    if not is_plain or not (found := list(_handovers(site))):
        raise refusal(f"no iteration of the loop over `{old.var.name}` is sure to load what the last one stored", old)
    firsts: list[Stmt] = []
    copies: list[Stmt] = []
    kept: dict[Stmt, Var] = {}
    names: dict[Stmt, dict[Node, Var]] = {stmt: {} for stmt in old.body}
    for store, loads in found:
        last = kept[store] = Var(f"{store.buffer.name}_last", store.value.dtype, mutable=True)
        firsts.append(Local(Load(store.buffer, _indices_at(site, loads[0], old.start)), last, span=old.span))
        is_read_after_store = max(_position(site, load) for load in loads) > old.body.index(store)
        if is_read_after_store:
            copies.append(Let(last, last := Var(f"{store.buffer.name}_before", last.dtype), span=old.span))
        for load in loads:
            names[old.body[_position(site, load)]][load.node] = last
    body = copies
    for stmt in old.body:
        new = rewrite(stmt, names[stmt].get)
        if isinstance(new, Store) and stmt in kept:
            body.append(Assign(new.value, kept[stmt], span=new.span))
            new = new.replace(value=kept[stmt])
        body.append(new)
    sch.commit(site.replaced(*if_entered(old, site.facts, (*firsts, old.replace(body=tuple(body))))))


def _handovers(site: Site[For]) -> Iterator[_Handover]:
    loop, scope = site.stmt, site.scope
    inside, same = scope.inside, [{site.stmt.var: Order.SAME}]
    for memory, accesses in inside.by_memory.items():
        if memory not in inside.written or memory in inside.defined or memory in inside.escaped:
            continue
        writes = [each for each in accesses if each.writes]
        next_loads: dict[Hashable, list[Access]] = {}
        for load in (each for each in accesses if not each.writes and _is_followed(site, each)):
            next_loads.setdefault(_key(site, load, loop.var + 1), []).append(load)
        for store in (each for each in writes if each.node in loop.body and _is_followed(site, each)):
            loads = next_loads.get(_key(site, store, loop.var), [])
            if not loads or scope.among([store], [each for each in writes if each.position > store.position], same):
                continue
            loads = [load for load in loads if not scope.among(_writes_before(site, load), [load], same)]
            if loads and _always_runs(site, loads[0]):
                assert isinstance(store.node, Store)
                yield _Handover(store.node, loads)


def _position(site: Site[For], access: Access) -> int:
    """The position of the last statement in the loop's body that makes the access."""
    return max(n for n, stmt in enumerate(site.stmt.body) if any(each is access.stmt for each in statements(stmt)))


def _writes_before(site: Site[For], load: Access) -> list[Access]:
    body, position = site.stmt.body, _position(site, load)
    earlier = site.scope.inside.made_by(*body[: position + (not isinstance(body[position], Store))])
    return [each for each in earlier if each.writes and each.memory is load.memory]


def _is_followed(site: Site[For], access: Access) -> bool:
    """Whether the access is of one element, at most once in an iteration, at an index from the counter alone."""
    node, facts = access.node, site.facts
    is_element = node.buffer is access.buffer and node.predicate is None and not access.elements
    is_once = len(access.place.loops) == 1 and not any(gate.repeats for gate in access.place.gates())
    if not (is_element and is_once and not node.buffer.dtype.is_vector and node.buffer.dtype.is_number):
        return False
    own = site.scope.inside.defined & set(free_variables(_indices_at(site, access, site.stmt.var)))
    return own == {site.stmt.var} and all(facts.form(index).is_stable for index in node.indices)


def _always_runs(site: Site[For], load: Access) -> bool:
    """Whether the first iteration reaches it, so that it may be done before the loop."""
    return load.place.gate is None and not Accesses(site.stmt.body[: _position(site, load) + 1]).failing


def _indices_at(site: Site[For], access: Access, counter: Expr) -> tuple[Expr, ...]:
    spelled_out = tuple(site.facts.exact(index).expr(index.dtype) for index in access.node.indices)
    return substitute(spelled_out, {site.stmt.var: counter})


def _key(site: Site[For], access: Access, counter: Expr) -> Hashable:
    return access.buffer, tuple(site.facts.exact(index).key for index in _indices_at(site, access, counter))
