"""Computes once, into a table, a costly value that some loops of a nest change and that the others only repeat.

The source columns of a resized image are such values, and so are the cosines of a transform.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import prod

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import mentions, nested
from tscript.lowering.schedule.eligibility import STRAIGHT, LoopContext, optimization
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Body,
    Call,
    Expr,
    For,
    Let,
    Load,
    Local,
    Node,
    PrimFunc,
    Store,
    Var,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import Tree, children, may_hold_statements, rewrite, walk
from tscript.transforms.loops import constant_count
from tscript.transforms.substitute import free_variables, refresh, substitute

_LEAST_USES = 8
_MOST_BYTES = 256 << 10  # a nest's tables stay in the second cache
_MAX_NODES = 200


@optimization
def tabulate(nests: LoopContext) -> PrimFunc:
    def is_open(node: Node) -> bool:
        is_closed = isinstance(node, For) and (node.kind in STRAIGHT or nests.is_plain(node))
        return may_hold_statements(node) and not is_closed

    def rule(node: Node) -> Body | None:
        # A check inside the loop may be what keeps a load in range.
        if isinstance(node, For) and nests.is_plain(node) and any(map(_is_costly, walk(node))) and can_drop(node):
            return _Tables(node, nests).with_tables()
        return None

    return rewrite(nests.func, rule, is_open)


def _is_costly(node: Node) -> bool:
    if not isinstance(node, Call) or not node.args or node.args[0].dtype.kind != "float":
        return False
    is_rounding = node.op is ops.CAST and node.dtype.is_integer
    return is_rounding or node.op.ulps > 0 or node.op in (ops.DIV, ops.SQRT, ops.RSQRT)


def _is_short(expr: Expr) -> bool:
    return next(islice(walk(expr), _MAX_NODES, None), None) is None


def _bytes(value: Expr, axes: list[For]) -> int:
    """The size of a table, or 0 if it is not a constant."""
    return prod(constant_count(axis) or 0 for axis in axes) * value.dtype.bytes


class _Tables:
    def __init__(self, nest: For, nests: LoopContext) -> None:
        self.nest, self.nests, self.inside = nest, nests, Accesses([nest])
        self.bindings: dict[Var, Expr] = {}
        self.lookups: dict[Node, Load] = {}
        self.entries: list[tuple[Expr, Load]] = []
        self.room = _MOST_BYTES

    def with_tables(self) -> Body:
        filling = [stmt for value, loops in self._values() for stmt in self._filling(value, loops)]
        return self.nests.made([*filling, self._with_lookups(self.nest)]) if filling else (self.nest,)

    def _with_lookups(self, tree: Tree) -> Tree:
        return rewrite(tree, self.lookups.get, lambda node: node not in self.lookups)

    def _values(self) -> Iterator[tuple[Call, tuple[For, ...]]]:
        """The calls that are under no condition, with their loops."""
        pending: list[tuple[Node, tuple[For, ...]]] = [(self.nest, ())]
        while pending:
            stmt, loops = pending.pop()
            if isinstance(stmt, For):
                pending += [(inner, (*loops, stmt)) for inner in reversed(stmt.body)]
            elif isinstance(stmt, Let | Local | Assign | Store) and stmt.value is not None:
                yield from ((call, loops) for call in self._calls(stmt.value))
            if isinstance(stmt, Let) and _is_short(value := substitute(self._with_lookups(stmt.value), self.bindings)):
                self.bindings[stmt.var] = value

    def _calls(self, value: Expr) -> Iterator[Call]:
        """Outermost first. The parts of one that gets a table meanwhile are skipped."""
        pending: list[Node] = [value]
        while pending:
            node = pending.pop()
            if isinstance(node, Call) and node not in self.lookups and _is_short(node):
                yield node
            if isinstance(node, Call | Load) and node not in self.lookups:
                pending += children(node)[:1] if isinstance(node, Call) and node.op.lazy else children(node)

    def _filling(self, call: Call, loops: tuple[For, ...]) -> Body:
        """What makes the table for a call, if it gains from one that does not exist yet."""
        value = substitute(call, self.bindings)
        axes = [loop for loop in loops if mentions(value, loop.var)]
        if not (self._pays(value, axes, loops) and self._is_known_ahead(value, axes, loops)):
            return ()
        for other, known in self.entries:
            if first_difference(value, other) is None:
                self.lookups[call] = known
                return ()
        if (size := _bytes(value, axes)) > self.room:
            return ()
        self.room -= size
        table = build.new_buffer("table", tuple(axis.stop for axis in axes), value.dtype)
        self.lookups[call] = lookup = Load(table, tuple(axis.var for axis in axes))
        self.entries.append((value, lookup))
        self.nests.say(self.nest, f"made a table over {', '.join(f'`{axis.var.name}`' for axis in axes)}")
        spanless = [axis.replace(span=None) for axis in axes]
        return (AllocBuffer(table), *refresh(nested(spanless, (Store(value, table, lookup.indices),))))

    def _pays(self, value: Expr, axes: list[For], loops: tuple[For, ...]) -> bool:
        if not axes or not value.dtype.is_number:
            return False
        uses = prod(constant_count(loop) or _LEAST_USES for loop in loops if loop not in axes)
        return _bytes(value, axes) > 0 and uses >= _LEAST_USES and any(map(_is_costly, walk(value)))

    def _is_known_ahead(self, value: Expr, axes: list[For], loops: tuple[For, ...]) -> bool:
        used = free_variables(value)
        if any(var.mutable for var in used) or self.inside.defined.intersection(used) - {axis.var for axis in axes}:
            return False
        read = [node.buffer.data for node in walk(value) if isinstance(node, Load)]
        is_written = any(access.writes and access.memory in read for access in self.inside)
        return not read or (all(map(constant_count, loops)) and not is_written)
