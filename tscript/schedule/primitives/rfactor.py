"""`rfactor`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from tscript import ops
from tscript.analysis.accesses import is_first_iteration
from tscript.analysis.accumulations import IDEMPOTENT, accumulation, identity
from tscript.analysis.nests import mentions, nested
from tscript.nodes import (
    Axis,
    AxisKind,
    Block,
    Body,
    Call,
    Expr,
    For,
    If,
    Init,
    Let,
    Load,
    LoopKind,
    Node,
    Store,
    Var,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.schedule.bindings import axis_over, counter_of, has_stable_bounds
from tscript.schedule.buffers import with_allocation
from tscript.schedule.counting import is_entered, require_unit_step
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.fission import slots
from tscript.schedule.handles import BlockHandle, Loop, labelled
from tscript.schedule.legality import commit_keeping_kinds, require_no_break, require_seen
from tscript.schedule.primitives.find import as_handles
from tscript.schedule.primitives.rfactor_within import factored, outermost_accumulating
from tscript.schedule.primitives.unswitch import holds_only_at_start
from tscript.schedule.sites import Site
from tscript.schedule.stages import undeclared
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.loops import constant_count
from tscript.transforms.substitute import refresh, substitute

Combiner = Callable[[list[Expr]], Body]  # what adds one value of each partial result into the results


@primitive("RFactor", "loop", "factor_axis")
def rfactor(sch: State, loop: Loop, factor_axis: int) -> BlockHandle:
    """Give each iteration of a loop of a reduction a partial result of its own, and combine those afterwards.

        for ko, ki in T.grid(4, 8):          for ko, ki in T.grid(4, 8): S_rf[ki] += A[ko * 8 + ki]
            S[0] += A[ko * 8 + ki]           for ki in range(8): S[0] += S_rf[ki]

    This regroups the terms, so a result in floats may round differently. The partial results have their new axis at
    `factor_axis`. It gives the block that computes them.
    """
    site = sch.loop(loop)
    blocks = (each for each in site.inside() if isinstance(each.stmt, Block))
    reduction = next((each for each in blocks if any(isinstance(stmt, Init) for stmt in statements(each.stmt))), None)
    if reduction is None:
        partial = factored(sch, site, outermost_accumulating(site), factor_axis)
        stores = (
            each for each in sch.sites(site.func.name) if isinstance(each.stmt, Store) and each.stmt.buffer is partial
        )
        return as_handles(sch, [next(each for each in stores if site.stmt.var in (loop.var for loop in each.loops))])[0]
    block = reduction.stmt
    assert isinstance(block, Block)
    sch.commit(reduction.replaced(_without_names(block)))
    return _Reduction(sch.block(sch.block_handle(block)), sch.loop(loop).stmt).factored(sch, factor_axis)


def _without_names(block: Block) -> Block:
    """`total = C[i] + A[i, k]` and then `C[i] = total`, as one store."""
    match block.body:
        case (init, Let() as named, Store() as store) if store.value is named.var:
            return block.replace(body=(init, substitute(store, {named.var: named.value})))
    return block


class _Reduction:
    """A block with a T.init, in the loops that hold nothing else."""

    def __init__(self, site: Site[Block], loop: For) -> None:
        self.block, self.loop = (block := site.stmt), loop
        self.loops: list[For] = []
        for owner, child in reversed(list(pairwise(site.path))):
            if not isinstance(owner, For) or owner.body != (child,):
                break
            self.loops.insert(0, owner)
        self.reduced = [axis for axis in block.axes if axis.kind is AxisKind.REDUCE]
        self.spatial = [axis for axis in block.axes if axis not in self.reduced]
        unit = loop if constant_count(loop) == 1 else None  # it may have been simplified out of the axes
        self.inner = [e for e in site.loops if e is unit or mentions([axis.value for axis in self.reduced], e.var)]
        if loop not in self.inner or mentions([axis.value for axis in self.spatial], *(e.var for e in self.inner)):
            raise refusal(
                f"the loop over `{loop.var.name}` and the other reduce loops must move reduce axes alone", loop
            )
        if not set(self.inner) <= set(self.loops):
            raise refusal(f"the loops of the reduction must hold nothing but `{block.name}`", block)
        self.outer = [each for each in self.loops if each not in self.inner]
        self.top = site.up(self.loops[0])
        self.facts = self.top.facts
        require_seen(self.top, self.top.scope.inside)
        for each in self.loops:
            require_no_break(each, nor_continue=True)
            require_unit_step(each)
            if not has_stable_bounds(each, self.facts) or mentions(
                (each.start, each.stop), *(e.var for e in self.loops)
            ):
                raise refusal(f"the bounds of the loop over `{each.var.name}` may change as the others run", each)
        init, *update = block.body
        self.firsts = [stmt for stmt in init.body if isinstance(stmt, Store)] if isinstance(init, Init) else []
        self.update, self.stores = tuple(update), [stmt for stmt in update if isinstance(stmt, Store)]
        self._require_plain(init)

    def _require_plain(self, init: Node) -> None:
        """Require that each element is set in the first iteration of the reduce loops, then only updated in place."""
        block, facts, scope = self.block, self.facts, self.top.scope
        is_simple = isinstance(init, Init) and len(self.firsts) == len(init.body) == len(self.stores)
        results = {store.buffer: store for store in self.stores}
        if not is_simple or {each.buffer for each in self.firsts} != results.keys() or len(results) < len(self.stores):
            raise refusal(f"`{block.name}` must start, and then update, one element of each result", block)
        for access in (each for each in scope.inside.all if each.memory in scope.inside.written):
            own = results.get(access.node.buffer)
            is_own = own and [facts.exact(i).key for i in access.node.indices] == [
                facts.exact(i).key for i in own.indices
            ]
            if not is_own or mentions(access.node.indices, *(axis.var for axis in self.reduced)):
                raise refusal(
                    f"`{block.name}` uses `{access.buffer.name}` for more than one running result", access.stmt
                )
        for each in self.outer:
            for found in scope.carried(each):
                raise conflict(found, f"the loop over `{each.var.name}` comes to an element of the result again")
        first = is_first_iteration(block)
        starts = {each.var: each.start for each in self.inner}
        gaps = (facts.exact(substitute(axis.value, starts)) - facts.exact(axis.start) for axis in self.reduced)
        if any(gap.value != 0 for gap in gaps) or not all(holds_only_at_start(first, e, facts) for e in self.inner):
            raise refusal(
                f"the T.init of `{block.name}` may not run in just the first iteration of its reduce loops", block
            )

    def factored(self, sch: State, factor_axis: int) -> BlockHandle:
        block, loop, facts = self.block, self.loop, self.facts
        rank = len(self.stores[0].buffer.shape)
        if not -rank - 1 <= factor_axis <= rank or any(len(each.buffer.shape) != rank for each in self.stores):
            raise refusal(f"`factor_axis` must be from {-rank - 1} to {rank}, not {factor_axis}", loop)
        at = factor_axis % (rank + 1)
        size = build.cast(slots(loop, facts), axis_over(loop, AxisKind.SPATIAL).var.dtype)
        partials = {
            (old := store.buffer): build.new_buffer(
                f"{old.name}.rf", (*old.shape[:at], size, *old.shape[at:]), old.dtype, scope=old.scope
            )
            for store in self.stores
        }

        def element(store: Store, slot: Expr) -> Load:
            return Load(partials[store.buffer], (*store.indices[:at], slot, *store.indices[at:]))

        neutral, combined = self._algebra()
        outside, inside = self._conditions()
        own = axis_over(loop, AxisKind.SPATIAL)
        first = self._partial_block(own, neutral, inside, lambda store: element(store, own.var - own.start))
        first = labelled(refresh(first.replace(predicate=None if outside is build.TRUE else outside)))
        own = axis_over(loop, AxisKind.REDUCE)
        starts = {each.var: each.start for each in self.inner}
        runs = [
            outside,
            substitute(inside, starts),
            *(is_entered(each, facts) for each in self.inner if each is not loop),
        ]
        when = build.all_of(each for each in runs if not self._is_sure(each))
        body = (block.body[0], *combined([element(store, own.var - own.start) for store in self.stores]))
        second = undeclared(block).replace(
            axes=(own, *self.spatial), body=body, predicate=None if when is build.TRUE else when
        )
        loops = [
            each.replace(kind=LoopKind.SERIAL, thread=None) for each in self.loops if each is loop or each in self.outer
        ]
        func = self.top.replaced(*nested(self.loops, (first,)), *refresh(nested(loops, (second,))))
        for partial in partials.values():
            func = with_allocation(func, self.top, partial)
        commit_keeping_kinds(sch, func)
        return sch.block_handle(first)

    def _is_sure(self, condition: Expr) -> bool:
        return condition is build.TRUE or (isinstance(condition, Call) and bool(self.facts.decide(condition)))

    def _conditions(self) -> tuple[Expr, Expr]:
        """The parts of its T.where on the other loops, and on the reduce loops."""
        pending, parts = [] if self.block.predicate is None else [self.block.predicate], list[Expr]()
        while pending:
            each = pending.pop()
            if isinstance(each, Call) and each.op is ops.AND:
                pending += reversed(each.args)
            else:
                parts.append(each)
        inside = [each for each in parts if mentions(each, *(loop.var for loop in self.inner))]
        starts = {each.var: each.start for each in self.inner}
        with self.facts.scope():
            self.facts.learn(build.all_of(inside))
            for each in inside:
                if mentions(each, *(loop.var for loop in self.outer)) or not self.facts.form(each).is_stable:
                    raise refusal(f"a condition of `{self.block.name}` is on both a reduce loop and another", each)
                start = substitute(each, starts)
                forms = self.facts.constraints(start)
                if not forms or not all(self.facts.is_nonnegative(form, thoroughly=True) for form in forms):
                    raise refusal(f"the T.where of `{self.block.name}` may keep its T.init from running", each)
        return build.all_of(each for each in parts if not any(each is other for other in inside)), build.all_of(inside)

    def _partial_block(
        self, own: Axis, neutral: list[Expr], condition: Expr, element: Callable[[Store], Load]
    ) -> Block:
        """The block of the partial results. A reduce axis that the loop moves becomes one axis for each loop."""
        moved = [axis for axis in self.reduced if mentions(axis.value, self.loop.var) or condition is not build.TRUE]
        axes, counters = [own], {self.loop.var: counter_of(own)}
        for axis in self.block.axes:
            if axis not in moved:
                axes.append(axis)
            for each in self.inner if axis in moved else ():
                if each.var not in counters and mentions(axis.value, each.var):
                    axes.append(axis_over(each, AxisKind.REDUCE))
                    counters[each.var] = counter_of(axes[-1])
        results = {store.buffer: element(store) for store in self.stores}

        def partial(node: Node) -> Node | None:
            place = results.get(node.buffer) if isinstance(node, Load | Store) else None
            return node.replace(buffer=place.buffer, indices=place.indices) if place is not None else None

        values = {axis.var: build.cast(substitute(axis.value, counters), axis.var.dtype) for axis in moved}
        update = substitute(rewrite(self.update, partial), values)
        update = update if condition is build.TRUE else (If(substitute(condition, counters), update),)
        init = Init(
            tuple(
                Store(value, each.buffer, each.indices) for value, each in zip(neutral, results.values(), strict=True)
            )
        )
        return Block(
            f"{self.block.name}_rf", None, tuple(axes), (init, *update), attrs=self.block.attrs, span=self.block.span
        )

    def _algebra(self) -> tuple[list[Expr], Combiner]:
        """The first value of each partial result, and how they combine."""
        firsts = [next(each.value for each in self.firsts if each.buffer is store.buffer) for store in self.stores]
        inside, values = self.top.scope.inside, dict[Var, Expr]()
        for stmt in self.update:
            if isinstance(stmt, Let):
                values[stmt.var] = substitute(stmt.value, values)
        made = inside.made_by(*self.update)
        found = [accumulation(self.facts, [e for e in made if e.memory is store.buffer.data]) for store in self.stores]
        if (
            all(isinstance(stmt, Let | Store) for stmt in self.update)
            and (operators := list(filter(None, found))) == found
        ):
            neutral = [
                first
                if value_of(first) is not None
                and (op in IDEMPOTENT or value_of(first) == value_of(identity(op, first.dtype)))
                else identity(op, first.dtype)
                for op, first in zip(operators, firsts, strict=True)
            ]
            triples = list(zip(operators, self.stores, strict=True))
            return neutral, lambda terms: tuple(
                store.replace(value=build.call(op, Load(store.buffer, store.indices), term))
                for (op, store), term in zip(triples, terms, strict=True)
            )
        are_last = (
            len(self.stores) == 2
            and self.update[-2:] == tuple(self.stores)
            and all(isinstance(stmt, Let) for stmt in self.update[:-2])
        )
        operands = _search_operands([substitute(each, values) for each in self.stores]) if are_last else None
        if (
            operands is None
            or None in map(value_of, firsts)
            or any(isinstance(each.value, Call) for each in self.stores)
        ):
            raise refusal(
                f"`{self.block.name}` is not a sum, a product, an extreme, or a search with a rule for ties", self.block
            )

        def combined(terms: list[Expr]) -> Body:
            def rule(node: Node) -> Node | None:
                return next(
                    (t for old, t in zip(operands, terms, strict=True) if not first_difference(node, old)), None
                )

            names = [Var(f"v_{each.buffer.name}", each.buffer.dtype) for each in self.stores]
            lets = (
                rewrite(substitute(each.value, values), rule, lambda node: rule(node) is None) for each in self.stores
            )
            return (
                *map(Let, lets, names),
                *(each.replace(value=var) for each, var in zip(self.stores, names, strict=True)),
            )

        return firsts, combined


def _search_operands(stores: list[Store]) -> list[Expr] | None:
    """What each of two results is offered, if they keep the best value and, of equal ones, the best index."""
    for index, best in stores, stores[::-1]:
        match index.value, best.value:
            case (
                Call(
                    op=ops.SELECT,
                    args=(Call(op=ops.OR, args=(wins, Call(op=ops.AND, args=(tie, leads)))), place, offer),
                ),
                Call(op=ops.SELECT, args=(Call(op=ops.GT | ops.LT) as beats, top, value)),
            ):
                own = [Load(store.buffer, store.indices) for store in (index, best)]
                expected = [
                    (wins, beats),
                    (beats, build.call(beats.op, top, value)),
                    (tie, build.call(ops.EQ, top, value)),
                    (place, own[0]),
                    (top, own[1]),
                ]
                is_ordered = any(not first_difference(leads, build.call(op, place, offer)) for op in (ops.LT, ops.GT))
                results = {index.buffer, best.buffer}
                if (
                    is_ordered
                    and not any(first_difference(*pair) for pair in expected)
                    and results.isdisjoint(walk((offer, value)))
                ):
                    return [offer, value] if index is stores[0] else [value, offer]
    return None
