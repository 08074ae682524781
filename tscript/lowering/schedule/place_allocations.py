"""Moves each temporary into the innermost loop whose iterations do not share it, and shrinks it to what one uses."""

from __future__ import annotations

from functools import cache

from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import Conflict, carried
from tscript.analysis.regions import covering, is_written_first
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64
from tscript.core.trampoline import Task, run
from tscript.lowering.context import Context
from tscript.nodes import (
    AllocBuffer,
    Body,
    Buffer,
    Expr,
    For,
    If,
    Load,
    LoopKind,
    Node,
    PrimFunc,
    Stmt,
    Store,
    While,
    build,
)
from tscript.nodes.traversal import rewrite, rewrite_bodies


def place_allocations(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_bodies(func, _Placer(Analyzer.of(func)).placed)


class _Placer:
    def __init__(self, facts: Analyzer) -> None:
        self.facts = facts
        self.accesses = cache(lambda stmt: Accesses([stmt]))

    def placed(self, body: Body) -> Body:
        for position in reversed(range(len(body))):
            allocation = body[position]
            if isinstance(allocation, AllocBuffer) and self._is_movable(allocation.buffer, body[position + 1 :]):
                body = (*body[:position], *run(self._sunk(allocation, body[position + 1 :])))
        return body

    def _is_movable(self, buffer: Buffer, body: Body) -> bool:
        uses = [self.accesses(stmt) for stmt in body]
        accesses = [access.node for each in uses for access in each.by_memory.get(buffer.data, ())]
        is_plain = all(node.buffer is buffer and all(is_index(i.dtype) for i in node.indices) for node in accesses)
        return is_plain and not buffer.strides and not any(buffer.data in each.escaped for each in uses)

    def _sunk(self, allocation: AllocBuffer, body: Body) -> Task[Body]:
        memory = allocation.buffer.data
        users = [position for position, stmt in enumerate(body) if self.accesses(stmt).touches(memory)]
        if not users:
            return body
        first, user = users[0], body[users[0]]
        if len(users) == 1 and (field := self._private_body(user, memory)):
            inner = yield self._sunk(allocation, getattr(user, field))
            return (*body[:first], user.replace(**{field: inner}), *body[first + 1 :])
        return (*body[:first], *self._shrunk(allocation, body[first : users[-1] + 1]), *body[users[-1] + 1 :])

    def _private_body(self, stmt: Stmt, memory: Expr) -> str | None:
        """The body of `stmt` that can have the memory to itself."""
        if isinstance(stmt, If) and not Accesses([stmt.condition, *stmt.orelse]).touches(memory):
            return "then"
        if not isinstance(stmt, For) or Accesses([stmt.start, stmt.stop]).touches(memory) or stmt.step is not None:
            return None
        if stmt.kind is LoopKind.VECTORIZED:
            return None
        inside = self.accesses(stmt)
        if carried(self.facts, stmt, inside, inside.by_memory[memory]) is Conflict.NONE:
            return "body"
        turn = stmt.replace(body=self._inside_whiles(stmt.body, memory))
        return "body" if is_written_first(self.facts, turn, self.accesses(turn), memory) else None

    def _inside_whiles(self, body: Body, memory: Expr) -> Body:
        """The body of the innermost `while` that holds every access: what is true of each turn is true of them all."""
        while True:
            user, *others = (stmt for stmt in body if self.accesses(stmt).touches(memory))
            if others or not isinstance(user, While) or Accesses([user.condition]).touches(memory):
                return body
            body = user.body

    def _shrunk(self, allocation: AllocBuffer, body: Body) -> Body:
        buffer, inside = allocation.buffer, Accesses(body)
        origins, shape = [], []
        for axis, size in enumerate(buffer.shape):
            box = covering(self.facts, inside.by_memory[buffer.data], axis, inside.defined)
            extent = (box[1] - box[0] + 1).value if box else None
            shrinks = extent is not None and 0 < extent < min(self.facts.interval(size)[1], 2**20)
            origins.append(box[0] if box and shrinks else Polynomial())
            shape.append(build.const(extent, size.dtype) if shrinks and extent else size)
        small = buffer.replace(shape=tuple(shape))

        def moved(node: Node) -> Node | None:
            if not isinstance(node, Load | Store) or node.buffer is not buffer:
                return None
            pairs = zip(node.indices, origins, strict=True)
            indices = (
                index if not (origin.terms or origin.constant) else (self.facts.exact(index) - origin).expr(INT64)
                for index, origin in pairs
            )
            return node.replace(buffer=small, indices=tuple(indices))

        return (allocation.replace(buffer=small), *rewrite(body, moved))
