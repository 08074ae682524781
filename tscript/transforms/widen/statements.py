"""The statements of a loop's body, for one step of vectors. Control flow that differs between lanes becomes masks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from tscript import ops
from tscript.analysis.control import jumps
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT64, SCALARS
from tscript.core.trampoline import Task, each, run
from tscript.nodes import (
    Allocate,
    Assert,
    Assign,
    Body,
    Break,
    Call,
    Continue,
    DeclBuffer,
    Evaluate,
    Expr,
    For,
    If,
    IntImm,
    Let,
    Load,
    Local,
    LoopKind,
    Node,
    Scope,
    Shuffle,
    Stmt,
    Store,
    Var,
    While,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import rewrite, walk
from tscript.ops.records import Op
from tscript.transforms.loops import counted
from tscript.transforms.substitute import free_variables, refresh
from tscript.transforms.widen.expressions import Speculation, Vector
from tscript.transforms.widen.masks import Mask, any_active, any_lane
from tscript.transforms.widen.obstacles import CHECKS
from tscript.transforms.widen.short_vectors import loaded_columns, stored_columns
from tscript.transforms.widen.variance import Variance

Masks = Sequence[Mask]  # one for each vector of the step
_CHEAP_NODES = 48  # a shorter arm costs less to run than to test for


class Step(NamedTuple):
    """Lane `l` of vector `v` does the iteration `bases[v] + l`."""

    bases: Sequence[Expr]
    lanes: int
    bits: int  # of the widest varying value
    stop: Expr | None = None  # for one vector that only starts in the loop: the lanes from here on are inactive


class Widened(NamedTuple):
    body: Body
    uses_masks: bool  # whether an access to memory has a mask


def widened(loop: For, step: Step, facts: Analyzer, accumulators: Mapping[Var, Sequence[Var]]) -> Widened:
    """One step of a flattened loop that `why_not_widened` accepts, and whose divergent inner loops count from 0 by 1.

    `accumulators` has, for each outer variable that the loop assigns, a vector variable for each vector of the step.
    """
    widener = _Widener(Variance(loop, accumulators), step, facts, accumulators)
    return Widened(refresh(run(widener.step(step.stop))), any(vector.uses_masks for vector in widener.vectors))


class _Widener:
    def __init__(
        self, variance: Variance, step: Step, facts: Analyzer, accumulators: Mapping[Var, Sequence[Var]]
    ) -> None:
        self.variance, self.facts, self.accumulators = variance, facts, accumulators
        self.speculation = Speculation(facts, variance, is_partial=step.stop is not None)
        self.vectors = [Vector(self.speculation, base, step.lanes, step.bits) for base in step.bases]
        for var, copies in accumulators.items():
            for vector, copy in zip(self.vectors, copies, strict=False):
                vector.variables[var] = copy
        # For each kind of jump out of the innermost loop, the masks that it clears. Empty where jumps stay jumps.
        self.cleared: dict[type[Stmt], list[Sequence[Var]]] = {}

    def step(self, stop: Expr | None) -> Task[Body]:
        loop, masks = self.variance.loop, [Mask()] * len(self.vectors)
        if stop is None:
            return (yield from self._iteration(loop.body, masks, ()))
        (vector,) = self.vectors
        left = build.cast(stop - vector.base, vector.counting_type(vector.lanes))
        inside = build.call(ops.LT, build.ramp(IntImm(0, left.dtype), IntImm(1), vector.lanes), vector.spread(left))
        named = Var("inside", inside.dtype)
        return (Let(inside, named), *(yield self._iteration(loop.body, [Mask(named)], ())))

    def _body(self, body: Body, masks: Masks) -> Task[Body]:
        done: list[Stmt] = []
        known = len(self.speculation.touched)
        for position, stmt in enumerate(body):
            done += yield self._statement(stmt, masks)
            if self.cleared and any(jumps((stmt,))):
                done += yield self._arm(body[position + 1 :], [mask._replace(is_live=False) for mask in masks])
                break
        del self.speculation.touched[known:]
        return tuple(done)

    def _arm(self, body: Body, masks: Masks) -> Task[Body]:
        """Statements that may have no active lane."""
        if _is_cheap(body):
            return (yield from self._body(body, masks))
        return (If(any_active(masks), (yield self._body(body, [mask._replace(is_live=True) for mask in masks]))),)

    def _values(self, expr: Expr, masks: Masks) -> Task[list[Expr]]:
        values: list[Expr] = yield each(v.vector(expr, mask) for v, mask in zip(self.vectors, masks, strict=True))
        return values

    def _statement(self, stmt: Stmt, masks: Masks) -> Task[Body]:
        if isinstance(stmt, If):
            return (yield from self._branch(stmt, masks))
        if isinstance(stmt, For | While):
            return (yield from self._loop(stmt, masks))
        if isinstance(stmt, Scope):
            return (stmt.replace(body=(yield self._body(stmt.body, masks))),)
        if isinstance(stmt, Break | Continue):
            return tuple(self._jump(stmt, masks)) if self.cleared else (stmt,)
        if isinstance(stmt, Assert):
            return (yield from self._assert(stmt, masks))
        if isinstance(stmt, Allocate) and self.variance.is_private(stmt.var):
            return tuple(self._allocate(stmt))
        if isinstance(stmt, DeclBuffer):
            return () if self.variance.is_private(stmt.buffer.data) else (stmt,)
        if isinstance(stmt, Let | Store) and stmt.value.dtype.is_vector:
            return (yield from self._short_vector(stmt))
        if isinstance(stmt, Let | Local | Assign | Store | Evaluate) and self.variance.varies(stmt):
            pairs = zip(self.vectors, masks, strict=True)
            return tuple((yield each(self._for_vector(stmt, vector, mask) for vector, mask in pairs)))
        if isinstance(stmt, Store) and not masks[0].is_live:
            return (If(any_active(masks), (stmt,)),)
        if isinstance(stmt, Let | Local | Assign | Evaluate) and stmt.value is not None:
            return (stmt.replace(value=self.speculation.guarded(stmt.value, masks)),)
        return (stmt,)

    def _short_vector(self, stmt: Let | Store) -> Task[Body]:
        done: list[Stmt] = []
        for vector in self.vectors:
            if isinstance(stmt, Let):
                assert isinstance(stmt.value, Load)
                defining, vector.columns[stmt.var] = loaded_columns(stmt.value, vector.affine)
                done += defining
            else:
                assert isinstance(stmt.value, Shuffle)
                columns = yield each(vector.vector(value, Mask()) for value in stmt.value.vectors)
                done += stored_columns(stmt, columns, vector.affine)
        return tuple(done)

    def _for_vector(self, stmt: Let | Local | Assign | Store | Evaluate, vector: Vector, mask: Mask) -> Task[Stmt]:
        if isinstance(stmt, Store):
            return (yield from self._store(stmt, vector, mask))
        if isinstance(stmt, Local):
            first = None if stmt.value is None else (yield vector.vector(stmt.value, mask))
            return stmt.replace(value=first, var=vector.define(stmt.var, vector.wide(stmt.var.dtype)))
        value = yield vector.value(stmt.value, mask)
        if isinstance(stmt, Let):
            return stmt.replace(value=value, var=vector.define(stmt.var, value.dtype))
        if isinstance(stmt, Evaluate):
            return stmt.replace(value=value)
        var, value = vector.variables[stmt.var], vector.spread(value)
        is_blended = stmt in self.variance.blended or stmt.var in self.accumulators
        return stmt.replace(value=mask.select(value, var) if is_blended else value, var=var)

    def _store(self, store: Store, vector: Vector, mask: Mask) -> Task[Stmt]:
        value = yield vector.vector(store.value, mask)
        buffer, index = yield vector.place(store, mask)
        indices, predicate = (vector.spread(index),), mask.lanes
        is_own = buffer is not store.buffer and mask.is_live and not self.variance.varies(store.indices[0])
        if is_own and store not in self.variance.blended:
            predicate = None
        elif predicate is not None and self.speculation.is_touched(store) and self._is_one_each(index):
            # Masked stores are slow, so inactive lanes write back what is there, since they are known to own it.
            value, predicate = mask.select(value, Load(buffer, indices)), None
        self.speculation.note(store, mask)
        vector.uses_masks |= predicate is not None
        return store.replace(value=value, buffer=buffer, indices=indices, predicate=predicate)

    def _is_one_each(self, index: Expr) -> bool:
        """Whether no two lanes have the same index."""
        return isinstance(index, Call) and index.op is ops.RAMP and bool(self.facts.exact(index.args[1]).value)

    def _allocate(self, stmt: Allocate) -> Iterator[Stmt]:
        for vector in self.vectors:
            extents = (*stmt.extents, IntImm(vector.lanes, INT64))
            buffer = build.new_buffer(stmt.var.name, [build.product(extents)], stmt.dtype, stmt.var.replace())
            vector.temporaries[stmt.var] = buffer
            yield from (stmt.replace(extents=extents, var=buffer.data), DeclBuffer(buffer))

    def _branch(self, stmt: If, masks: Masks) -> Task[Body]:
        if not self.variance.diverges(stmt):
            condition = self.speculation.guarded(stmt.condition, masks)
            then, orelse = yield each(self._body(arm, masks) for arm in (stmt.then, stmt.orelse))
            return (If(condition, then, orelse, span=stmt.span),)
        if (merged := _one_store(stmt)) is not None:
            if not self.variance.blended.isdisjoint((*stmt.then, *stmt.orelse)):
                self.variance.blended.add(merged)
            return (yield from self._statement(merged, masks))
        lets = [Let(value, Var("taken", value.dtype)) for value in (yield self._values(stmt.condition, masks))]
        pairs = list(zip(masks, lets, strict=True))
        then = yield self._arm(stmt.then, [mask.narrowed(let.var) for mask, let in pairs])
        orelse = yield self._arm(stmt.orelse, [mask.narrowed(build.negated(let.var)) for mask, let in pairs])
        return (*lets, *then, *orelse)

    def _loop(self, loop: For | While, masks: Masks) -> Task[Body]:
        outer, self.cleared = self.cleared, {}
        if not self.variance.diverges(loop):
            done: Body = (loop.replace(body=(yield self._body(loop.body, masks))),)
        elif isinstance(loop, While):
            done = yield self._while(loop, masks)
        else:
            done = yield self._for(loop, masks)
        self.cleared = outer
        return done

    def _mask_variables(self, name: str, masks: Masks) -> list[Local]:
        values = [self.vectors[0].all_lanes() if mask.lanes is None else mask.lanes for mask in masks]
        return [Local(value, Var(name, value.dtype, mutable=True)) for value in values]

    def _iteration(self, body: Body, masks: Masks, looping: Sequence[Var]) -> Task[Body]:
        """The body of a divergent loop. `looping` are the masks of the lanes that have not left it."""
        declared: list[Local] = []
        self.cleared = {Break: [looping]}
        if any(isinstance(jump, Continue) for jump in jumps(body)):
            declared = self._mask_variables("running", masks)
            running = [local.var for local in declared]
            self.cleared = {Break: [looping, running], Continue: [running]}
            masks = [Mask(var) for var in running]
        return (*declared, *(yield self._body(body, masks)))

    def _jump(self, jump: Stmt, masks: Masks) -> Iterator[Stmt]:
        for number, mask in enumerate(masks):
            assert mask.lanes is not None
            yield Let(build.negated(mask.lanes), staying := Var("staying", mask.lanes.dtype))
            for variables in self.cleared[type(jump)]:
                yield Assign(build.call(ops.AND, variables[number], staying), variables[number])

    def _turn(self, condition: Expr | None, body: Body, looping: Sequence[Var]) -> Task[Body]:
        """One turn of a divergent loop, which ends when no lane is left."""
        head: list[Stmt] = []
        if condition is not None:
            is_live = not any(isinstance(jump, Break) for jump in jumps(body))
            holding = yield self._values(condition, [Mask(var, is_live) for var in looping])
            head += [Assign(build.call(ops.AND, var, holds), var) for var, holds in zip(looping, holding, strict=True)]
        head.append(If(build.negated(any_lane(looping)), (Break(),)))
        return (*head, *(yield self._iteration(body, [Mask(var) for var in looping], looping)))

    def _while(self, loop: While, masks: Masks) -> Task[Body]:
        declared = self._mask_variables("looping", masks)
        body = yield self._turn(loop.condition, loop.body, [local.var for local in declared])
        return (*declared, While(build.TRUE, body, span=loop.span))

    def _for(self, loop: For, masks: Masks) -> Task[Body]:
        declared = self._mask_variables("looping", masks)
        looping = [local.var for local in declared]
        if not self.variance.varies(loop.stop):
            body = yield self._turn(None, loop.body, looping)
            return (*declared, loop.replace(body=body, kind=LoopKind.SERIAL))
        before: list[Stmt] = []
        stop = loop.stop
        ends = self._ends(stop)
        if ends is None:
            stop = Var("stop", stop.dtype)
            self.variance.varying.add(stop)
            before += yield self._statement(Let(loop.stop, stop), masks)
        least, most = ends or (loop.start, IntImm(stop.dtype.limits[1], stop.dtype))
        is_plain = not any(isinstance(node, For | While | Break | Continue) for node in walk(loop.body))
        if ends and is_plain:  # the iterations that all lanes have need no new mask
            before.append(refresh(loop.replace(stop=least, body=(yield self._body(loop.body, masks)))))
        start = build.apply(ops.MAX, least, loop.start) if is_plain else loop.start
        body = yield self._turn(build.call(ops.LT, loop.var, stop), loop.body, looping)
        return (*before, *declared, loop.replace(start=start, stop=most, body=body, kind=LoopKind.SERIAL))

    def _ends(self, bound: Expr) -> tuple[Expr, Expr] | None:
        """The least and the greatest lane of a bound that is linear in the counter."""
        ends = []
        for vector in self.vectors:
            affine = vector.affine.of(self.facts.exact(bound))
            if affine is None or affine.distances is None or (self.speculation.is_partial and bound.dtype.bits < 64):
                return None  # past the end of the loop, a narrow bound may wrap
            ends += [(affine.first + pick(affine.distances)).expr(bound.dtype) for pick in (min, max)]
        return _extreme(ops.MIN, ends[::2]), _extreme(ops.MAX, ends[1::2])

    def _assert(self, stmt: Assert, masks: Masks) -> Task[Body]:
        if not self.variance.varies(stmt):
            return (stmt,)
        done: list[Stmt] = []
        for vector, mask, holds in zip(self.vectors, masks, (yield self._values(stmt.condition, masks)), strict=True):
            failing = Let(mask.within(build.negated(holds)), Var("failing", holds.dtype))
            if any(map(self.variance.varies, stmt.message)):
                done += failing, If(any_lane([failing.var]), tuple(_raised_by_first(stmt, failing.var, vector)))
            else:
                done += failing, stmt.replace(condition=build.negated(any_lane([failing.var])))
        return tuple(done)


def _extreme(op: Op, values: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: build.apply(op, a, b), values)


def _raised_by_first(stmt: Assert, failing: Var, vector: Vector) -> Iterator[Stmt]:
    """A failed assert, whose message has the values of the lowest lane that fails. Lanes are read from memory."""
    sources = {var: vector.variables[var] for var in free_variables(stmt.message) if var in vector.variables}
    spills = {}
    for var, value in (sources | {failing: failing}).items():
        spills[var] = spill = build.new_buffer(f"{var.name}_lanes", [vector.lanes], value.dtype.element)
        assert isinstance(spill.data, Var)
        yield from (Allocate(spill.shape, spill.data, spill.dtype), DeclBuffer(spill))
        yield Store(vector.spread(value), spill, (build.ramp(IntImm(0, INT64), IntImm(1), vector.lanes),))

    def for_lane(lane: Var) -> list[Stmt]:
        def rule(node: Node) -> Node | None:
            if isinstance(node, Load) and (temporary := vector.temporaries.get(node.buffer.data)) is not None:
                return temporary[build.cast(node.indices[0], INT64) * vector.lanes + lane]
            if node is vector.variance.loop.var:
                return vector.base + build.cast(lane, vector.base.dtype)
            return spills[node][lane] if isinstance(node, Var) and node in spills else None

        return [stmt.replace(condition=build.negated(spills[failing][lane]), message=rewrite(stmt.message, rule))]

    yield counted("lane", vector.lanes, for_lane)


def _is_cheap(body: Body) -> bool:
    """Whether a body is short, and right to run with no lane active."""
    for count, node in enumerate(walk(body, lambda node: isinstance(node, Stmt | Call))):
        if isinstance(node, Stmt) and not isinstance(node, Let | Local | Assign | Store | If | Break | Continue):
            return False
        is_costly = isinstance(node, Call) and (node.op in CHECKS or node.op.ulps or node.op.divides)
        if count > _CHEAP_NODES or is_costly or (isinstance(node, Expr) and node.dtype not in SCALARS):
            return False
    return True


def _one_store(stmt: If) -> Store | None:
    """Branches that each store to the same element, as one store of a chosen value."""
    if len(stmt.then) != 1 or len(stmt.orelse) != 1:
        return None
    (a,), (b,) = stmt.then, stmt.orelse
    if not (isinstance(a, Store) and isinstance(b, Store)) or a.buffer is not b.buffer:
        return None
    if first_difference(a.indices[0], b.indices[0]) or a.value.dtype is not b.value.dtype:
        return None
    return a.replace(value=build.call(ops.IF_THEN_ELSE, stmt.condition, a.value, b.value))
