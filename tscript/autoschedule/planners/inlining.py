"""Computes a temporary's elements where they are read, if each is read once or is cheap to compute again."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import mentions
from tscript.autoschedule.estimates import work
from tscript.autoschedule.plan import Plan, is_parallel, loops_in, size_of
from tscript.nodes import AllocBuffer, Call, For, IntImm, Store
from tscript.schedule.primitives.inline import inline
from tscript.schedule.sites import Site
from tscript.transforms.substitute import free_variables

_CHEAP = 6  # operations, in all of the copies that inlining makes
_LONG_ROW = 16  # elements
_MAX_NODES = 600


def inline_temporaries(plan: Plan) -> None:
    for site in plan.loops():
        store = _only_store(site.stmt)
        if store is None or not any(isinstance(s, AllocBuffer) and s.buffer is store.buffer for s in site.siblings):
            continue
        uses = Accesses(site.siblings[site.position + 1 :]).by_memory.get(store.buffer.data, [])
        are_open = all(plan.is_open(loop) for use in uses for loop in use.place.loops)
        if uses and are_open and not any(use.writes for use in uses) and _pays(site, store, uses):
            plan.tries(inline, plan.sch, site.stmt)


def _only_store(loop: For) -> Store | None:
    nest = list(loops_in(loop))
    if any(len(each.body) != 1 or is_parallel(each) for each in nest) or not isinstance(
        store := nest[-1].body[0], Store
    ):
        return None
    return store if size_of(store) < _MAX_NODES else None


def _pays(site: Site[For], store: Store, reads: list[Access]) -> bool:
    if any(not all(mentions(access.node, loop.var) for loop in access.place.loops) for access in reads):
        return False  # an element is read in many iterations
    if any(len(access.place.loops) > len(access.node.indices) for access in reads):
        return len(reads) == 1 and _pads_whole_rows(store)  # a window slides over it
    return len(reads) == 1 or (work((store,), site.facts).constant - 2) * len(reads) <= _CHEAP


def _pads_whole_rows(store: Store) -> bool:
    """Whether the store is a copy under a condition that is the same along a row, and so is cheap to inline."""
    if not isinstance(value := store.value, Call) or value.op is not ops.IF_THEN_ELSE or not store.indices:
        return False
    condition, *arms = value.args
    is_copy = not any(isinstance(arm, Call) for arm in arms)
    is_long = not isinstance(length := store.buffer.shape[-1], IntImm) or length.value >= _LONG_ROW
    return is_copy and is_long and not mentions(condition, *free_variables(store.indices[-1]))
