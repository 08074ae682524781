"""A stage: a block whose axes alone say what it computes, so that it can be given other loops.

Nothing that the block declares is trusted. Which of its axes are independent is proved, and so is what its loops cover.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from tscript.analysis.accesses import Access, Accesses, Place
from tscript.analysis.control import leaves_early
from tscript.analysis.dataflow import exposed_read
from tscript.analysis.dependences import Dependences
from tscript.analysis.nests import mentions, perfect
from tscript.analysis.relations import Relations
from tscript.arith import solver
from tscript.arith.analyzer import Analyzer
from tscript.nodes import (
    Axis,
    Block,
    Body,
    Buffer,
    Expr,
    For,
    If,
    IntImm,
    PrimFunc,
    Stmt,
    Store,
    Var,
    While,
    build,
    to_map,
)
from tscript.nodes.traversal import bodies, statements
from tscript.schedule.bindings import stable_bindings
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import IMPLICIT, is_implicit, labelled
from tscript.schedule.legality import allocation_of, require_seen
from tscript.schedule.nesting import nest_over
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.transforms.simplify import without_dead_code
from tscript.transforms.substitute import defined_variables, free_variables, refresh, substitute


def outputs_of(site: Site[Stmt]) -> set[Expr]:
    inside = site.scope.inside
    return inside.written - inside.defined


def is_in_range(facts: Analyzer, access: Access) -> bool:
    with facts.scope():
        for condition, holds in access.place.guards:
            facts.learn(condition, holds)
        pairs = zip(access.indices, access.buffer.shape, strict=True)
        return all(facts.is_within(facts.exact(index), size) for index, size in pairs)


def unit_of(site: Site[Stmt], depth: int) -> Site[Stmt]:
    """The statement that a block's handle means, below `depth`: in plain loops, the nest that writes nothing else."""
    if isinstance(site.stmt, Block) and site.stmt.axes:
        return site
    while len(site.around) > depth and (parent := site.parent) is not None:
        if isinstance(parent.stmt, Block) and is_implicit(parent.stmt) and parent.stmt.axes:
            return parent
        memories = outputs_of(site).intersection(site.scope.inside.by_memory)
        if not isinstance(parent.stmt, For | If) or not outputs_of(parent) <= memories:
            break
        site = parent
    return site


class Stage:
    """`depth` counts the statements around it that stay around it. `top` is the one below those."""

    def __init__(self, sch: State, site: Site[Block], depth: int) -> None:
        self.name = site.stmt.name
        unit = unit_of(site, depth)
        is_ready = isinstance(unit.stmt, Block) and unit.stmt.axes
        self.site = unit.up(unit.stmt) if isinstance(unit.stmt, Block) and is_ready else _lifted(sch, unit, depth)
        self.block = self.site.stmt
        self.top = self.site.up(self.site.path[depth])
        self.scope, self.facts = self.top.scope, self.top.facts
        require_seen(self.top, self.scope.inside)
        if leaves_early((self.top.stmt,)) or any(leaves_early(each.body) for each in self.site.loops):
            raise refusal(f"a loop around `{self.name}` may end early", self.top.stmt)
        own = {axis.var for axis in self.block.axes}
        parts = (*self.block.body, *(end for axis in self.block.axes for end in (axis.start, axis.stop)))
        for var in self.scope.inside.defined.intersection(free_variables(parts)) - own:
            raise refusal(f"`{self.name}` uses `{var.name}`, which only its own loops have", self.block)
        self.accesses = self.scope.inside.made_by(*self.block.body)
        inner = set(defined_variables(self.block))
        self.writes = [each for each in self.accesses if each.writes and each.memory not in inner]
        self.outputs = {each.memory for each in self.writes}
        self.reads = [each for each in self.accesses if each.memory not in self.outputs | inner]
        if not self.writes:
            raise refusal(f"`{self.name}` writes nothing", self.block)
        mine = set(self.accesses)
        self.others = [each for each in self.scope.inside.all if each not in mine]

    @cached_property
    def _whole(self) -> tuple[Dependences, list[For]]:
        """The dependences and the loops of the block alone, in a nest over its axes."""
        nest = nest_over(self.block, [None] * len(self.axes), self.top.outside(), keeps_units=True)
        loops = [each for each in statements(nest) if isinstance(each, For)][: len(self.axes)]
        return self.top.scope_of(nest), loops

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.block.axes

    @cached_property
    def ordered(self) -> list[Axis]:
        """The axes along which its iterations depend on each other, as those of a reduction do."""
        scope, loops = self._whole
        return [axis for axis, loop in zip(self.axes, loops, strict=True) if any(scope.carried(loop))]

    @property
    def reads_old_output(self) -> bool:
        return any(exposed_read(self._whole[0], memory) for memory in self.outputs)

    def is_safe_everywhere(self) -> bool:
        """Whether the block can fail at no point of its axes."""
        scope = self._whole[0]
        return not scope.inside.failing and all(is_in_range(scope.facts, access) for access in scope.inside)

    def require_temporary_outputs(self) -> None:
        """The stage must write only temporaries, and never read their old values."""
        for write in self.writes:
            if not allocation_of(self.top, write.memory) or write.memory in self.scope.inside.escaped:
                raise refusal(f"`{self.name}` writes `{write.buffer.name}`, which is not a temporary", write.stmt)
            require_distinct_elements(self.top, write.buffer)
        if self.reads_old_output:
            raise refusal(f"`{self.name}` reads what `{self.writes[0].buffer.name}` held before it", self.block)

    def instances(self, relations: Relations) -> Any:
        """The isl map from the iterations of the stage's loops to the values of its axes."""
        return relations.touched(self.point(self.site, len(self.top.around)))

    def point(self, site: Site[Stmt], depth: int) -> Access:
        """An imagined access at a place of the block, whose indices are its axes."""
        place = Place()
        for owner, child in pairwise((*site.path[depth:], None)):
            if isinstance(owner, For):
                place = Place((*place.loops, owner), place.gate)
            elif isinstance(owner, If):
                place = place.under(owner.condition, child in owner.then)
            elif isinstance(owner, While):
                place = place.under(None, repeats=True)
            elif isinstance(owner, Block) and owner.predicate is not None:
                place = place.under(owner.predicate)
        indices = tuple(axis.var for axis in self.axes)
        return replace(self.accesses[0], place=place, indices=indices, elements=())

    def domain(self, relations: Relations) -> Any:
        return relations.box([(axis.start, axis.stop) for axis in self.axes])

    @cached_property
    def is_plainly_bound(self) -> bool:
        """Whether each axis is one loop, over just its range and in its order, and there is no other."""
        loops, facts = self.site.path[len(self.top.around) : -1], self.facts
        if len(loops) != len(self.axes) or self.block.predicate is not None:
            return False
        ours = [
            part
            for each in loops
            if isinstance(each, For) and each.step is None
            for part in (each.var, each.start, each.stop)
        ]
        theirs = [part for axis in self.axes for part in (axis.value, axis.start, axis.stop)]
        return [facts.exact(part).key for part in ours] == [facts.exact(part).key for part in theirs]

    def covers_domain(self) -> bool:
        """Whether the block's loops give its axes all of their values, and no other."""
        if self.is_plainly_bound:
            return True
        with solver.budget(4):
            relations = Relations(self.scope)
            reached, domain = self.instances(relations).range(), self.domain(relations)
            is_equal = relations.is_subset(domain, reached) and relations.is_subset(reached, domain)
            return is_equal and relations.doubt is None

    def require_in_domain(self) -> None:
        with solver.budget(4):
            relations = Relations(self.scope)
            if not (
                self.is_plainly_bound or relations.is_subset(self.instances(relations).range(), self.domain(relations))
            ):
                raise refusal(f"the loops around `{self.name}` may take its axes out of their ranges", self.block)

    def require_whole_runs(self, *, once: bool = False) -> None:
        """Each visit of the loops to an element must go through all of the ordered axes, in their order.

        With `once`, no element may be visited twice.
        """
        if self.is_plainly_bound or not (self.ordered or once):
            return
        loops = self.site.loops[len(self.top.loops) :]
        moving = [n for n, loop in enumerate(loops) if mentions([axis.value for axis in self.ordered], loop.var)]
        repeats = 0 if once else min(moving, default=len(loops))  # the loops outside a whole run
        outer, axes = [f"o{n}" for n in range(repeats)], [f"a{n}" for n in range(len(self.axes))]
        counters = [*outer, *(f"i{n}" for n in range(len(loops) - repeats))]
        ordered = [name for name, axis in zip(axes, self.axes, strict=True) if axis in self.ordered]
        same = [name for name in (*outer, *axes) if name not in ordered]

        def mapping(source: Sequence[str], target: Sequence[str]) -> Any:
            return solver.read("Map", f"{{ [{', '.join(source)}] -> [{', '.join(target)}] }}")

        with solver.budget(8):
            relations = Relations(self.scope)
            points = mapping(counters, outer).flat_range_product(self.instances(relations))
            run, term = (points.apply_range(mapping((*outer, *axes), names)) for names in (same, ordered))
            terms = self.domain(relations).apply(mapping(axes, ordered))
            is_whole = relations.is_subset(run.range().flat_product(terms), run.flat_range_product(term).range())
            pairs = run.apply_range(run.reverse()).intersect(run.domain().lex_lt_set(run.domain()))
            is_in_order = not ordered or relations.is_subset(pairs, term.lex_lt_map(term))
            is_in_order = is_in_order and (bool(ordered) or pairs.intersect_params(relations.context()).is_empty())
        if relations.doubt or not (is_whole and is_in_order) or any(loop.step is not None for loop in loops):
            problem = (
                "might repeat an iteration"
                if not ordered
                else "might not take its terms once each, in the order of its axes"
            )
            raise refusal(f"the loops around `{self.name}` {problem}", self.block, "place it before you reorder them")

    def without_it(self) -> Body:
        """What is left of `top` without the block."""
        body: Body = ()
        for owner, child in reversed(list(pairwise(self.site.path[len(self.top.around) :]))):
            parts = {
                name: [new for s in part for new in (body if s is child else (s,))]
                for name, part in bodies(owner).items()
            }
            kept = owner.replace(**{name: tuple(part) for name, part in parts.items()})
            body = (kept,) if without_dead_code(tuple(s for part in parts.values() for s in part)) else ()
        return body

    def require_settled_inputs(self) -> None:
        """No other statement in the stage's loops may change an element that the stage has read."""
        writes = [each for each in self.others if each.writes]
        for memory in {each.memory for each in self.reads}.intersection(each.memory for each in writes):
            found = self.scope.ordered((each for each in self.reads if each.memory is memory), writes)
            if found and not self._has_one_value(memory, 0):
                raise conflict(found, f"`{found.first.buffer.name}` changes after `{self.name}` has read it")

    def _has_one_value(self, memory: Expr, depth: int) -> bool:
        """Whether every store of an element, as overlapping tiles make them, has the same value."""
        inside = self.scope.inside
        if memory not in inside.written:
            return True
        stores = {each.stmt for each in inside.groups[memory] if each.writes}
        owner = next((s for s in statements(self.top.stmt) if isinstance(s, Block) and set(s.body) == stores), None)
        if owner is None or len(stores) > 1 or not isinstance(store := owner.body[0], Store) or depth > 8:
            return False
        is_by_index = inside.defined.intersection(free_variables(store.value)) <= set(store.indices)
        read = (each.memory for each in inside.made_by(store) if not each.writes)
        return is_by_index and all(self._has_one_value(each, depth + 1) for each in read)


def _lifted(sch: State, unit: Site[Stmt], depth: int) -> Site[Block]:
    """Plain statements as a block, with an axis for each loop that moves what they write."""
    top = unit.up(unit.path[depth])
    stores = [access for access in unit.scope.inside if access.writes and access.memory in outputs_of(unit)]
    values = stable_bindings((top.stmt,), top.facts)
    site: Site[Any] = unit
    band: list[For] = []
    for loop in perfect(unit.stmt, unit.facts) if isinstance(unit.stmt, For) else ():
        if loop.step is not None or not all(mentions(substitute(each.indices, values), loop.var) for each in stores):
            break
        site = site.down(loop) if band else site
        band.append(loop)
    inner = set(defined_variables(body := band[-1].body if band else (unit.stmt,)))
    body = substitute(body, {var: value for var, value in values.items() if var not in inner})
    loops = [each for each in unit.loops[len(top.loops) :] if mentions(body, each.var)] + band
    axes = tuple(Axis(each.start, each.stop, each.var, each.var.replace()) for each in loops)
    body = substitute(body, {axis.value: axis.var for axis in axes})
    name = stores[0].buffer.name if stores else ""
    block = labelled(Block(name, None, axes, body, attrs=to_map({IMPLICIT: True}), span=unit.stmt.span))
    sch.commit(site.replaced(band[-1].replace(body=(block,)) if band else block))
    return sch.block(sch.block_handle(block))


def require_distinct_elements(site: Site[Stmt], buffer: Buffer) -> None:
    """Strides can put two elements of a buffer in one place."""
    if buffer.strides:
        copy, facts = copy_of(buffer.name, buffer, buffer), site.outside()
        scope = site.scope_of(nest_over(copy, [None] * len(copy.axes), facts, keeps_units=True))
        stores = [each for each in scope.inside if each.writes]
        if scope.ordered(stores, stores):
            raise refusal(f"the strides of `{buffer.name}` may put two of its elements in one place", site.stmt)


def require_written_first(scope: Dependences, memories: Iterable[Expr], problem: str) -> None:
    for memory in memories:
        if read := exposed_read(scope, memory):
            raise refusal(f"`{read.buffer.name}` {problem}", read.stmt)


def require_used_only_in(site: Site[Stmt], rest: Body, memories: Iterable[Access], where: str) -> None:
    """`rest` is the body of a site without the statements that may use the memories."""
    outside = Accesses(site.with_siblings(rest).body)
    for access in memories:
        if outside.touches(access.memory):
            user = next(iter(outside.groups.get(access.memory, [access]))).stmt
            raise refusal(f"`{access.buffer.name}` is also used outside {where}", user)


def require_no_new_unwritten_reads(old: Site[Stmt], func: PrimFunc, memories: Iterable[Expr]) -> None:
    """A temporary that had a value wherever it was read must still have one."""
    temporaries = [memory for memory in set(memories) if allocation_of(old, memory)]

    def exposed(func: PrimFunc, memory: Expr) -> Access | None:
        return exposed_read(Site(func, old.effects, (), func.body[0]).scope_of(func.body), memory)

    for memory in temporaries:
        if (read := exposed(func, memory)) and not exposed(old.func, memory):
            raise refusal(f"elements of `{read.buffer.name}` might then be read before they have a value", read.stmt)


def undeclared(block: Block) -> Block:
    """The block without its declared regions, which a change has made untrue."""
    return block.replace(reads=None, writes=None)


def copy_of(name: str, source: Buffer, target: Buffer) -> Block:
    """A block that copies one element, with its axes not yet bound."""
    axes = tuple(
        Axis(IntImm(0, size.dtype), size, IntImm(0, size.dtype), Var(f"v{n}", size.dtype))
        for n, size in enumerate(source.shape)
    )
    indices = tuple(axis.var for axis in axes)
    return labelled(refresh(Block(name, None, axes, (build.store(target, indices, source[indices]),))))
