"""Computes in int64 the indices and counts whose int32 arithmetic wraps only for huge arguments.

`A[i * w + j]` then is a sum that proofs can follow. The caller must keep such arguments from the new function.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from operator import is_

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Atom, Polynomial
from tscript.core.dtypes import FLOAT64, INT32, INT64
from tscript.nodes import Call, Expr, For, IntImm, Load, Node, PrimFunc, Store, Var, build
from tscript.nodes.traversal import rewrite
from tscript.transforms.substitute import defined_variables

_SMALL = 1 << 16  # a bound on a factor from data that is of any use
_MOST_TESTS = 16
_DEEPEST = 4  # loops whose bounds name the counter of the next


def with_wide_indices(func: PrimFunc) -> tuple[PrimFunc, list[Expr]]:
    """The function, and tests on its arguments. It means the same as before unless one of them holds."""
    widener = _Widener(func)

    def rule(loop: Node) -> Node | None:
        return rewrite(loop, widener.rule) if isinstance(loop, For) else None

    result = rewrite(func, rule, lambda node: not isinstance(node, For | Expr))
    return result, list(widener.tests.values())


class _Widener:
    def __init__(self, func: PrimFunc) -> None:
        self.facts, self.inner = Analyzer.of(func), set(defined_variables(func.body))
        self.tests: dict[Hashable, Expr] = {}

    def rule(self, node: Node) -> Node | None:
        if isinstance(node, Load | Store):
            indices = tuple(map(self._index, node.indices))
            return None if all(map(is_, indices, node.indices)) else node.replace(indices=indices)
        if isinstance(node, For) and node.stop.dtype is INT64:
            return node.replace(stop=stop) if (stop := rewrite(node.stop, self._cast)) is not node.stop else None
        if isinstance(node, Call) and node.op is ops.FLOORMOD and not isinstance(node.args[1], IntImm):
            wide = self._wide(node.args[0])  # as in `(j + w - 1) % w`
            return None if wide is None else build.cast(wide % build.cast(node.args[1], INT64), INT32)
        return None

    def _index(self, index: Expr) -> Expr:
        if isinstance(index, Call) and index.op is ops.CHECKED_INDEX and index.dtype is INT64:
            inner = self._index(index.args[0])
            return index if inner is index.args[0] else index.replace(args=(inner, *index.args[1:]))
        if index.dtype is INT64:
            return rewrite(index, self._cast, _is_sum)
        return index if (wide := self._wide(index)) is None else wide

    def _cast(self, node: Node) -> Expr | None:
        is_widening = isinstance(node, Call) and node.op is ops.CAST and node.dtype is INT64
        return self._wide(node.args[0]) if isinstance(node, Call) and is_widening else None

    def _wide(self, expr: Expr) -> Expr | None:
        if expr.dtype is not INT32 or not (form := self.facts.form(expr)).is_stable or self.facts.exact(expr) is form:
            return None
        if (reach := self._reach(form, _DEEPEST)) is None or reach.value is not None:
            return None
        if reach.key not in self.tests and len(self.tests) == _MOST_TESTS:
            return None
        self.tests.setdefault(reach.key, _in_floats(reach) > build.const(INT32.limits[1], FLOAT64))
        return form.expr(INT64)

    def _reach(self, form: Polynomial, depth: int) -> Polynomial | None:
        """A bound on its magnitude, if each atom of the bound is taken by its magnitude too."""
        total = Polynomial(constant=abs(form.constant))
        for monomial, scale in form.terms.items():
            term = Polynomial(constant=abs(scale))
            for atom in monomial:
                if (factor := self._reach_of_atom(atom, depth)) is None:
                    return None
                term *= factor
            total += term
        return total

    def _reach_of_atom(self, atom: Atom, depth: int) -> Polynomial | None:
        if (most := max(map(abs, atom.interval))) <= _SMALL:
            return Polynomial(constant=most)
        if self.inner.isdisjoint(atom.variables):
            return Polynomial.of(atom)
        loop = self.facts.loops.get(atom.expr) if isinstance(atom.expr, Var) else None
        if loop is None or loop.var.dtype.kind != "int" or not depth:
            return None
        forms = [self.facts.form(end) for end in (loop.start, loop.stop)]
        ends = [self._reach(form, depth - 1) for form in forms if form.is_stable]
        return ends[0] + ends[1] if len(ends) == 2 and ends[0] is not None and ends[1] is not None else None


def _is_sum(node: Node) -> bool:
    return isinstance(node, Call) and node.op in (ops.ADD, ops.SUB, ops.MUL) and node.dtype is INT64


def _in_floats(reach: Polynomial) -> Expr:
    """A product of three sizes may not fit int64. Below 2**53 this is exact."""

    def term(monomial: tuple[Atom, ...], scale: int) -> Expr:
        factors = (build.call(ops.FABS, build.cast(atom.expr, FLOAT64)) for atom in monomial)
        return reduce(lambda a, b: build.call(ops.MUL, a, b), factors, build.const(scale, FLOAT64))

    terms = (term(monomial, scale) for monomial, scale in reach.terms.items())
    return reduce(lambda a, b: build.call(ops.ADD, a, b), terms, build.const(reach.constant, FLOAT64))
