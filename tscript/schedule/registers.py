"""The elements that a loop can keep in variables."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise, takewhile

from tscript.analysis.accesses import Access
from tscript.analysis.dataflow import is_covered
from tscript.arith.analyzer import Analyzer
from tscript.nodes import AllocBuffer, Assign, Body, Expr, For, If, IntImm, Let, Load, Local, Node, Store, Var, build
from tscript.nodes.traversal import rewrite
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import is_entered
from tscript.schedule.legality import CONCURRENT
from tscript.schedule.sites import Site
from tscript.transforms.substitute import free_variables

_MAX_SLOTS = 32
_MOST_PROVED = 4  # with more elements, their pairs are too many for isl, and ranges alone must tell them apart


def in_variables(site: Site[For]) -> Body | None:
    """The loop with the elements that it updates kept in variables, loaded before and stored after; or None."""
    facts, inside, loop = site.facts, site.scope.inside, site.stmt
    slots: dict[Hashable, Load] = {}
    conditions: dict[Hashable, Expr] = {}
    for memory in (each for each in inside.by_memory if each in inside.written and each not in inside.defined):
        for key, accesses in ({} if memory in inside.escaped else _slots(site, inside.by_memory[memory])).items():
            needed = _when_safe(site, accesses)
            # Where a condition fails the loop is skipped, so it must be one under which the loop does nothing.
            if needed is not None:
                slots[key] = Load(accesses[0].buffer, accesses[0].node.indices)
                conditions |= {facts.form(each).key: each for each in needed}
    if not slots or not has_stable_bounds(loop, facts):
        return None
    variables = {key: Var(f"{load.buffer.name}_acc", load.dtype, mutable=True) for key, load in slots.items()}

    def rule(node: Node) -> Node | None:
        var = variables.get(_key(node, facts)) if isinstance(node, Load | Store) else None
        return Assign(node.value, var, span=node.span) if isinstance(node, Store) and var is not None else var

    result = (
        *(Local(slots[key], var, span=loop.span) for key, var in variables.items()),
        rewrite(loop, rule),
        *(Store(var, slots[key].buffer, slots[key].indices, span=loop.span) for key, var in variables.items()),
    )
    return (If(build.all_of(conditions.values()), result, span=loop.span),) if conditions else result


def _slots(site: Site[For], accesses: list[Access]) -> dict[Hashable, list[Access]]:
    """The accesses of each written element that stays in place, and that no other access can meet."""
    facts, scope = site.facts, site.scope
    groups: dict[Hashable, list[Access]] = {}
    for access in accesses:
        groups.setdefault(_key(access.node, facts), []).append(access)

    def stays(access: Access) -> bool:
        node = access.node
        is_plain = (
            node.buffer is access.buffer and node.predicate is None and len(node.indices) == len(node.buffer.shape)
        )
        is_fixed = scope.inside.defined.isdisjoint(free_variables(node.indices))
        is_serial = not any(loop.kind in CONCURRENT for loop in access.place.loops)
        return is_plain and is_fixed and is_serial and all(facts.form(index).is_stable for index in node.indices)

    found = {key: group for key, group in groups.items() if all(map(stays, group)) and any(a.writes for a in group)}
    if len(found) > _MAX_SLOTS:
        return {}

    def is_apart(group: list[Access]) -> bool:
        others = [each for each in accesses if each not in group]
        if len(found) <= _MOST_PROVED:
            return not scope.among(group, others, [{}])
        return all(scope.equal_counters(group[0], each) is None for each in others)

    return {key: group for key, group in found.items() if is_apart(group)}


def _when_safe(site: Site[For], accesses: list[Access]) -> list[Expr] | None:
    """The conditions under which the element may be loaded and stored though the loop might not have done so."""
    facts, first = site.facts, accesses[0]
    key = _key(first.node, facts)
    recent = takewhile(lambda stmt: isinstance(stmt, Store | Let | Local), reversed(site.siblings[: site.position]))
    if any(isinstance(stmt, Store) and stmt.predicate is None and _key(stmt, facts) == key for stmt in recent):
        return []
    if _is_own(site, first):
        return []
    loops = first.place.loops
    is_perfect = all(outer.body == (inner,) for outer, inner in pairwise(loops))
    is_stored = any(each.writes and each.place == first.place for each in accesses)
    if first.writes or first.place.gate or not is_perfect or not is_stored or site.scope.inside.failing:
        return None
    if not all(has_stable_bounds(each, facts) for each in loops):
        return None
    runs = [test for each in loops if not isinstance(test := is_entered(each, facts), IntImm)]
    return runs if site.scope.inside.defined.isdisjoint(free_variables(tuple(runs))) else None


def _is_own(site: Site[For], access: Access) -> bool:
    """Whether the element exists and has a value, and no other thread can be using it."""
    facts, node = site.outside(), access.node
    for index, size in zip(node.indices, node.buffer.shape, strict=True):
        if not (ends := facts.lane_forms(index)) or not all(facts.is_within(end, size) for end in ends):
            return False
    if node.buffer in facts.parameters:
        return not any(each.kind in CONCURRENT for each in site.loops)
    places = (site.up(stmt) for stmt in reversed(site.path))
    owner = next((each for each in places if any(_allocates(s, access.memory) for s in each.siblings)), None)
    if owner is None or any(each.kind in CONCURRENT for each in site.loops if each not in owner.loops):
        return False
    if any(
        isinstance(stmt, Store) and stmt.predicate is None and _key(stmt, facts) == _key(node, facts)
        for stmt in site.siblings[: site.position]
    ):
        return True
    element = Load(node.buffer, node.indices)
    probe = Let(element, Var("probe", element.dtype))
    body = (*owner.siblings[: owner.position], *owner.with_inner(site, probe))
    scope = owner.beside(owner.siblings[0]).scope_of(body)
    writes = [each for each in scope.inside.by_memory[access.memory] if each.writes]
    return is_covered(scope, scope.inside.made_by(probe)[-1], writes)


def _allocates(stmt: Node, memory: Expr) -> bool:
    return (stmt.buffer.data if isinstance(stmt, AllocBuffer) else getattr(stmt, "var", None)) is memory


def _key(access: Load | Store, facts: Analyzer) -> Hashable:
    return access.buffer, tuple((facts.exact(index).key, index.dtype.lanes) for index in access.indices)
