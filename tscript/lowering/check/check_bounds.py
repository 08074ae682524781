"""Checks each index that is not proved in range: once before its loops where it can, and else at the access."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from tscript import ops
from tscript.analysis.control import leaves_early
from tscript.analysis.layouts import wide
from tscript.analysis.memory import known_memory
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial, contains
from tscript.arith.ranges import range_of
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, INT64, UINT64
from tscript.lowering.context import Context
from tscript.nodes import Array, Assert, Evaluate, Expr, For, If, Load, PrimFunc, Return, Stmt, Store, Var, build
from tscript.nodes.equality import first_difference
from tscript.ops import Effect
from tscript.transforms.checks import axis_name, checked_index
from tscript.transforms.mutator import AnalyzingMutator
from tscript.transforms.substitute import defined_variables

Accessed = TypeVar("Accessed", Load, Store)
_NO_WRAP = (-(2**63) - 1, 2**63)  # distances that cannot lead from one valid index to another by wrapping
_NEGATIVE_INDEX = "a negative index does not count from the end: for the last element write `x[len(x) - 1]`"


def check_bounds(func: PrimFunc, context: Context) -> PrimFunc:
    return _Checker(func).function(func) if context.options.checked else func


@dataclass
class _Loop:
    """A loop that runs all of its iterations, so that a check of its extremes is a check of them all."""

    defined: set[Var]
    checks: dict[object, Stmt] = field(default_factory=dict)


class _Walk(NamedTuple):
    """The indices of a loop that may go so far that its last wraps back into range."""

    origin: Polynomial
    stride: Polynomial
    steps: Polynomial

    def first_outside(self, size: Expr) -> Expr:
        """The index after enough steps to leave any array of this size, or the last if there are fewer."""
        origin, stride, steps = (part.expr(INT64) for part in self)
        divisor = build.apply(ops.SELECT, build.equal(stride, 0), 1, stride)
        enough = build.apply(ops.ABS, build.apply(ops.DIV, wide(size), divisor)) + 1
        taken = build.apply(ops.MIN, build.cast(steps, UINT64), build.cast(enough, UINT64))
        return origin + stride * build.cast(taken, INT64)


@dataclass
class _Extremes:
    """What must be in range before some loops, for an index to be in range in all of their iterations."""

    ends: list[Polynomial]
    walks: list[_Walk] = field(default_factory=list)
    loops: list[For] = field(default_factory=list)  # the innermost first
    may_be_empty: list[For] = field(default_factory=list)


def _outermost(ends: list[Polynomial]) -> list[Polynomial]:
    """The ends that do not lie between two of the others."""

    def is_beaten(end: Polynomial, sign: int) -> bool:
        return any(contains((1, 2**62), range_of((other - end) * sign)) for other in ends if other is not end)

    return [end for end in ends if not (is_beaten(end, 1) and is_beaten(end, -1))]


def _in_every_arm(branch: If) -> list[Store]:
    """The stores of its first arm that have one to the same element in each other arm."""
    arms = [branch.then]
    while len(branch.orelse) == 1 and isinstance(branch.orelse[0], If):
        arms.append((branch := branch.orelse[0]).then)
    first, *others = ([stmt for stmt in arm if isinstance(stmt, Store)] for arm in (*arms, branch.orelse))

    def is_same(a: Store, b: Store) -> bool:
        is_plain = a.predicate is None and b.predicate is None
        return is_plain and a.buffer is b.buffer and first_difference(Array(a.indices), Array(b.indices)) is None

    return [store for store in first if all(any(is_same(store, each) for each in arm) for arm in others)]


class _Checker(AnalyzingMutator):
    def __init__(self, func: PrimFunc) -> None:
        super().__init__(Analyzer(func))
        self.func, self.memory = func, known_memory(func)
        self.complete: dict[Var, _Loop | None] = {}
        self.covered: dict[object, list[Polynomial]] = {}  # by loop and index, what a check before that loop covers
        self.may_have_ended = False

    def on_entry(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        """A store that every arm of a branch makes is as certain as one outside it."""
        if isinstance(stmt, If) and self.around and isinstance(loop := self.around[-1], For):
            for store in (each for each in _in_every_arm(stmt) if each.buffer.data in self.memory):
                for axis, (index, size) in enumerate(zip(store.indices, store.buffer.shape, strict=True)):
                    ends = self.facts.lane_forms(index)
                    if ends and not self._is_inside(ends, size) and (ends := self._hoisted(store, axis, ends)):
                        self.covered[self._key(loop, store, axis)] = ends
        return stmt

    def on_expression(self, expr: Expr) -> Expr:
        is_address = bool(self.around) and self.around[-1] is ops.ADDRESS_OF  # which may point past the end
        return self._checked(expr) if isinstance(expr, Load) and not is_address else expr

    def on_statement(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        self.may_have_ended |= isinstance(stmt, Return | Assert)
        if isinstance(stmt, For) and (loop := self.complete.get(stmt.var)):
            return [*loop.checks.values(), stmt]
        return self._checked(stmt) if isinstance(stmt, Store) else stmt

    def _checked(self, access: Accessed) -> Accessed:
        if access.buffer.data not in self.memory:
            return access
        return access.replace(indices=tuple(self._index(access, axis) for axis in range(len(access.indices))))

    def _index(self, access: Load | Store, axis: int) -> Expr:
        facts, index, size = self.facts, access.indices[axis], access.buffer.shape[axis]
        ends = facts.lane_forms(index)
        if ends and (
            self._is_inside(ends, size) or (ends := self._covered(access, axis) or self._hoisted(access, axis, ends))
        ):
            # What is in range has not wrapped, which a sum in int64 lets later passes see.
            return index if index.dtype.is_vector or facts.exact(index) is ends[0] else ends[0].expr(INT64)
        return checked_index(self._widened(index, size), size, axis_name(self.func, access, axis), access)

    def _covered(self, access: Load | Store, axis: int) -> list[Polynomial]:
        loop = next((each for each in reversed(self.around) if isinstance(each, For)), None) if self.covered else None
        return self.covered.get(self._key(loop, access, axis), []) if loop else []

    def _key(self, loop: For, access: Load | Store, axis: int) -> object:
        """Indices of one form differ if their types wrap at different widths."""
        index = access.indices[axis]
        return loop.var, access.buffer, axis, index.dtype, self.facts.form(index).key

    def _widened(self, index: Expr, size: Expr) -> Expr:
        """A narrow sum in int64, where it cannot wrap into range. Neighbouring lanes are then seen to be neighbours."""
        form = self.facts.form(index) if index.dtype is INT32 else None
        if form is None or self.facts.exact(index) is form or form.effect > Effect.READS:
            return index
        (least, most), period = range_of(form), 2**index.dtype.bits
        is_same = self.facts.interval(size)[1] <= period // 2 and -period // 2 <= least and most < period
        return form.expr(INT64) if is_same else index

    def _is_inside(self, ends: list[Polynomial], size: Expr) -> bool:
        return all(self.facts.is_within(end, size) for end in ends)

    def _hoisted(self, access: Load | Store, axis: int, ends: list[Polynomial]) -> list[Polynomial]:
        """The forms that are now checked before a loop, in the place of `ends`; none, if they cannot be."""
        size, index = access.buffer.shape[axis], access.indices[axis]
        if access.predicate is not None or index.dtype.kind == "uint" or index.dtype.bits < 32:
            return []
        if not all(end.is_stable and all(abs(c) < 2**31 for c in end.terms.values()) for end in ends):
            return []
        if not contains(_NO_WRAP, range_of(ends[-1] - ends[0])):
            return []
        found = self._extremes(ends, size)
        counters = [loop.var for loop in found.loops]
        if not index.dtype.is_vector and (unwrapped := self.facts.unwrapped(index, counters)).key != ends[0].key:
            found = self._extremes(ends := [unwrapped], size, len(found.loops))
        if not (len(found.loops) < len(self.around) or found.may_be_empty or self.may_have_ended):
            self._refuse_certain(access, axis, found.ends)
        if not found.loops or not (target := self._complete(found.loops[-1])):
            return []
        runs = build.all_of(
            build.apply(ops.LT, *(bound.expr(loop.var.dtype) for bound in self._bounds(loop)))
            for loop in found.may_be_empty
        )
        positions = [end.expr(INT64) for end in found.ends] + [walk.first_outside(size) for walk in found.walks]
        for position in positions:
            check: Stmt = Evaluate(checked_index(position, size, axis_name(self.func, access, axis), access))
            key = self.facts.form(position).key, self.facts.exact(size).key, self.facts.form(runs).key
            target.checks.setdefault(key, If(runs, (check,)) if found.may_be_empty else check)
        return ends

    def _bounds(self, loop: For) -> tuple[Polynomial, Polynomial]:
        return self.facts.exact(loop.start), self.facts.exact(loop.stop)

    def _extremes(self, ends: list[Polynomial], size: Expr, most_loops: int | None = None) -> _Extremes:
        """Goes outwards through the loops around this point, for as long as the ends are linear in their counters."""
        found = _Extremes(ends)
        for loop in self.around[::-1][:most_loops]:
            if not isinstance(loop, For) or not (complete := self._complete(loop)):
                break
            atom = self.facts.atom(loop.var)
            parts = [end.split(atom) for end in found.ends]
            origins = [walk.origin.split(atom) for walk in found.walks]
            pairs = *parts, *origins, *map(self._bounds, found.may_be_empty), *(walk[1:] for walk in found.walks)
            invariants = [self.facts.form(size), *(part for pair in pairs for part in pair)]
            if not (atom.least and atom.most) or any(not complete.defined.isdisjoint(f.variables) for f in invariants):
                break
            first, last = atom.least, atom.most
            found.walks = [
                walk._replace(origin=factor * first + rest)
                for walk, (factor, rest) in zip(found.walks, origins, strict=True)
            ]
            found.walks += [
                _Walk(factor * first + rest, factor, last - first)
                for factor, rest in {factor.key: (factor, rest) for factor, rest in parts}.values()
                if not contains(_NO_WRAP, range_of(factor * (last - first)))
            ]
            corners = (factor * bound + rest for factor, rest in parts for bound in (first, last))
            found.ends = _outermost(list({end.key: end for end in corners}.values()))
            found.may_be_empty += [loop] if range_of(last - first)[0] < 0 else []
            found.loops.append(loop)
        return found

    def _complete(self, loop: For) -> _Loop | None:
        if loop.var not in self.complete:
            is_complete = loop.step is None and not leaves_early(loop.body)
            self.complete[loop.var] = _Loop(set(defined_variables(loop))) if is_complete else None
        return self.complete[loop.var]

    def _refuse_certain(self, access: Load | Store, axis: int, ends: list[Polynomial]) -> None:
        size = access.buffer.shape[axis]
        for end in ends:
            if range_of(end)[1] < 0 or range_of(end - self.facts.exact(size))[0] >= 0:
                what = f"axis {axis} of `{access.buffer.name}`" if access.indices[1:] else f"`{access.buffer.name}`"
                shown = end.value if end.value is not None else end.expr(size.dtype)
                message = f"the index {shown} is out of range for {what}, whose size is {getattr(size, 'value', size)}"
                hint = _NEGATIVE_INDEX if range_of(end)[1] < 0 else None
                raise ScriptError(message, access.span, hint)
