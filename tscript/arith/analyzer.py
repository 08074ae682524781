"""What can be proved about a function's integers, from their forms and the conditions that hold at a point."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tscript import ops
from tscript.arith import solver
from tscript.arith.canonical import Canonicalizer, is_index
from tscript.arith.polynomials import Atom, Monomial, Polynomial
from tscript.arith.prover import System
from tscript.arith.ranges import range_of, upper_bounds
from tscript.arith.variation import Variation
from tscript.core.diagnostics import ScriptError
from tscript.nodes import Call, Expr, For, IntImm, PrimFunc
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect

COMPARISONS = (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE)
_RECENT_FACTS = 16
_RECENT_CHOICES = 3
_MAX_CHOICES = 4  # clamps and alternatives in one question; kept low, since simplifying asks thousands
_QUICK = 0.03  # a quick question's share of the prover's usual budget
_MAX_QUESTION = 100  # nodes


def _is_piecewise(atom: Atom) -> bool:
    op = atom.expr.op if isinstance(atom.expr, Call) else None
    return op in (ops.MIN, ops.MAX, ops.SELECT, ops.IF_THEN_ELSE) or (op is ops.FLOORDIV and atom.division is not None)


def _multiplies_unknowns(monomial: Monomial) -> bool:
    """Whether a term multiplies unknowns. isl cannot decide such a term, and is slow to give up."""
    calls = (
        node for node in walk(monomial[0].expr) if isinstance(node, Call) and (node.op is ops.MUL or node.op.divides)
    )
    return len(monomial) > 1 or any(not any(isinstance(arg, IntImm) for arg in call.args) for call in calls)


class Analyzer(Canonicalizer):
    def __init__(self, func: PrimFunc | None = None) -> None:
        super().__init__(func)
        self._facts: list[Polynomial] = []  # each is at least 0
        self.is_thorough = False  # whether every question about a clamp gets all of the prover's effort
        self._answers: dict[object, bool] = {}
        self._choices: list[tuple[Expr, bool]] = []  # known conditions that `_facts` cannot express

    def constraints(self, condition: Expr, holds: bool = True) -> list[Polynomial]:
        """Forms that are at least 0 wherever the condition is `holds`."""
        found: list[Polynomial] = []
        pending = [(condition, holds)]
        for _ in range(4 * _RECENT_FACTS):
            if not pending:
                break
            node, holds = pending.pop()
            if not isinstance(node, Call):
                continue
            if node.op is ops.NOT or node.op is ops.LIKELY:
                pending.append((node.args[0], holds == (node.op is ops.LIKELY)))
            elif node.op is (ops.AND if holds else ops.OR):
                pending += [(arg, holds) for arg in node.args]
            else:
                found += [form for form in self._comparison(node, holds) or () if form.is_stable]
        return found

    def _comparison(self, node: Call, holds: bool) -> list[Polynomial] | None:
        """Forms that are all at least 0 just when the comparison is `holds`."""
        if node.op not in COMPARISONS or not is_index(node.args[0].dtype):
            return None
        gap = self.exact(node.args[1]) - self.exact(node.args[0])
        if node.op is ops.EQ or node.op is ops.NE:
            return [gap, gap * -1] if holds == (node.op is ops.EQ) else None
        slack = gap * (1 if node.op in (ops.LT, ops.LE) else -1) - (node.op in (ops.LT, ops.GT))
        return [slack if holds else slack * -1 - 1]

    def learn(self, condition: Expr, holds: bool = True) -> None:
        """Take a condition as known, until the enclosing `scope` ends."""
        self._facts += (facts := self.constraints(condition, holds))
        form = self.form(condition)
        if not facts and form.is_stable and form.size <= _MAX_QUESTION:
            self._choices.append((condition, holds))

    def learn_entered(self, loop: For) -> None:
        """Learn that the loop has an iteration, and so that no factor of its count is zero."""
        atom = self.atom(loop.var)
        if atom.least and atom.most and (room := atom.most - atom.least).terms:
            (factors, coefficient), *others = room.terms.items()
            is_product = not others and coefficient > 0 > room.constant and all(f.interval[0] >= 0 for f in factors)
            self._facts += [room, *(Polynomial.of(factor) - 1 for factor in factors if is_product and factors[1:])]

    @contextmanager
    def scope(self) -> Iterator[None]:
        facts, choices = len(self._facts), len(self._choices)
        try:
            yield
        finally:
            del self._facts[facts:], self._choices[choices:]

    def is_nonnegative(self, form: Polynomial, *, thoroughly: bool = False) -> bool:
        """Whether the form is proved >= 0: by ranges, then by isl where they lose track or if `is_thorough`."""
        least, most = range_of(form)
        if least >= 0 or most < 0:
            return least >= 0
        bounds = [bound * -1 for bound in upper_bounds(form * -1, lambda atom: bool(atom.least or atom.most))]
        atoms = {atom for bound in bounds for atom in bound.atoms()}
        related = [fact for fact in self._facts[-_RECENT_FACTS:] if not atoms.isdisjoint(fact.atoms())]
        if any(range_of(bound - fact)[0] >= 0 for bound in {form, bounds[-1]} for fact in related):
            return True
        if not form.is_stable or form.size > _MAX_QUESTION:
            return False
        variables = {var for atom in atoms for var in atom.variables}
        related = [fact for fact in self._facts[-_RECENT_FACTS:] if not variables.isdisjoint(fact.variables)]
        is_piecewise = any(map(_is_piecewise, atoms | {atom for fact in related for atom in fact.atoms()}))
        if not thoroughly and not (self.is_thorough and is_piecewise):
            is_linear = not any(map(_multiplies_unknowns, form.terms))
            return is_piecewise and is_linear and self._has_no_negative(form, thoroughly=False)
        has_more = bool(related or self._choices) or not variables.isdisjoint(self.values)
        return (is_piecewise or has_more) and self._has_no_negative(form, thoroughly=True)

    def _has_no_negative(self, form: Polynomial, *, thoroughly: bool) -> bool:
        facts, choices = self._facts[-_RECENT_FACTS:], self._choices[-_RECENT_CHOICES:]
        if (key := (form.key, thoroughly, *facts, *choices)) in self._answers:
            return self._answers[key]
        system = System(Variation(self), choices=_MAX_CHOICES * (2 if thoroughly else 1))
        question = f"{system.term(form)} < 0"  # first, so that its own choices are the ones that are followed
        for fact in reversed(facts):
            if thoroughly or not any(map(_multiplies_unknowns, fact.terms)):
                system.require(f"{system.term(fact)} >= 0")
        for condition, holds in choices:
            system.require(system.condition(condition, holds))
        with nullcontext() if thoroughly else solver.limited(_QUICK):
            self._answers[key] = system.is_satisfiable(question) is False
        return self._answers[key]

    def is_within(self, index: Polynomial, size: Expr) -> bool:
        return all(self.is_nonnegative(room, thoroughly=True) for room in (index, self.exact(size) - index - 1))

    def chosen_operand(self, call: Call) -> Expr | None:
        """The operand that a clamp, a magnitude or a remainder is sure to give. The last may lose one period."""
        if call.op not in (ops.MIN, ops.MAX, ops.ABS, ops.FLOORMOD, ops.MOD) or not is_index(call.dtype):
            return None
        a, b = self.exact(call.args[0]), self.exact(call.args[-1])
        if not (a.is_stable and b.is_stable):
            return None
        first: Expr = call.args[0]
        if call.op is ops.ABS:
            return first if self.is_nonnegative(a) else None
        if call.op.divides:
            period = call.args[1]
            if self.is_within(a, period):
                return first
            has_period = not a.variables.isdisjoint(b.variables)  # as in `(j + w - 1) % w`
            return Call(ops.SUB, (first, period), call.dtype) if has_period and self.is_within(a - b, period) else None
        lead = a - b if call.op is ops.MAX else b - a
        return first if self.is_nonnegative(lead) else call.args[1] if self.is_nonnegative(lead * -1) else None

    def as_clamp(self, call: Call) -> Call:
        """A choice between two integers as `T.min` or `T.max`, if it always takes the lesser or the greater."""
        if call.op not in (ops.IF_THEN_ELSE, ops.SELECT) or not is_index(call.dtype):
            return call
        condition, *arms = call.args
        if not all(self.form(arg).is_stable for arg in call.args) or not self.constraints(condition):
            return call

        def is_implied(holds: bool, form: Polynomial) -> bool:
            with self.scope():
                self.learn(condition, holds)
                return self.is_nonnegative(form)

        lead = self.exact(arms[0]) - self.exact(arms[1])
        for op, sign in (ops.MAX, 1), (ops.MIN, -1):
            if is_implied(True, lead * sign) and is_implied(False, lead * -sign):
                return Call(op, tuple(arms), call.dtype)
        return call

    def decide(self, comparison: Call) -> bool | None:
        """The value of a comparison of integers, where the ranges and the known conditions settle it."""
        for outcome in (True, False) if comparison.op in COMPARISONS else ():
            forms = self._comparison(comparison, outcome)
            if forms is None or any(form.effect > Effect.READS for form in forms):
                continue
            if all(map(self.is_nonnegative, forms)):
                return outcome
            if len(forms) == 2 and any(self.is_nonnegative(form * -1 - 1) for form in forms):
                return not outcome
        return None


def lanes_between(start: Expr, stop: Expr, step: int) -> tuple[int, bool]:
    """How many elements a slice has, and whether that is to be multiplied by `T.vscale()`."""
    facts = Analyzer()
    length = facts.form(stop) - facts.form(start)
    scales = [atom for atom in length.atoms() if isinstance(atom.expr, Call) and atom.expr.op is ops.VSCALE]
    if len(scales) == 1 and not length.constant and len(length.terms) == 1:
        length = length.split(scales[0])[0]
    if length.value is None or step == 0 or (lanes := -(-length.value // step)) < 1:
        raise ScriptError("a slice that is loaded or stored must have a constant, positive length", hint="use a loop")
    return lanes, bool(scales)
