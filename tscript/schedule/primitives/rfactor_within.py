"""`rfactor_within`: `rfactor` for plain loops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tscript.analysis.accesses import Access
from tscript.analysis.accumulations import accumulation, identity
from tscript.analysis.nests import nested
from tscript.core.dtypes import INT64
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Body,
    Buffer,
    Expr,
    For,
    IntImm,
    Load,
    LoopKind,
    Node,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite
from tscript.ops.records import Op
from tscript.schedule.counting import if_entered, require_unit_step
from tscript.schedule.errors import ScheduleError, conflict, refusal
from tscript.schedule.fission import slot_of, slots
from tscript.schedule.handles import Loop
from tscript.schedule.legality import commit_keeping_kinds, require_no_break, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.stages import require_no_new_unwritten_reads
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import ceiling, counted
from tscript.transforms.substitute import free_variables

_LINE_BYTES = 128  # two lines, which a prefetcher takes together


@primitive()
def rfactor_within(sch: State, loop: Loop, outer: Loop) -> None:
    """`rfactor` for plain loops, with the partial results started before `outer` and combined after it.

        for ko, ki in T.grid(n, 4):          for ki in range(4): s_rf[ki] = 0
            s += A[ko, ki]                   for ko, ki in T.grid(n, 4): s_rf[ki] += A[ko, ki]
                                             s += (s_rf[0] + s_rf[2]) + (s_rf[1] + s_rf[3])

    This regroups the terms, as `rfactor` does. Where an index moves, as a histogram's does, the whole axis is copied.
    """
    site, within = sch.loop(loop), sch.loop(outer)
    if within.stmt not in site.path:
        raise refusal(f"the loop over `{within.stmt.var.name}` is not around the other", within.stmt)
    factored(sch, site, within, 0, starts_inside=within.stmt is site.stmt)


@dataclass
class Sum:
    """An accumulation that a loop carries. `moving` has the dimensions whose index is not one for all of its terms."""

    op: Op
    first: Access
    moving: list[int]


def sums_of(site: Site[For], outer: Site[For]) -> list[Sum]:
    """The sums that the loop carries. It must carry nothing else, and the rest of `outer` must not use them."""
    scope, facts = outer.scope, outer.facts
    own, found = set(scope.inside.made_by(site.stmt)), []
    for carried in site.scope.carried(site.stmt):
        accesses = scope.inside.groups[memory := carried.first.memory]
        op, first = accumulation(facts, accesses), accesses[0]
        is_direct = (
            all(a.node.buffer is a.buffer and not a.elements for a in accesses) and memory not in scope.inside.escaped
        )
        if (
            op is None
            or not is_direct
            or memory in scope.inside.defined
            or not own.issuperset(accesses)
            or first.buffer.dtype.is_vector
        ):
            raise conflict(carried, f"`{first.buffer.name}` is used for more than one sum, product or extreme")
        forms = [{facts.exact(a.indices[n]).key for a in accesses} for n in range(len(first.indices))]
        stays = [
            len(keys) == 1
            and facts.form(index).is_stable
            and scope.inside.defined.isdisjoint(free_variables(index))
            and (
                all(a.place.gate is None and a.place.loops[-1] is site.stmt for a in accesses)
                or facts.is_within(facts.exact(index), size)
            )
            for keys, index, size in zip(forms, first.indices, first.buffer.shape, strict=True)
        ]
        found.append(Sum(op, first, [n for n, each in enumerate(stays) if not each]))
    if not found:
        raise refusal(f"the loop over `{site.stmt.var.name}` accumulates nothing", site.stmt)
    return found


def outermost_accumulating(site: Site[For]) -> Site[For]:
    """The last loop around this one, or itself, that only adds more terms to the same results."""
    best, moving = site, [each.moving for each in sums_of(site, site)]
    for loop in reversed(site.loops):
        try:
            if [each.moving for each in sums_of(site, site.up(loop))] != moving:
                break
            _size(site, site.up(loop))
        except ScheduleError:
            break
        best = site.up(loop)
    return best


def _size(site: Site[For], outer: Site[For]) -> Expr:
    size = slots(site.stmt, outer.facts)
    if not outer.scope.inside.defined.isdisjoint(free_variables(size)) or not outer.facts.form(size).is_stable:
        raise refusal(f"the count of the loop over `{site.stmt.var.name}` is not known ahead", site.stmt)
    return size


def factored(sch: State, site: Site[For], outer: Site[For], factor_axis: int, *, starts_inside: bool = False) -> Buffer:
    """Do the rewrite of `rfactor_within`, and give the first buffer of partial results."""
    loop, facts = site.stmt, outer.facts
    require_unit_step(loop)
    for each in site.path[len(outer.around) :]:
        if isinstance(each, For):
            require_no_break(each)
            if not all(facts.form(end).is_stable for end in (each.start, each.stop)):
                raise refusal(f"the bounds of the loop over `{each.var.name}` read data or may fail", each)
    require_seen(outer, outer.scope.inside)
    sums, size = sums_of(site, outer), _size(site, outer)
    partials = {each.first.memory: _Partial(each, size, factor_axis, is_padded=starts_inside) for each in sums}

    def rule(node: Node) -> Node | None:
        if isinstance(node, Assign) and isinstance(node.var, Load):
            return Store(node.value, node.var.buffer, node.var.indices, span=node.span)
        if isinstance(node, Load | Store) and (partial := partials.get(node.buffer.data)):
            element = partial.at(slot_of(loop), [node.indices[n] for n in partial.sum.moving])
            return node.replace(buffer=element.buffer, indices=element.indices)
        return (
            partials[node].at(slot_of(loop), [])
            if isinstance(node, Var) and node.mutable and node in partials
            else None
        )

    changed, started = rewrite(loop, rule), size
    if starts_inside:  # there may be more slots than turns, and only a turn starts its slot
        started = facts.canonical(build.cast(loop.stop, INT64) - build.cast(loop.start, INT64))
        # Single elements start last, since `promote` looks for a store just before a loop.
        ordered = sorted(partials.values(), key=lambda each: not each.shape)
        changed = changed.replace(body=(*(s for each in ordered for s in each.started(slot_of(loop))), *changed.body))
    body = (
        *(AllocBuffer(each.buffer) for each in partials.values()),
        *(stmt for each in partials.values() if not starts_inside for stmt in each.started()),
        *outer.with_inner(site, changed),
        *(stmt for each in partials.values() for stmt in each.combined(started)),
    )
    if any(each.first.indices for each in sums):  # an element may not exist unless a term comes to it
        for each in (loop, outer.stmt):
            if outer.scope.inside.defined.isdisjoint(free_variables((each.start, each.stop))):
                body = if_entered(each, facts, body)
    func = outer.replaced(*body)
    require_no_new_unwritten_reads(outer, func, partials)
    if any(each.moving for each in sums):
        commit_keeping_kinds(sch, func, body)
    else:
        sch.commit(func)
    return next(iter(partials.values())).buffer


class _Partial:
    def __init__(self, total: Sum, size: Expr, factor_axis: int, *, is_padded: bool) -> None:
        self.sum, self.size, self.old = total, size, total.first.buffer
        rank = len(self.old.shape)
        if not -rank - 1 <= factor_axis <= rank:
            raise refusal(f"`factor_axis` must be from {-rank - 1} to {rank}, not {factor_axis}", total.first.stmt)
        self.axis = sum(n < factor_axis % (rank + 1) for n in total.moving)
        self.shape = [build.cast(self.old.shape[n], INT64) for n in total.moving]
        shape = (*self.shape[: self.axis], size, *self.shape[self.axis :])
        if is_padded and self.shape:  # so that no two threads write one cache line
            per_line = _LINE_BYTES // self.old.dtype.bytes
            shape = (*shape[:-1], ceiling(shape[-1], per_line) * per_line)
        self.buffer = build.new_buffer(f"{self.old.name}_rf", shape, self.old.dtype)

    def at(self, slot: Expr, indices: list[Expr]) -> Load:
        return Load(self.buffer, (*indices[: self.axis], slot, *indices[self.axis :]))

    def _loops(self, count: Expr) -> list[For]:
        loops = [counted("part", count, lambda _: ()), *(counted("each", size, lambda _: ()) for size in self.shape)]
        return [*loops[:-1], loops[-1].replace(kind=LoopKind.VECTORIZED)]

    def started(self, slot: Expr | None = None) -> Body:
        """The statements that initialise the partial result of one slot, or of all slots."""
        parts, *loops = self._loops(self.size)
        element = self.at(parts.var if slot is None else slot, [each.var for each in loops])
        store = Store(identity(self.sum.op, element.dtype), self.buffer, element.indices)
        return nested([parts, *loops] if slot is None else loops, (store,))

    def combined(self, count: Expr) -> Iterator[Stmt]:
        """The statements that combine the partial results. A power of two is folded by halves, which vectorize."""
        op = self.sum.op
        while not self.shape and isinstance(count, IntImm) and count.value > 1 and not count.value & (count.value - 1):
            (loop,) = self._loops(count := IntImm(count.value // 2, INT64))
            low, high = self.at(loop.var, []), self.at(loop.var + count, [])
            yield loop.replace(body=(Store(build.call(op, low, high), self.buffer, low.indices),))
        loops = self._loops(count)
        slot, *indices = (each.var for each in loops)
        moving = dict(zip(self.sum.moving, indices, strict=True))
        place = tuple(moving.get(n, index) for n, index in enumerate(self.sum.first.indices))
        term, total = self.at(slot, list(indices)), self.old.data
        if isinstance(total, Var) and total.mutable:
            update: Stmt = Assign(build.call(op, total, term), total)
        else:
            update = Store(build.call(op, Load(self.old, place), term), self.old, place)
        yield from nested([loops[0].replace(kind=LoopKind.SERIAL), *loops[1:]], (update,))
