"""Checks each index that is not proved in range: once before its loops where it can, and else at the access."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tscript import ops
from tscript.analysis.control import leaves_early
from tscript.analysis.memory import known_memory
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import range_of
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.lowering.context import Context
from tscript.nodes import Assert, Evaluate, Expr, For, If, Load, PrimFunc, Return, Stmt, Store, Var, build
from tscript.transforms.checks import axis_name, checked_index
from tscript.transforms.mutator import AnalyzingMutator
from tscript.transforms.substitute import defined_variables

Accessed = TypeVar("Accessed", Load, Store)


def check_bounds(func: PrimFunc, context: Context) -> PrimFunc:
    return _Checker(func).function(func) if context.options.checked else func


@dataclass
class _Loop:
    """A loop that runs all of its iterations, so that a check of its extremes is a check of them all."""

    defined: set[Var]
    checks: dict[object, Stmt] = field(default_factory=dict)


class _Checker(AnalyzingMutator):
    def __init__(self, func: PrimFunc) -> None:
        super().__init__(Analyzer(func))
        self.func, self.memory = func, known_memory(func)
        self.complete: dict[Var, _Loop | None] = {}
        self.may_have_ended = False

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
        if ends and (self._is_inside(ends, size) or self._hoisted(access, axis, ends)):
            # What is in range has not wrapped, which a sum in int64 lets later passes see.
            return index if index.dtype.is_vector or facts.exact(index) is ends[0] else ends[0].expr(INT64)
        return checked_index(index, size, axis_name(self.func, access, axis), access)

    def _is_inside(self, ends: list[Polynomial], size: Expr) -> bool:
        return all(self.facts.is_within(end, size) for end in ends)

    def _hoisted(self, access: Load | Store, axis: int, ends: list[Polynomial]) -> bool:
        size, index = access.buffer.shape[axis], access.indices[axis]
        if access.predicate is not None or index.dtype.kind == "uint" or index.dtype.bits < 32:
            return False
        if not all(end.is_stable and all(abs(c) < 2**31 for c in end.terms.values()) for end in ends):
            return False
        counts: list[Polynomial] = []  # of the loops passed so far that may be empty
        target, depth = None, len(self.around)
        while depth and isinstance(loop := self.around[depth - 1], For) and (complete := self._complete(loop)):
            atom = self.facts.atom(loop.var)
            parts = [end.split(atom) for end in ends]
            invariants = [self.facts.form(size), *counts, *(part for pair in parts for part in pair)]
            if not (atom.least and atom.most) or any(not complete.defined.isdisjoint(f.variables) for f in invariants):
                break
            corners = (factor * bound + rest for factor, rest in parts for bound in (atom.least, atom.most))
            ends = self._outermost(list({end.key: end for end in corners}.values()))
            counts += [count] if range_of(count := atom.most - atom.least)[0] < 0 else []
            target, depth = complete, depth - 1
        where = axis_name(self.func, access, axis)
        if not (depth or counts or self.may_have_ended):
            self._refuse_certain(access, axis, ends)
        if target is None:
            return False
        for end in ends:
            check: Stmt = Evaluate(checked_index(end.expr(INT64), size, where, access))
            runs = build.all_of(count.expr(INT64) >= 0 for count in counts)
            key = end.key, self.facts.exact(size).key, *(count.key for count in counts)
            target.checks.setdefault(key, If(runs, (check,)) if counts else check)
        return True

    def _outermost(self, ends: list[Polynomial]) -> list[Polynomial]:
        """Those that do not lie between two of the others."""

        def is_beaten(end: Polynomial, sign: int) -> bool:
            return any(other is not end and range_of((other - end) * sign)[0] > 0 for other in ends)

        return [end for end in ends if not (is_beaten(end, 1) and is_beaten(end, -1))]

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
                hint = "a negative index does not count from the end" if range_of(end)[1] < 0 else None
                raise ScriptError(message, access.span, hint)
