"""Accesses as isl maps, from iterations to elements, and isl sets as conditions again. Use them within a `budget`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import Any

from tscript import ops
from tscript.analysis.accesses import Access
from tscript.analysis.dependences import Dependences
from tscript.arith import solver
from tscript.arith.polynomials import Monomial, Polynomial
from tscript.arith.prover import System
from tscript.core.dtypes import INT64
from tscript.nodes import Expr, build

_OPERATORS = {
    ast.Add: ops.ADD,
    ast.Sub: ops.SUB,
    ast.Mult: ops.MUL,
    ast.Div: ops.FLOORDIV,
    ast.Mod: ops.FLOORMOD,
    ast.Lt: ops.LT,
    ast.LtE: ops.LE,
    ast.Gt: ops.GT,
    ast.GtE: ops.GE,
    ast.Eq: ops.EQ,
    ast.And: ops.AND,
    ast.Or: ops.OR,
}
_FUNCTIONS = {"floord": ops.FLOORDIV, "min": ops.MIN, "max": ops.MAX}


class Relations:
    """What the statements of `scope` do not define is a parameter, with one name in all of the maps."""

    def __init__(self, scope: Dependences, parameters: dict[Monomial, str] | None = None) -> None:
        self.scope = scope
        self.doubt: str | None = None  # why a map may have more in it than the program does
        self.parameters = {} if parameters is None else parameters

    def for_scope(self, scope: Dependences) -> Relations:
        """The relations of other statements in the same place, with the same names for the same parameters."""
        other = Relations(scope)
        for monomial, name in self.parameters.items():
            forms = (scope.facts.form(atom.expr) for atom in monomial)
            other.parameters[next(iter(reduce(mul, forms).terms))] = name
        return other

    def _system(self) -> System:
        return System(self.scope.variation(), parameters=self.parameters)

    def touched(self, access: Access, source: slice | Sequence[Expr] = slice(None)) -> Any:
        """The isl map from some counters around an access, or from other values there, to its elements."""
        system = self._system()
        counters = self.scope.require_reached(system, access)[: len(access.place.loops)]
        indices = [system.term(self.scope.index(access, index)) for index in access.indices]
        terms = counters[source] if isinstance(source, slice) else list(map(system.value, source))
        self.doubt = self.doubt or system.doubt
        return system.relation(terms, indices)

    def box(self, ranges: Sequence[tuple[Expr, Expr]]) -> Any:
        """The points from each start up to its stop."""
        system = self._system()
        names = [system.new_unknown() for _ in ranges]
        for name, (start, stop) in zip(names, ranges, strict=True):
            system.require(f"{system.value(start)} <= {name} < {system.value(stop)}")
        self.doubt = self.doubt or system.doubt
        return system.relation([], names).range()

    def context(self) -> Any:
        """The values that the parameters so far can have."""
        system = self._system()
        self.scope.require_given(system)
        for monomial in list(self.parameters):
            system.term(Polynomial({monomial: 1}))
        return system.relation([], []).params()

    def is_subset(self, part: Any, whole: Any) -> bool:
        return bool(part.intersect_params(self.context()).is_subset(whole))

    def condition(self, points: Any, within: Any, coordinates: Sequence[Expr]) -> Expr:
        """What holds just where `coordinates`, which are known to lie `within`, are among the points."""
        text = solver.as_c(points, within.intersect_params(self.context()), _names(len(coordinates)))
        found = self._read(text, coordinates)
        return build.apply(ops.NE, found, 0) if found.dtype is INT64 else found

    def function(self, mapping: Any, inputs: int) -> Callable[[Sequence[Expr]], list[Expr]] | None:
        """What computes the results of a map, if it gives each input one. Outside its domain they mean nothing."""
        texts = solver.function_as_c(mapping.intersect_params(self.context()), _names(inputs))
        return None if texts is None else lambda at: [self._read(text, at) for text in texts]

    def _read(self, text: str, coordinates: Sequence[Expr]) -> Expr:
        values = {name: Polynomial({monomial: 1}).expr(INT64) for monomial, name in self.parameters.items()}
        values |= zip(_names(len(coordinates)), (build.cast(value, INT64) for value in coordinates), strict=True)
        return _expression(ast.parse(text.replace("&&", "and").replace("||", "or"), mode="eval").body, values)


def _names(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def _expression(node: ast.expr, values: Mapping[str, Expr]) -> Expr:
    """isl divides with `/` and `%` only where flooring gives the same."""

    def applied(op: ops.Op, operands: Sequence[ast.expr]) -> Expr:
        return reduce(lambda a, b: build.apply(op, a, b), (_expression(each, values) for each in operands))

    match node:
        case ast.Name():
            return values[node.id]
        case ast.Constant(value=int(number)) if abs(number) < 2**62:
            return build.const(number, INT64)
        case ast.UnaryOp(op=ast.USub()):
            return -_expression(node.operand, values)
        case ast.BinOp():
            return applied(_OPERATORS[type(node.op)], (node.left, node.right))
        case ast.Compare(ops=[symbol]):
            return applied(_OPERATORS[type(symbol)], (node.left, *node.comparators))
        case ast.BoolOp():
            return applied(_OPERATORS[type(node.op)], node.values)
        case ast.Call(func=ast.Name(id=name)):
            return applied(_FUNCTIONS[name], node.args)
    raise solver.TooHard
