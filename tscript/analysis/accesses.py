"""The reads and writes of memory in a body, each with the loops and conditions around it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tscript import ops
from tscript.nodes import Buffer, Call, DeclBuffer, Expr, For, If, IntImm, Load, Node, Store, Var, While
from tscript.nodes.traversal import bound_by, children

_GUARDS_KEPT = 8


class Place(NamedTuple):
    loops: tuple[For, ...] = ()
    guards: tuple[tuple[Expr, bool], ...] = ()  # the innermost conditions, each with the value that it has here

    def under(self, condition: Expr, holds: bool) -> Place:
        return Place(self.loops, (*self.guards[-_GUARDS_KEPT:], (condition, holds)))


@dataclass(frozen=True, eq=False)
class Access:
    node: Load | Store
    place: Place

    @property
    def buffer(self) -> Buffer:
        return self.node.buffer

    @property
    def memory(self) -> Expr:
        return self.node.buffer.data

    @property
    def writes(self) -> bool:
        return type(self.node) is Store


class Accesses:
    """Those of some statements, in the order of their text."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.by_memory: dict[Expr, list[Access]] = {}
        self.escaped: set[Expr] = set()  # memory whose address is used, so that its accesses are not all known
        self.defined: set[Var] = set()
        stack = [(root, Place()) for root in roots][::-1]
        while stack:
            node, place = stack.pop()
            if type(node) is Call and not node.op.lazy and node.op is not ops.ADDRESS_OF:
                stack += [(arg, place) for arg in reversed(node.args) if type(arg) is not IntImm]
            else:
                stack += reversed(list(self._visit(node, place)))

    def __iter__(self) -> Iterator[Access]:
        return (access for accesses in self.by_memory.values() for access in accesses)

    def touches(self, memory: Expr) -> bool:
        return memory in self.by_memory or memory in self.escaped

    def _visit(self, node: Node, place: Place) -> Iterator[tuple[Node, Place]]:
        defined = bound_by(node)
        if isinstance(node, Load | Store):
            self.by_memory.setdefault(node.buffer.data, []).append(Access(node, place))
        elif isinstance(node, Var) and node.dtype.kind == "handle":
            self.escaped.add(node)
        elif isinstance(node, Buffer):
            self.escaped.add(node.data)
        elif isinstance(node, Call) and node.op is ops.ADDRESS_OF:
            self.escaped.add(node.args[0].buffer.data)
        if defined or isinstance(node, Load | Store | DeclBuffer):
            buffer = getattr(node, "buffer", None)
            self.defined.update([buffer.data] if buffer and defined else defined)
            inner = Place((*place.loops, node), place.guards) if isinstance(node, For) else place
            yield from (
                (child, inner)
                for child in children(node)
                if (child is not buffer and child is not getattr(node, "var", None))
                or child is getattr(node, "value", None)
            )
        elif isinstance(node, If):
            yield node.condition, place
            yield from ((stmt, place.under(node.condition, True)) for stmt in node.then)
            yield from ((stmt, place.under(node.condition, False)) for stmt in node.orelse)
        elif isinstance(node, While):
            yield node.condition, place
            yield from ((stmt, place.under(node.condition, True)) for stmt in node.body)
        elif isinstance(node, Call) and node.op.lazy:
            first, *rest = node.args
            yield first, place
            yield from (
                (arm, place.under(first, node.op is not ops.OR and not position)) for position, arm in enumerate(rest)
            )
        elif not isinstance(node, Buffer):
            yield from ((child, place) for child in children(node))
