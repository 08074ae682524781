"""What a nest does, in the terms of the cost model: the operations and references of each loop's own body."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from tscript import ops
from tscript.analysis.control import jumps
from tscript.analysis.layouts import unchecked_flat_index
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.autoschedule.estimates import DATA_COUNT, is_counting, span_of, typical, typical_count, typical_size
from tscript.core.dtypes import INT64, SCALARS
from tscript.nodes import (
    CONSTANTS,
    AllocBuffer,
    Assign,
    Call,
    Expr,
    For,
    If,
    LetExpr,
    Load,
    Local,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
    While,
)
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import bottom_up, children, walk
from tscript.ops import Effect
from tscript.schedule.sites import Site, paths

Counters = frozenset[Var]
NONE: Counters = frozenset()
_ADDRESSING = (ops.ADD, ops.SUB, ops.MUL, ops.CAST)  # on counters, these cost nothing once strength is reduced


class Level(NamedTuple):
    """A loop, or a `while` with a made-up counter."""

    var: Var
    trips: float
    is_constant: bool
    follows: Counters  # the counters that its bounds depend on
    diverges: Counters  # the counters along which its count varies in a way that no cut removes


class Reference(NamedTuple):
    node: Load | Store
    varies: Counters
    strides: dict[Var, int | None]  # in elements, along each counter of `varies`; None unless it is a constant
    distances: dict[Var, float]  # the same in bytes, at typical sizes
    masks: Counters  # the counters that its conditions depend on
    indirect: Counters  # the counters along which an index comes from data
    is_private: bool  # whether the buffer is a temporary of the nest, and so aligned and interleaved by lane

    def stride(self, counter: Var | None) -> int | None:
        return 0 if counter is None else self.strides.get(counter, 0)


@dataclass(eq=False)
class Region:
    """The statements that have the same loops around them."""

    loop: For | While
    levels: tuple[Level, ...]
    statements: list[Stmt] = field(default_factory=list)
    operations: list[Call | If] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)

    @property
    def counters(self) -> list[Var]:
        return [level.var for level in self.levels]

    @property
    def runs(self) -> float:
        return prod(level.trips for level in self.levels)


class Profile:
    def __init__(self, site: Site[For], counts: Mapping[Var, float] | None = None) -> None:
        self.counts = counts or {}  # trip counts to assume in place of the typical ones
        self.facts: Analyzer = site.facts
        self.constants = _constants(site.func)
        self.regions: dict[For | While, Region] = {}
        self.written: dict[Var, set[Expr]] = {}  # the memory that each loop of the nest stores into
        self._varies: dict[Node, Counters] = {}
        self._homes: dict[Expr, Counters] = {}  # the loops around each temporary and each assignment of a variable
        self._fixed: dict[Node, bool] = {}
        self._seen: set[object] = set()
        places = list(paths((site.stmt,), site.around))
        own = (*site.around, *(stmt for _, stmt in places))
        self._counters = {
            s: s.var if isinstance(s, For) else Var("turn", INT64) for s in own if isinstance(s, For | While)
        }
        for around, stmt in places:
            if isinstance(stmt, Local | Assign | AllocBuffer):
                home = stmt.buffer.data if isinstance(stmt, AllocBuffer) else stmt.var
                loops = (self._counters[each] for each in around if each in self._counters)
                self._homes[home] = self._homes.get(home, NONE).union(loops)
        for around, stmt in places:
            self._add(around, stmt)
        for region in self.regions.values():
            stored = {each.node.buffer.data for each in region.references if isinstance(each.node, Store)}
            for var in region.counters[len(self.regions[site.stmt].levels) - 1 :]:
                self.written.setdefault(var, set()).update(stored)

    def inside(self, loop: For) -> list[Region]:
        """The loop's own region, and those of the loops in it."""
        return [region for region in self.regions.values() if loop.var in region.counters]

    def varies(self, root: Node) -> Counters:
        """The counters that a value may change with."""
        for node in bottom_up(root, self._varies, self._inputs):
            own = NONE.union(*(self._varies[each] for each in self._inputs(node)))
            if isinstance(node, Var) and node in self.facts.loops:
                own = self._counter_varies(self.facts.loops[node])
            elif isinstance(node, Var | Load | Store):
                own |= self._homes.get(node if isinstance(node, Var) else node.buffer.data, NONE)
            self._varies[node] = own
        return self._varies[root]

    def _counter_varies(self, loop: For) -> Counters:
        """The counters that a loop's counter varies with: itself, and those that move both of its bounds."""
        return self.varies(loop.start) & self.varies(loop.stop) | {loop.var}

    def _inputs(self, node: Node) -> Sequence[Node]:
        if isinstance(node, Load | Store):
            return node.indices
        if isinstance(node, Var):
            return [self.facts.values[node]] if node in self.facts.values else []
        if isinstance(node, If):
            return [node.condition]
        return [node.value, node.body] if isinstance(node, LetExpr) else getattr(node, "args", ())

    def parts(self, value: Node) -> list[Node]:
        """The nodes that compute a value, through the names that it uses."""
        done: dict[Node, None] = {}
        for node in bottom_up(value, done, self._inputs):
            done[node] = None
        return list(done)

    def is_constant(self, value: Expr) -> bool:
        """Whether it reads only weights, so that its panels are filled once for all calls."""
        return all(part.buffer.data in self.constants for part in self.parts(value) if isinstance(part, Load))

    def _is_fixed(self, root: Node) -> bool:
        """Whether a value can be computed ahead of its statement, as far as its own text shows."""
        for node in bottom_up(root, self._fixed, self._inputs):
            if isinstance(node, Load):
                is_loose = node.buffer.data in self._homes
            else:
                is_loose = isinstance(node, LetExpr) or node in self._homes or own_effect(node) is not Effect.PURE
            self._fixed[node] = not is_loose and all(self._fixed[each] for each in self._inputs(node))
        return self._fixed[root]

    def largest_values(self, region: Region, is_wanted: Callable[[Expr], bool]) -> Iterator[Expr]:
        """The largest parts of a region's expressions that are wanted and can be computed ahead, each once."""
        pending = [each for stmt in reversed(region.statements) for each in _operands(stmt)]
        seen: set[object] = set()
        while pending:
            node = pending.pop()
            if isinstance(node, Call | Load) and node.dtype in SCALARS and self._is_fixed(node) and is_wanted(node):
                if (key := self.facts.form(node).key) not in seen:
                    seen.add(key)
                    yield node
            elif isinstance(node, Call | Load):
                pending += (each for each in self._inputs(node) if isinstance(each, Expr))

    def _add(self, around: tuple[Stmt, ...], stmt: Stmt) -> None:
        if isinstance(stmt, For | While):
            path = (*around, stmt)
            levels = tuple(self._level(path[:n], s) for n, s in enumerate(path) if isinstance(s, For | While))
            self.regions[stmt] = Region(stmt, levels)
            around = path if isinstance(stmt, While) else around
        owner = next((each for each in reversed(around) if each in self.regions), None)
        if not isinstance(owner, For | While):
            return
        region = self.regions[owner]
        region.statements.append(stmt)
        if isinstance(stmt, If) and not all(map(self._is_counted, self.parts(stmt.condition))):
            region.operations.append(stmt)  # a branch on counters alone is predicted, and costs nothing
        masks = NONE.union(*(self.varies(each) for each in around if isinstance(each, If)))
        nodes = walk(
            [stmt] if isinstance(stmt, Store) else _operands(stmt), lambda node: isinstance(node, Expr | Store)
        )
        for node in nodes:
            if not isinstance(node, Call | Load | Store):
                continue
            key = owner, getattr(node, "op", None), node if isinstance(node, Store) else self.facts.form(node).key
            if key in self._seen or (
                isinstance(node, Call) and node.op in _ADDRESSING and is_counting(node, self.facts)
            ):
                continue
            self._seen.add(key)
            if isinstance(node, Call):
                region.operations.append(node)
            else:
                region.references.append(self.reference(node, masks))

    def _is_counted(self, node: Node) -> bool:
        return not isinstance(node, Load) and node not in self._homes

    def _level(self, around: tuple[Stmt, ...], loop: For | While) -> Level:
        diverges = NONE.union(*(self.varies(each) for each in around if isinstance(each, If)))
        if isinstance(loop, While):
            return Level(self._counters[loop], DATA_COUNT, False, NONE, diverges | self.varies(loop.condition))
        span, follows = span_of(loop, self.facts), self.varies(loop.start) | self.varies(loop.stop)
        if typical(span, self.facts) is None or any(jumps(loop.body)):
            exits = (each for each in walk(loop.body) if isinstance(each, If) and any(jumps((each,))))
            diverges = diverges.union(*map(self.varies, (loop.start, loop.stop, *exits)))
        trips = self.counts.get(loop.var) or typical_count(loop, self.facts)
        return Level(loop.var, trips, span.value is not None, follows, diverges)

    def reference(self, node: Load | Store, masks: Counters = NONE) -> Reference:
        facts, varies, size = self.facts, self.varies(node), node.buffer.dtype.bytes
        home = self._homes.get(node.buffer.data, NONE)
        is_plain = len(node.indices) == len(node.buffer.shape) and all(is_index(i.dtype) for i in node.indices)
        position = facts.form(unchecked_flat_index(node.buffer, node.indices)) if is_plain else None
        strides: dict[Var, int | None] = dict.fromkeys(varies)
        distances = dict.fromkeys(varies, float(typical_size(facts) * size))
        for var in varies:
            if var in home:
                strides[var], distances[var] = 1, 0
            elif position is not None and var in facts.loops:
                factor, rest = position.split(facts.atom(var))
                moving = [atom for atom in rest.atoms() if var in self.varies(atom.expr)]
                if not moving:
                    strides[var] = factor.value
                    distances[var] = abs(typical(factor, facts) or typical_size(facts)) * size
                elif all(var not in self.varies(index) for index in node.indices[:-1]):
                    distances[var] = size  # a clamped or divided last index moves about one element
        changing = (
            atom
            for atom in (position.atoms() if position else ())
            if atom.effect is not Effect.PURE or atom.expr in facts.values
        )
        indirect = NONE.union(*(self.varies(atom.expr) for atom in changing))
        return Reference(node, varies, strides, distances, masks, indirect, node.buffer.data in self._homes)


def _constants(func: PrimFunc) -> set[Expr]:
    positions = func.attrs.get(CONSTANTS)
    if func.symbol or not isinstance(positions, list):
        return set()
    return {param.buffer.data for at, param in enumerate(func.params) if at in positions and param.buffer}


def _operands(stmt: Stmt) -> list[Expr]:
    """The expressions that the statement itself evaluates, without those of its bodies."""
    if isinstance(stmt, Store):
        return [stmt.value, *stmt.indices]
    return [child for child in children(stmt) if isinstance(child, Call | Load | LetExpr)]
