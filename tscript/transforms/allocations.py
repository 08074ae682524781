"""Moving a temporary into the innermost body that can have it to itself, and shrinking it to what that body uses."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from tscript.analysis.accesses import Accesses
from tscript.analysis.dataflow import exposed_read
from tscript.analysis.dependences import Dependences, Order
from tscript.analysis.regions import covering
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64
from tscript.core.trampoline import Task, run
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

_LARGEST_SHRUNK = 2**20  # elements along an axis
_ALIGNMENTS = 32


def with_placed_allocations(func: PrimFunc) -> PrimFunc:
    return rewrite_bodies(func, Placer(Analyzer.of(func)).placed)


class Placer:
    """`is_wanted` may keep an allocation outside a loop that could have it."""

    def __init__(self, facts: Analyzer, is_wanted: Callable[[For], bool] = lambda _: True) -> None:
        self.facts, self.is_wanted = facts, is_wanted
        self.accesses = cache(lambda stmt: Accesses([stmt], facts))

    def placed(self, body: Body) -> Body:
        """The body with each of its own allocations moved inwards."""
        for position in reversed(range(len(body))):
            if isinstance(allocation := body[position], AllocBuffer):
                body = (*body[:position], *self.moved(allocation, body[position + 1 :]))
        return body

    def moved(self, allocation: AllocBuffer, body: Body) -> Body:
        """The statements after an allocation, with it among them."""
        return run(self._sunk(allocation, body)) if self._is_movable(allocation.buffer, body) else (allocation, *body)

    def _is_movable(self, buffer: Buffer, body: Body) -> bool:
        uses = [self.accesses(stmt) for stmt in body]
        accesses = [access.node for each in uses for access in each.by_memory.get(buffer.data, ())]
        is_plain = all(node.buffer is buffer and all(is_index(i.dtype) for i in node.indices) for node in accesses)
        return is_plain and self._has_rows(buffer) and not any(buffer.data in each.escaped for each in uses)

    def _has_rows(self, buffer: Buffer) -> bool:
        """Whether it is compact, or has constant strides that only leave gaps between its rows."""
        strides, shape = ([self.facts.exact(each).value for each in part] for part in (buffer.strides, buffer.shape))
        rows = zip(strides, strides[1:], shape[1:], strict=False)
        is_padded = all(stride and inner and size and stride >= inner * size for stride, inner, size in rows)
        return not strides or (is_padded and (strides[-1] or 0) > 0)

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
        if isinstance(stmt, While) and not Accesses([stmt.condition]).touches(memory):
            return "body" if is_written_first(self.facts, stmt.body, memory) else None
        if not isinstance(stmt, For) or not self.is_wanted(stmt) or Accesses([stmt.start, stmt.stop]).touches(memory):
            return None
        inside = self.accesses(stmt)
        accesses = inside.by_memory[memory]
        if not Dependences(self.facts, inside).among(accesses, accesses, [{stmt.var: Order.LATER}]):
            return None if stmt.kind is LoopKind.VECTORIZED else "body"  # lanes use separate elements of one array
        return "body" if is_written_first(self.facts, stmt.body, memory) else None

    def _shrunk(self, allocation: AllocBuffer, body: Body) -> Body:
        buffer, inside = allocation.buffer, Accesses(body)
        origins, shape = [], []
        for axis, size in enumerate(buffer.shape):
            box = covering(self.facts, inside.by_memory[buffer.data], axis, inside.defined)
            extent = (box[1] - box[0] + 1).value if box else None
            shrinks = extent is not None and 0 < extent < min(self.facts.interval(size)[1], _LARGEST_SHRUNK)
            origins.append(box[0] if box and shrinks else Polynomial())
            shape.append(build.const(extent, size.dtype) if shrinks and extent else size)
        small = buffer.replace(shape=tuple(shape), strides=self._strides(buffer, shape))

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

    def _strides(self, buffer: Buffer, shape: list[Expr]) -> tuple[Expr, ...]:
        """A stride that was padded, as by `storage_align`, keeps its remainder by every small power of two."""
        strides: list[Expr] = []
        least, whole = 1, 1
        for old, size, length in reversed(list(zip(buffer.strides, buffer.shape, shape, strict=False))):
            stride = self.facts.exact(old).constant
            least += (stride - least) % _ALIGNMENTS * (stride != whole)
            strides.insert(0, build.const(least, old.dtype))
            least, whole = least * self.facts.exact(length).constant, stride * self.facts.exact(size).constant
        return tuple(strides)


def is_written_first(facts: Analyzer, body: Body, memory: Expr) -> bool:
    """Whether a body reads only what it has itself written."""
    return exposed_read(Dependences(facts, Accesses(body, facts)), memory) is None
