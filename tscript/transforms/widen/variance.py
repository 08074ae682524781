"""Which values of a loop's body differ between its iterations, and which branches and inner loops diverge."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from tscript.core.trampoline import Task, run
from tscript.nodes import (
    Allocate,
    AllocBuffer,
    Assign,
    Body,
    Break,
    Continue,
    Expr,
    For,
    If,
    Let,
    LetExpr,
    Load,
    Local,
    Node,
    Stmt,
    Store,
    Var,
    While,
)
from tscript.nodes.traversal import bodies, bottom_up, children, walk


class _Write(NamedTuple):
    stmt: Stmt
    target: Node  # a mutable variable, or the pointer of a temporary
    controls: tuple[Stmt, ...]  # the branches and loops between its declaration and the write


class Variance:
    """A value that is not varying is uniform: the lanes that are active agree on it, so it stays a scalar.

    `accumulators` are variables from outside the loop, of which each lane has a copy.
    """

    def __init__(self, loop: For, accumulators: Iterable[Var] = ()) -> None:
        self.loop = loop
        self._dependents: dict[Node, list[Node]] = defaultdict(list)
        self._depths: dict[Node, int] = {}  # how many branches and loops are around each declaration
        self._writes: list[_Write] = []
        self._ticks = count()
        self._last_read: dict[Node, int] = {}
        self._ends: dict[Node, int] = {}
        self._continued: set[Stmt] = set()
        run(self._body(loop.body, ()))
        writes = [write._replace(controls=self._observed(write)) for write in self._writes]
        for write in writes:
            self._depend(write.target, write.controls)
        self.varying = self._reached([loop.var, *accumulators])  # variables, temporaries, branches and loops
        # The writes that must keep the values of inactive lanes.
        self.blended = {write.stmt for write in writes if not self.varying.isdisjoint(write.controls)}
        self._varies: dict[Node, bool] = {}

    def varies(self, node: Node) -> bool:
        for each in bottom_up(node, self._varies):
            self._varies[each] = each in self.varying or any(self._varies[child] for child in children(each))
        return self._varies[node]

    def diverges(self, stmt: Stmt) -> bool:
        """Whether lanes may take different arms of a branch, or leave a loop at different times."""
        return stmt in self.varying

    def is_private(self, memory: Node) -> bool:
        """Whether each lane has this temporary to itself."""
        return memory in self._depths and memory in self.varying

    def _depend(self, target: Node, sources: Iterable[Node]) -> None:
        for source in sources:
            self._dependents[source].append(target)

    def _reached(self, pending: list[Node]) -> set[Node]:
        reached: set[Node] = set()
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                pending += self._dependents[node]
        return reached

    def _body(self, body: Body, around: tuple[Stmt, ...]) -> Task[None]:
        for stmt in body:
            self._statement(stmt, around)
            for inner in bodies(stmt).values():
                yield self._body(inner, (*around, stmt) if isinstance(stmt, If | For | While) else around)
            self._ends[stmt] = next(self._ticks)

    def _statement(self, stmt: Stmt, around: tuple[Stmt, ...]) -> None:
        read = self._read([child for child in children(stmt) if isinstance(child, Expr)])
        if isinstance(stmt, If | For | While):
            self._depend(stmt, read)
        if isinstance(stmt, For):
            self._depend(stmt.var, self._read([stmt.start] if stmt.step is None else [stmt.start, stmt.step]))
        elif isinstance(stmt, Let | Local | Allocate):
            self._depths[stmt.var] = len(around)
            self._depend(stmt.var, read)
        elif isinstance(stmt, AllocBuffer):
            self._depths[stmt.buffer.data] = len(around)
        elif isinstance(stmt, Assign | Store):
            target = stmt.var if isinstance(stmt, Assign) else stmt.buffer.data
            if target in self._depths:
                self._depend(target, read)
                self._writes.append(_Write(stmt, target, around[self._depths[target] :]))
        elif isinstance(stmt, Break | Continue):
            loops = [depth for depth, each in enumerate(around) if not isinstance(each, If)]
            if loops:
                self._depend(around[loops[-1]], around[loops[-1] + 1 :])
                self._continued |= {around[loops[-1]]} if isinstance(stmt, Continue) else set()

    def _read(self, exprs: list[Expr]) -> list[Node]:
        """The variables and the pointers that these read."""
        nodes = list(walk(exprs, lambda node: isinstance(node, Expr)))
        for node in nodes:
            if isinstance(node, LetExpr):
                self._depend(node.var, (each for each in walk(node.value) if isinstance(each, Var)))
        read: list[Node] = [n.buffer.data if isinstance(n, Load) else n for n in nodes if isinstance(n, Load | Var)]
        self._last_read |= dict.fromkeys(read, next(self._ticks))
        return read

    def _observed(self, write: _Write) -> tuple[Stmt, ...]:
        """The controls of a write, less a loop after which nothing reads the target: lanes that left it may run on."""
        outermost = next((each for each in write.controls if not isinstance(each, If)), None)
        if outermost is None or outermost in self._continued:
            return write.controls
        is_dead = self._last_read.get(write.target, 0) < self._ends[outermost]
        return tuple(each for each in write.controls if not (is_dead and each is outermost))
