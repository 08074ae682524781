"""`hoist`."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.control import jumps
from tscript.nodes import Assign, Call, Evaluate, Expr, For, If, Let, Load, Local, Node, Stmt, Store, Var
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import children, rewrite, walk
from tscript.ops.records import Effect
from tscript.schedule.counting import if_entered, settled
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive()
def hoist(sch: State, loop: Loop) -> None:
    """Do once, before a loop, the loads and the checks that every iteration starts with and none changes.

    for j in range(8):               row = ids[i]
        B[i, j] = W[ids[i], j]       for j in range(8): B[i, j] = W[row, j]
    """
    site = sch.loop(loop)
    require_seen(site, site.scope.inside)
    moved, body = hoistable(site)
    if not moved:
        raise refusal(
            f"nothing that the loop over `{site.stmt.var.name}` loads or checks is the same each time", site.stmt
        )
    bindings, old = settled(site.stmt, site.facts)
    sch.commit(site.replaced(*bindings, *if_entered(old, site.facts, (*moved, old.replace(body=tuple(body))))))


def hoistable(site: Site[For]) -> tuple[list[Stmt], list[Stmt]]:
    """The statements to run before the loop, and its body then. Nothing passes a check that stays."""
    finder = _Finder(site)
    body: list[Stmt] = []
    for stmt in site.stmt.body:
        body += finder.without_invariants(stmt) if finder.is_open else [stmt]
    return finder.moved, body


def _is_worth_a_name(value: Load | Call) -> bool:
    """Whether to hoist the value. The C compiler hoists arithmetic, but not checks, or loads that may alias."""
    return isinstance(value, Load) or own_effect(value) is Effect.FAILS


class _Finder:
    def __init__(self, site: Site[For]) -> None:
        self.scope = site.scope
        self.inner = set(site.scope.inside.defined)
        self.moved: list[Stmt] = []
        self.names: dict[object, Var] = {}
        self.is_open = True

    def without_invariants(self, stmt: Stmt) -> list[Stmt]:
        is_check = all(isinstance(each, Evaluate | If) for each in walk(stmt) if isinstance(each, Stmt))
        if (isinstance(stmt, Let) or is_check) and self._is_invariant(stmt.value if isinstance(stmt, Let) else stmt):
            self.inner.difference_update([stmt.var] if isinstance(stmt, Let) else [])
            self.moved.append(stmt)
            return []
        if isinstance(stmt, Let | Local | Assign | Store | If):
            for value in self._values(Evaluate(stmt.condition) if isinstance(stmt, If) else stmt):
                self._name(value)
            stmt = self._with_names(stmt) if self.names else stmt
        self.is_open = not Accesses([stmt]).failing and not any(jumps((stmt,)))
        return [stmt]

    def _with_names(self, stmt: Stmt) -> Stmt:
        """A value that has a name needs no second load or check, also under a condition."""
        values = (node for node in walk(stmt) if isinstance(node, Load | Call) and _is_worth_a_name(node))
        keys = {value: self.scope.facts.form(value).key for value in values}
        found: dict[Node, Var] = {value: self.names[key] for value, key in keys.items() if key in self.names}

        def is_entered(node: Node) -> bool:
            return node not in found and not (isinstance(node, Call) and node.op is ops.ADDRESS_OF)

        return rewrite(stmt, found.get, is_entered)

    def _values(self, stmt: Stmt) -> Iterator[Expr]:
        pending = list(children(stmt))
        while pending:
            node = pending.pop()
            if isinstance(node, Load | Call) and _is_worth_a_name(node) and self._is_invariant(node):
                yield node
            elif isinstance(node, Call) and node.op is not ops.ADDRESS_OF:
                pending += node.args[:1] if node.op.lazy else node.args
            elif isinstance(node, Load):
                pending += node.indices

    def _is_invariant(self, tree: Node) -> bool:
        inside = self.scope.inside
        for node in walk(tree):
            if own_effect(node) in (Effect.READS, Effect.WRITES):
                return False
            if isinstance(node, Var) and (node in self.inner or (node.mutable and node in inside.written)):
                return False
            if isinstance(node, Load) and node.buffer.data in inside.written:
                accesses = inside.by_memory[node.buffer.data]
                if self.scope.among([a for a in accesses if a.node is node], accesses, [{}]):
                    return False
        return True

    def _name(self, value: Expr) -> None:
        key = self.scope.facts.form(value).key
        if key not in self.names:
            self.names[key] = Var(value.buffer.name.lower() if isinstance(value, Load) else "index", value.dtype)
            self.moved.append(Let(value, self.names[key], span=value.span))
