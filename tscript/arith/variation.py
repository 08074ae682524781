"""Which values may differ between two executions of a piece of code."""

from __future__ import annotations

from collections.abc import Set

from tscript.arith.canonical import Canonicalizer
from tscript.arith.polynomials import Atom, Polynomial
from tscript.nodes import Call, Expr, Load, Node, Var
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect

MAX_ATOM = 200  # nodes; nothing is assumed of a larger value
_MAX_CHAIN = 24  # of bindings that lead to each other


class Variation:
    """`defined` has the variables of the code, and `same` those counters among them on which the executions agree.

    `written` has the memory and the mutable variables that the code may change; with None, it may change any.
    """

    def __init__(
        self,
        facts: Canonicalizer,
        defined: Set[Var] = frozenset(),
        written: Set[Expr] | None = None,
        same: Set[Var] = frozenset(),
    ) -> None:
        self.facts, self.defined, self.written, self.same = facts, defined, written, same
        self._unchanging: dict[Atom, bool] = {}
        self._shared: dict[Var, bool] = {}
        self._chain = 0

    def is_shared(self, form: Polynomial) -> bool:
        """Whether the value is the same in both executions."""
        return all(self.is_unchanging(atom) and all(map(self._agree_on, atom.variables)) for atom in form.atoms())

    def is_invariant(self, expr: Expr) -> bool:
        return self.is_shared(self.facts.form(expr))

    def _agree_on(self, var: Var) -> bool:
        if var not in self.defined or var in self.same:
            return True
        if var not in self._shared:
            value = self.facts.values.get(var)
            self._chain += 1
            self._shared[var] = value is not None and self._chain <= _MAX_CHAIN and self.is_invariant(value)
            self._chain -= 1
        return self._shared[var]

    def is_unchanging(self, atom: Atom) -> bool:
        """Whether its value depends on its variables alone."""
        if atom.effect is Effect.PURE:
            return True
        if atom not in self._unchanging:
            is_seen = atom.effect is not Effect.WRITES and atom.size <= MAX_ATOM
            self._unchanging[atom] = is_seen and not any(map(self._may_change, walk(atom.expr)))
        return self._unchanging[atom]

    def _may_change(self, node: Node) -> bool:
        if isinstance(node, Load):
            return self.written is None or node.buffer.data in self.written or node.buffer.data in self.facts.views
        if isinstance(node, Var):
            return node.mutable and (self.written is None or node in self.written)
        return isinstance(node, Call) and node.op.effect is Effect.READS
