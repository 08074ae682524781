"""The exact prover: polynomials and conditions as a Presburger formula, which isl then decides.

What isl cannot express (data, products of unknowns) is left free. So "no solution" is always a proof, and a solution
is a real one only if `doubt` is None.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

from tscript import ops
from tscript.arith import solver
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Atom, Monomial, Polynomial
from tscript.arith.variation import MAX_ATOM, Variation
from tscript.nodes import Call, Expr, For, IntImm, Load, Var
from tscript.ops.records import Effect, Op

TRUE, FALSE = "0 = 0", "0 = 1"
_HOLDS = {ops.LT: "<", ops.LE: "<=", ops.GT: ">", ops.GE: ">=", ops.EQ: "=", ops.NE: "!="}
_FAILS = {ops.LT: ">=", ops.LE: ">", ops.GT: "<=", ops.GE: "<", ops.EQ: "!=", ops.NE: "="}
_MAX_DEPTH = 24  # of definitions that lead to each other
_MAX_CHOICES = 10  # each doubles the cases that isl goes through


def all_of(parts: Iterable[str]) -> str:
    return " and ".join(f"({part})" for part in parts if part != TRUE) or TRUE


def any_of(parts: Iterable[str]) -> str:
    return " or ".join(f"({part})" for part in parts if part != FALSE) or FALSE


def _is_parameter(monomial: Monomial) -> bool:
    """Quotients and extremes are left to isl, which works them out from their operands."""
    atom, *others = monomial
    is_extreme = isinstance(atom.expr, Call) and atom.expr.op in (ops.MIN, ops.MAX)
    return bool(others) or not (atom.division or atom.wraps or is_extreme)


class System:
    """Constraints on several executions of some code, which are called sides and numbered from 0.

    `variation` says what may differ between the sides, and `pinned` fixes the values of some atoms.
    """

    def __init__(
        self,
        variation: Variation,
        *,
        pinned: Mapping[Atom, int] | None = None,
        parameters: dict[Monomial, str] | None = None,
        choices: int = _MAX_CHOICES,
    ) -> None:
        self.facts, self.variation = variation.facts, variation
        self.doubt: str | None = None  # what was left free
        self.factors: set[Atom] = set()  # the shared atoms of products that were left free
        self._pinned = pinned or {}
        self._parameters = parameters  # names for shared unknowns, where several systems must agree on them
        self._names: dict[Hashable, str] = {}
        self._locals: list[str] = []
        self._constraints: list[str] = []
        self._quotients: dict[Hashable, list[tuple[str, str]]] = {}  # by a symbolic divisor: each with its multiple
        self._depth, self._choices = 0, choices
        self._in_choice = 0  # the depth of choices, where an operand may be skipped and its check proves nothing

    def require(self, formula: str) -> None:
        self._constraints.append(formula)

    def new_unknown(self) -> str:
        self._locals.append(name := f"x{len(self._locals)}")
        return name

    def is_satisfiable(self, formula: str = TRUE) -> bool | None:
        """Whether the formula can hold beside the constraints. None if that is too hard to tell."""
        return solver.is_satisfiable([*self._constraints, formula])

    def solution(self, terms: Sequence[str], formula: str = TRUE) -> list[int] | None:
        """The values of the terms in one solution."""
        named = [(self.new_unknown(), term) for term in terms]
        self._constraints += [f"{name} = {term}" for name, term in named]
        found = solver.solution(len(self._locals), all_of([*self._constraints, formula]))
        return found and found[len(found) - len(named) :]

    def relation(self, source: Sequence[str], target: Sequence[str]) -> Any:
        """The isl map between two tuples of terms. Shared unknowns are its parameters."""
        tuples, equations = [], []
        for prefix, terms in ("s", source), ("t", target):
            tuples.append(f"[{', '.join(f'{prefix}{number}' for number in range(len(terms)))}]")
            equations += [f"{prefix}{number} = {term}" for number, term in enumerate(terms)]
        formula = all_of([*equations, *self._constraints])
        formula = f"exists ({', '.join(self._locals)} : {formula})" if self._locals else formula
        parameters = ", ".join((self._parameters or {}).values())
        return solver.read("Map", f"[{parameters}] -> {{ {' -> '.join(tuples)} : {formula} }}")

    def term(self, form: Polynomial, side: int = 0) -> str:
        parts = [str(form.constant)] if form.constant or not form.terms else []
        for monomial, coefficient in form.terms.items():
            for atom in (atom for atom in monomial if atom in self._pinned):
                self.require(f"{self._unknown((atom,), side)} = {self._pinned[atom]}")
                coefficient *= self._pinned[atom]
            free = tuple(atom for atom in monomial if atom not in self._pinned)
            parts.append(f"{coefficient}*{self._unknown(free, side)}" if free else str(coefficient))
        return " + ".join(parts).replace("+ -", "- ")

    def value(self, expr: Expr, side: int = 0) -> str:
        return self.term(self.facts.exact(expr), side)

    def enter(self, loop: For, side: int = 0) -> str:
        """The counter of a loop, which then has an iteration on this side."""
        return self._unknown((self.facts.atom(loop.var),), side)

    def condition(self, expr: Expr, holds: bool = True, side: int = 0) -> str:
        """A formula that is true wherever the condition is `holds`."""
        conjuncts, pending = [], [(expr, holds)]
        while pending:
            node, holds = pending.pop()
            if isinstance(node, Call) and (node.op is ops.NOT or node.op is ops.LIKELY):
                pending.append((node.args[0], holds == (node.op is ops.LIKELY)))
            elif isinstance(node, Call) and node.op is (ops.AND if holds else ops.OR):
                pending += [(arg, holds) for arg in reversed(node.args)]
            else:
                conjuncts.append(self._clause(node, holds, side))
        return all_of(conjuncts)

    def _clause(self, expr: Expr, holds: bool, side: int) -> str:
        if isinstance(expr, IntImm):
            return TRUE if bool(expr.value) == holds else FALSE
        if isinstance(expr, Var) and (value := self._bound_value(expr)) is not None and self._may_choose():
            return self.condition(value, holds, side)
        if isinstance(expr, Call) and expr.op in (ops.AND, ops.OR) and self._may_choose():
            with self._choice():
                return any_of([self.condition(arg, holds, side) for arg in expr.args])
        if isinstance(expr, Call) and expr.op in _HOLDS and is_index(expr.args[0].dtype):
            symbol = (_HOLDS if holds else _FAILS)[expr.op]
            if symbol != "!=" or self._may_choose():
                return f"{self.value(expr.args[0], side)} {symbol} {self.value(expr.args[1], side)}"
        elif not expr.dtype.is_vector and self.variation.is_shared(self.facts.form(expr)):
            return f"{self.term(self.facts.form(expr), side)} {'!=' if holds else '='} 0"
        self.doubt = self.doubt or "a condition depends on data"
        return TRUE

    def _bound_value(self, var: Var) -> Expr | None:
        """A value that was read before the code in question began may have changed since."""
        value = self.facts.values.get(var)
        return (
            value if value is not None and (var in self.variation.defined or self.facts.form(value).is_stable) else None
        )

    @contextmanager
    def _choice(self) -> Iterator[None]:
        self._in_choice += 1
        yield
        self._in_choice -= 1

    def _may_choose(self) -> bool:
        self._choices -= 1
        return self._choices >= 0

    def equal(self, first: Polynomial, second: Polynomial) -> str:
        """A formula that is true wherever `first` on side 0 equals `second` on side 1.

        With a shared factor, as in `i * n + j`, either the rows are equal and so are the columns, or the columns lie
        at least `n` apart.
        """
        products = [monomial for form in (first, second) for monomial in form.terms if monomial[1:]]
        moving = [monomial for monomial in products if not self.variation.is_shared(Polynomial({monomial: 1}))]
        factors = [a for monomial in moving for a in monomial if self.variation.is_shared(Polynomial.of(a))]
        if not (factors := [atom for atom in factors if atom not in self._pinned]) or not self._may_choose():
            return f"{self.term(first, 0)} = {self.term(second, 1)}"
        factor = max(factors, key=factors.count)
        (first_row, first_column), (second_row, second_column) = first.split(factor), second.split(factor)
        self.factors.add(factor)
        self.doubt = self.doubt or "an index multiplies two unknowns"
        size = self.term(Polynomial.of(factor))
        gap = f"{self.term(first_column, 0)} - ({self.term(second_column, 1)})"
        apart = (
            f"{size} {sign} 0 and {gap} {bound}"
            for sign, bounds in ((">", (f">= {size}", f"<= -({size})")), ("<", (f"<= {size}", f">= -({size})")))
            for bound in bounds
        )
        return any_of([all_of([f"{gap} = 0", any_of([f"{size} = 0", self.equal(first_row, second_row)])]), *apart])

    def _unknown(self, monomial: Monomial, side: int) -> str:
        is_shared = self.variation.is_shared(Polynomial({monomial: 1}))
        # A value that changes may be another one each time that it is met.
        key = (monomial, 0 if is_shared else side) if all(map(self.variation.is_unchanging, monomial)) else object()
        if key not in self._names:
            if is_shared and self._parameters is not None and _is_parameter(monomial):
                self._names[key] = self._parameters.setdefault(monomial, f"p{len(self._parameters)}")
            else:
                self._names[key] = self.new_unknown()
            self._depth += 1
            self._define(self._names[key], monomial, side, is_shared)
            self._depth -= 1
        return self._names[key]

    def _define(self, name: str, monomial: Monomial, side: int, is_shared: bool) -> None:
        low, high = Polynomial({monomial: 1}).interval()
        self.require(f"{low} <= {name} <= {high}")
        atom, *others = monomial
        is_parameter = name not in self._locals
        if others and is_parameter:
            return
        if others:
            self.factors.update(each for each in monomial if self.variation.is_shared(Polynomial.of(each)))
            self.doubt = self.doubt or "an index or a bound multiplies two unknowns"
        elif self._depth > _MAX_DEPTH or atom.size > MAX_ATOM:
            self.doubt = self.doubt or "an index is too long"
        elif (formula := self._definition(name, atom, side)) is not None:
            self.require(formula)
        else:
            for symbol, bound in (">=", atom.least), ("<=", atom.most):
                if bound and (isinstance(atom.expr, Var) or not self._in_choice):
                    self.require(f"{name} {symbol} {self.term(bound, side)}")
            if not (is_parameter or (is_shared and isinstance(atom.expr, Var | Load))):
                is_data = isinstance(atom.expr, Var) or atom.effect is not Effect.PURE
                self.doubt = self.doubt or f"an index or a bound {'depends on data' if is_data else 'is not linear'}"

    def _definition(self, name: str, atom: Atom, side: int) -> str | None:
        """A formula that gives the atom's value exactly, if there is one."""
        expr = atom.expr
        if atom.wraps:
            return f"{name} = {self.term(atom.wraps, side)} - {2**expr.dtype.bits}*{self.new_unknown()}"
        if atom.division:
            return self._divided(name, *atom.division, side)
        if not is_index(expr.dtype):
            return None
        if isinstance(expr, Var):
            if expr in self.facts.loops:
                return self._counter(name, self.facts.loops[expr], side)
            return None if (value := self._bound_value(expr)) is None else f"{name} = {self.value(value, side)}"
        if not isinstance(expr, Call):
            return None
        op, args = expr.op, expr.args
        if op in (ops.CHECKED_INDEX, ops.CHECKED_DIVISOR) and not self._in_choice:
            bound = f"{name} < {self.value(args[1], side)}" if op is ops.CHECKED_INDEX else TRUE
            return all_of([f"{name} = {self.value(args[0], side)}", bound])
        constant = args[-1].value if args and isinstance(args[-1], IntImm) else -1
        if op is ops.SHIFT_RIGHT and 0 <= constant < expr.dtype.bits:
            return self._divided(name, ops.FLOORDIV, self.facts.exact(args[0]), 1 << constant, side)
        if op is ops.SHIFT_LEFT and 0 <= constant < expr.dtype.bits:
            product = self.term(self.facts.exact(args[0]) * (1 << constant), side)
            return f"{name} = {product} - {2**expr.dtype.bits}*{self.new_unknown()}"
        if op is ops.BIT_AND and constant >= 0 and not constant & (constant + 1):
            return self._divided(name, ops.FLOORMOD, self.facts.exact(args[0]), constant + 1, side)
        if op in (ops.FLOORDIV, ops.FLOORMOD) and not self._in_choice:
            return self._divided_by_size(name, op, *map(self.facts.exact, args), side=side)
        if op in (ops.MIN, ops.MAX, ops.SELECT, ops.IF_THEN_ELSE, ops.ABS) and self._may_choose():
            return self._chosen(name, expr, side)
        return None

    def _counter(self, name: str, loop: For, side: int) -> str | None:
        step = 1 if loop.step is None else self.facts.exact(loop.step).value
        bounds = self.facts.exact(loop.start), self.facts.exact(loop.stop)
        is_current = loop.var in self.variation.defined or all(bound.is_stable for bound in bounds)
        if not step or not is_current:
            return None
        start, stop = (self.term(bound, side) for bound in bounds)
        within = f"{start} <= {name} < {stop}" if step > 0 else f"{start} >= {name} > {stop}"
        return within if abs(step) == 1 else f"{within} and {name} = {start} + {abs(step)}*{self.new_unknown()}"

    def _divided_by_size(self, name: str, op: Op, *operands: Polynomial, side: int) -> str | None:
        """isl has no product of the quotient and the divisor, but knows that such multiples lie a divisor apart."""
        dividend, divisor = operands
        is_unchanging = all(map(self.variation.is_unchanging, dividend.atoms()))
        if (
            not (is_unchanging and self.variation.is_shared(divisor))
            or divisor.interval()[0] < 0
            or self.variation.is_shared(dividend)
        ):
            return None
        if (size := self._pinned_value(divisor)) is not None and size > 0:
            self.term(divisor)
            return self._divided(name, op, dividend, size, side)
        self.factors.update(divisor.atoms())
        self.doubt = self.doubt or "an index is divided by an unknown"
        key, whole, step = (dividend.key, divisor.key, side), self.term(dividend, side), self.term(divisor)
        if key not in self._names:
            if not self._may_choose():
                return None
            quotient, multiple = self.new_unknown(), self.new_unknown()
            self._names[key], self._names[key, "multiple"] = quotient, multiple
            self.require(f"0 <= {whole} - {multiple} < {step}")
            for other, its in self._quotients.setdefault(divisor.key, [("0", "0")]):
                below, above = f"{multiple} + {step} <= {its}", f"{multiple} >= {its} + {step}"
                cases = ("<", below), ("=", f"{multiple} = {its}"), (">", above)
                self.require(any_of(f"{quotient} {symbol} {other} and {then}" for symbol, then in cases))
            self._quotients[divisor.key].append((quotient, multiple))
        value = self._names[key] if op is ops.FLOORDIV else f"{whole} - {self._names[key, 'multiple']}"
        return f"{name} = {value}"

    def _pinned_value(self, form: Polynomial) -> int | None:
        if not all(atom in self._pinned for atom in form.atoms()):
            return None
        return form.constant + sum(c * prod(self._pinned[atom] for atom in m) for m, c in form.terms.items())

    def _divided(self, name: str, op: Op, dividend: Polynomial, divisor: int, side: int) -> str:
        """`//` and `%` of one dividend share their quotient."""
        key = dividend.key, divisor, 0 if self.variation.is_shared(dividend) else side
        whole = self.term(dividend, side)
        if key not in self._names or not all(map(self.variation.is_unchanging, dividend.atoms())):
            self._names[key] = self.new_unknown()
            self.require(f"0 <= {whole} - {divisor}*{self._names[key]} < {divisor}")
        quotient = self._names[key]
        return f"{name} = {quotient}" if op is ops.FLOORDIV else f"{name} = {whole} - {divisor}*{quotient}"

    def _chosen(self, name: str, call: Call, side: int) -> str:
        if call.op is ops.ABS:
            value = self.value(call.args[0], side)
            is_least = f"{name} = {value} and {name} = {call.dtype.limits[0]}"  # whose magnitude wraps to itself
            return any_of([f"{name} = {value} and {name} >= 0", f"{name} = -({value}) and {name} > 0", is_least])
        if call.op is ops.MIN or call.op is ops.MAX:
            a, b = (self.value(arg, side) for arg in call.args)
            symbol = "<=" if call.op is ops.MIN else ">="
            return f"{name} {symbol} {a} and {name} {symbol} {b} and ({name} = {a} or {name} = {b})"
        with self._choice():
            arms = [(self.condition(call.args[0], arm == 1, side), self.value(call.args[arm], side)) for arm in (1, 2)]
        return any_of(all_of([condition, f"{name} = {value}"]) for condition, value in arms)
