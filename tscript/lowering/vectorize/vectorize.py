"""Turns each vectorized loop into vector statements of the target's width. One that cannot be runs in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from tscript import ops
from tscript.analysis.layouts import unchecked
from tscript.analysis.memory import known_memory
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32
from tscript.core.trampoline import run
from tscript.lowering.context import Context
from tscript.machine import Machine
from tscript.nodes import (
    Assign,
    Body,
    Call,
    Expr,
    For,
    If,
    IntImm,
    Let,
    Load,
    Local,
    LoopKind,
    PrimFunc,
    Stmt,
    Store,
    Var,
    While,
    build,
)
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.transforms.loops import constant_count, counted, counter_guards
from tscript.transforms.mutator import AnalyzingMutator
from tscript.transforms.simplify import Simplifier
from tscript.transforms.substitute import refresh, substitute
from tscript.transforms.widen import VECTORS, lanes_for, why_not_widened
from tscript.transforms.widen.accumulations import accumulation, carried_variables, folded, neutral
from tscript.transforms.widen.groups import is_row
from tscript.transforms.widen.inner_loops import with_counted_inner_loops
from tscript.transforms.widen.narrowing import in_16_bits
from tscript.transforms.widen.packing import has_dot_products, in_terms, packed
from tscript.transforms.widen.selections import chosen, selections, with_turns
from tscript.transforms.widen.statements import Step, widened
from tscript.transforms.widen.strides import Strides
from tscript.transforms.widen.variance import Variance

_MAX_UNROLLED_STEPS = 4
_MAX_VECTORS = 16
_FEWEST_LANES = 4
_MOST_SCALAR_TURNS = 7  # a longer tail is first done in narrow vectors


def vectorize(func: PrimFunc, context: Context) -> PrimFunc:
    if not any(isinstance(stmt, For) and stmt.kind is LoopKind.VECTORIZED for stmt in statements(func.body)):
        return func
    return _Vectorizer(func, context).function(func)


class _Vectorizer(AnalyzingMutator):
    def __init__(self, func: PrimFunc, context: Context) -> None:
        super().__init__(Analyzer(func))
        self.context, self.memory = context, set(known_memory(func))

    def on_statement(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        if not isinstance(stmt, For) or stmt.kind is not LoopKind.VECTORIZED:
            return stmt
        if obstacle := why_not_widened(stmt, exact=self.context.options.exact):
            text = f"ran the loop over `{stmt.var.name}` without vectors, because of {obstacle}"
            self.context.break_promise(stmt, text)
            return _serial(stmt)
        return self._in_dot_products(stmt) or list(self._loop(stmt).statements())

    def _loop(self, loop: For) -> _Loop:
        return _Loop(loop, self.facts, self.context.machine, self.memory)

    def _in_dot_products(self, loop: For) -> list[Stmt] | None:
        """A sum of narrow products, with several iterations in each lane, and then the few that are left."""
        carried = carried_variables(loop)
        if not all(isinstance(stmt, Let | Assign) for stmt in loop.body) or {var.dtype for var in carried} != {INT32}:
            return None
        total = Let(build.apply(ops.MAX, loop.stop, IntImm(0, loop.var.dtype)), Var("count", loop.var.dtype))
        self.facts.bind(total.var, total.value)
        count = total.value if isinstance(total.value, IntImm) else total.var
        for terms in 4, 2:
            if has_dot_products((groups := self._loop(in_terms(loop, self.facts, count // terms, terms))).packed):
                rest = refresh(_serial(loop).replace(start=count // terms * terms, stop=count))
                return [total, *groups.statements(), rest]
        return None


def _serial(loop: For) -> For:
    return loop.replace(kind=LoopKind.SERIAL, annotations=loop.annotations.without(VECTORS))


def _vectors_asked(loop: For) -> int:
    asked = loop.annotations.get(VECTORS, 1)
    asked = asked.value if isinstance(asked, IntImm) else asked
    if type(asked) is not int or not 1 <= asked <= _MAX_VECTORS:
        raise ScriptError(f"the annotation {VECTORS!r} must be an integer from 1 to {_MAX_VECTORS}", loop.span)
    return asked


class _Loop:
    """One vectorized loop: steps of several vectors, then single vectors, then a tail."""

    def __init__(self, loop: For, facts: Analyzer, machine: Machine, memory: set[Expr]) -> None:
        self.facts, self.machine, self.memory = facts, machine, memory
        self.serial = _serial(loop)
        carried = carried_variables(loop)
        self.operators = {var: op for var in carried if (op := accumulation(var, loop.body))}
        loop = with_counted_inner_loops(in_16_bits(loop, facts), Variance(loop, carried))
        self.loop, self.selections = with_turns(loop, selections(loop.body, carried), facts)
        facts.bind_all(self.loop.body)
        self.lanes, self.vectors = lanes_for(self.loop, facts, machine.vector_bits), _vectors_asked(loop)
        self.bits = machine.vector_bits // self.lanes
        if (count := constant_count(loop)) is not None:
            while carried and self.lanes > max(count, 2):
                self.lanes //= 2
            self.vectors = max(1, min(self.vectors, count // self.lanes))
        self.packed = self._packed(self.loop, self.lanes)
        self.accumulators = {
            var: [var.replace(dtype=var.dtype.with_lanes(self.lanes)) for _ in range(self.vectors)]
            for var in carried_variables(self.loop)
        }

    @cached_property
    def strides(self) -> Strides:
        return Strides(self.facts, Variance(self.loop, carried_variables(self.loop)))

    def _packed(self, loop: For, lanes: int) -> For:
        return packed(loop, self.facts, self.machine, lanes, self.memory)

    def statements(self) -> Iterator[Stmt]:
        firsts = {var: neutral(op, var) for var, op in self.operators.items()}
        firsts |= {each.variables[-1]: IntImm(-1, each.variables[-1].dtype) for each in self.selections}
        for var, copies in self.accumulators.items():
            yield from (Local(build.broadcast(firsts.get(var, var), each.dtype), each) for each in copies)
        count = constant_count(self.loop)
        yield from self._symbolic() if count is None else self._constant(count)
        for var, op in self.operators.items():
            yield from folded(var, op, self.accumulators[var])
        for selection in self.selections:
            yield from chosen(selection, self.accumulators)

    def _number(self, value: int) -> IntImm:
        return IntImm(value, self.loop.var.dtype)

    def _constant(self, count: int) -> Iterator[Stmt]:
        steps, rest = divmod(count, self.lanes * self.vectors)
        if steps:
            is_short = steps * self.vectors <= _MAX_UNROLLED_STEPS and not _has_loops(self.loop)
            kind = LoopKind.UNROLL if is_short or steps == 1 else LoopKind.SERIAL
            yield self._steps(self._number(0), self._number(steps), self.lanes, self.vectors, kind)
        if rest >= self.lanes:
            yield from self._step(self._number(count - rest), self.lanes, rest // self.lanes)
        left = rest % self.lanes
        start = self._number(count - left)
        if self.accumulators and left:
            yield from self._tail(start, self._number(count))
        elif left.bit_count() > 1 and _has_loops(self.loop) and not self._lanes_are_rows:
            yield from self._step(start, 1 << left.bit_length(), stop=self._number(count))
        else:  # narrower vectors, which need no mask
            for lanes in (1 << bit for bit in reversed(range(left.bit_length())) if left >> bit & 1):
                base = self._number(count - left % (2 * lanes))
                yield from self._step(base, lanes) if lanes > 1 else [self._in_order(base, self._number(count))]

    def _symbolic(self) -> Iterator[Stmt]:
        total = Var("count", self.loop.var.dtype)
        yield (binding := Let(build.apply(ops.MAX, self.loop.stop, self._number(0)), total))
        self.facts.bind(total, binding.value)
        if self.facts.interval(total)[1] == self.lanes * self.vectors:
            # A tile that only the edge of an array cuts short: its indices are constants, as registers need.
            whole = self._step(self._number(0), self.lanes, self.vectors)
            is_whole = build.equal(total, self._number(self.lanes * self.vectors))
            yield If(is_whole, whole, tuple(self._rest(self._number(0), total)))
            return
        width = self._number(self.lanes * self.vectors)
        yield self._steps(self._number(0), total // width, self.lanes, self.vectors)
        yield from self._rest(total // width * width, total)

    def _rest(self, start: Expr, total: Expr) -> Iterator[Stmt]:
        """What is left after the last whole step."""
        if self.vectors > 1:
            lanes = self._number(self.lanes)
            yield self._steps(start, (total - start) // lanes, self.lanes)
            start = total // lanes * lanes
        yield from self._tail(start, total)

    def _tail(self, start: Expr, total: Expr) -> Iterator[Stmt]:
        """Fewer iterations than a vector has lanes."""
        if self._masks_pay():
            yield If(build.apply(ops.LT, start, total), self._step(start, self.lanes, stop=total))
            return
        lanes = self._number(self.lanes)
        most_scalar = _FEWEST_LANES - 1 if _has_loops(self.loop) else _MOST_SCALAR_TURNS
        while lanes.value - 1 > most_scalar and not self.accumulators:
            lanes = self._number(max(lanes.value // 4, _FEWEST_LANES))
            yield self._steps(start, (total - start) // lanes, lanes.value)
            start = total // lanes * lanes
        yield self._in_order(start, total)

    def _in_order(self, start: Expr, stop: Expr) -> For:
        return refresh(self.serial.replace(start=start, stop=stop))

    def _masks_pay(self) -> bool:
        """Whether a vector with some lanes off is faster than a scalar loop over the others."""
        if self.selections:  # a scalar tail would break the order of a search
            return True
        if self._lanes_are_rows:
            return False
        nodes = list(walk(self.loop.body))
        if _has_loops(self.loop) or any(isinstance(node, Call) and node.op.ulps for node in nodes):
            return True
        accesses = [node for node in nodes if isinstance(node, Load | Store)]
        is_cheap = self.machine.has_masks or not any(isinstance(access, Store) for access in accesses)
        narrow = [each for each in accesses if each.buffer.dtype.bits < 32]
        are_masked = not narrow or (self.machine.has("avx512bw") and all(map(self._is_in_a_row, narrow)))
        return is_cheap and self.machine.has_masked_memory and are_masked

    def _is_in_a_row(self, access: Load | Store) -> bool:
        """Whether the lanes touch neighbouring elements, or all the same one."""
        position = self.strides.position(access.replace(indices=(rewrite(access.indices[0], unchecked),)))
        return position is not None and position.stride in (0, 1) and self.lanes * access.buffer.dtype.bytes >= 16

    @cached_property
    def _lanes_are_rows(self) -> bool:
        """Whether each lane walks along a row of its own. Under a mask, the rows cannot be transposed in blocks."""
        for inner in (stmt for stmt in statements(self.loop.body) if isinstance(stmt, For)):
            positions = (self.strides.position(node) for node in walk(inner.body) if isinstance(node, Load | Store))
            if any(each and is_row(each) and self.strides.along(each, inner.var) for each in positions):
                return _has_loops(self.loop)
        return False

    def _steps(self, start: Expr, count: Expr, lanes: int, vectors: int = 1, kind: LoopKind = LoopKind.SERIAL) -> For:
        outer = counted(self.loop.var.name, count, lambda _: (), kind)
        self.facts.bind_loop(outer)
        base = start + outer.var * self._number(lanes * vectors)
        return outer.replace(body=self._step(base, lanes, vectors), span=self.loop.span)

    def _step(self, base: Expr, lanes: int, vectors: int = 1, stop: Expr | None = None) -> Body:
        """One step of vectors. Where a condition on the counter needs masks, only the steps at its edge get them."""
        loop, facts = self.loop, self.facts
        bases = [base + self._number(lanes * number) for number in range(vectors)]
        step = Step(bases, lanes, self.bits, stop)
        whole = self.packed if lanes == self.lanes else self._packed(loop, lanes)
        masked = widened(whole if stop is None else loop, step, facts, self.accumulators)
        if stop is not None or not masked.uses_masks or not (guards := counter_guards(loop, facts)):
            return masked.body
        with facts.scope():
            for guard in guards:
                facts.learn(guard)
            inside = run(Simplifier(facts).body(refresh(rewrite(loop.body, dict.fromkeys(guards, build.TRUE).get))))
            plain = widened(self._packed(loop.replace(body=inside), lanes), step, facts, self.accumulators).body
        ends = base, base + self._number(lanes * vectors - 1)
        all_hold = build.all_of(substitute(guard, {loop.var: end}) for guard in guards for end in ends)
        if self._masks_pay():
            return (If(all_hold, plain, masked.body),)
        count = self._number(lanes * vectors)
        edge = counted(loop.var.name, count, lambda lane: refresh(self.serial.body, {loop.var: base + lane}))
        return (If(all_hold, plain, (edge,)),)


def _has_loops(loop: For) -> bool:
    inside = statements(loop.body)
    return any(isinstance(s, While) or (isinstance(s, For) and s.kind is not LoopKind.UNROLL) for s in inside)
