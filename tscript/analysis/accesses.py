"""The reads and writes in some statements, each with the loops and conditions around it.

Blocks and matched views are seen through, and what a block declares is ignored. A mutable variable is a memory of one
element. A vector, or a buffer that a call is given, is one access under imagined loops over its elements.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from tscript import ops
from tscript.analysis.control import jumps
from tscript.analysis.effects import Effects
from tscript.analysis.views import kept_axes
from tscript.arith.canonical import Canonicalizer
from tscript.core.dtypes import INT64
from tscript.nodes import (
    Allocate,
    AllocateConst,
    AllocBuffer,
    Assert,
    Assign,
    Attr,
    AxisKind,
    Block,
    Body,
    Break,
    Buffer,
    Call,
    DeclBuffer,
    Expr,
    For,
    FuncCall,
    If,
    Init,
    IntImm,
    LaunchThread,
    Let,
    LetExpr,
    Load,
    Local,
    MatchBuffer,
    Node,
    Realize,
    Return,
    Stmt,
    Store,
    Var,
    While,
    build,
)
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import bound_by, children, statements
from tscript.ops.records import Effect

_GUARDS_KEPT = 12
_READ_ONLY = 1  # in the mask of T.tvm_access_ptr


@dataclass(frozen=True, eq=False)
class Gate:
    """Something that may keep a statement from running: a condition, a `while`, or a jump before it."""

    outer: Gate | None
    depth: int  # how many loops are around it
    condition: Expr | None = None
    holds: bool = True
    repeats: bool = False


class Place(NamedTuple):
    loops: tuple[For, ...] = ()
    gate: Gate | None = None  # the innermost

    def under(self, condition: Expr | None, holds: bool = True, *, repeats: bool = False) -> Place:
        return Place(self.loops, Gate(self.gate, len(self.loops), condition, holds, repeats))

    def gates(self) -> Iterator[Gate]:
        gate = self.gate
        while gate is not None:
            yield gate
            gate = gate.outer

    @property
    def guards(self) -> list[tuple[Expr, bool]]:
        """The innermost conditions, each with the value that it has here."""
        near = islice(self.gates(), _GUARDS_KEPT)
        return [(gate.condition, gate.holds) for gate in near if gate.condition is not None]

    @property
    def is_exact(self) -> bool:
        """Whether its loops and guards say just when it is reached."""
        gates = list(islice(self.gates(), _GUARDS_KEPT + 1))
        return len(gates) <= _GUARDS_KEPT and all(gate.condition is not None and not gate.repeats for gate in gates)


@dataclass(frozen=True, eq=False)
class Access:
    node: Load | Store  # as it is written; for a variable or a whole buffer, one that is made up
    place: Place
    stmt: Node
    position: int  # in the order in which one pass through the text evaluates them
    buffer: Buffer  # the source, if `node` is of a matched view
    indices: tuple[Expr, ...]  # scalars
    elements: tuple[For, ...] = ()  # the imagined loops

    @property
    def memory(self) -> Expr:
        return self.buffer.data

    @property
    def writes(self) -> bool:
        return type(self.node) is Store

    @property
    def loops(self) -> tuple[For, ...]:
        return self.place.loops + self.elements


class _Reached(NamedTuple):
    """An access whose operands have been visited."""

    node: Load | Store


_Visit = tuple[Any, Place, Node]  # a node, its place, and its statement


def is_first_iteration(block: Block) -> Expr:
    """When the block's T.init runs."""
    reduced = (axis for axis in block.axes if axis.kind is AxisKind.REDUCE)
    return build.all_of(build.equal(axis.var, build.cast(axis.start, axis.var.dtype)) for axis in reduced)


class Accesses:
    """`facts` knows the views around the statements, and `calls` what the module's functions do."""

    def __init__(self, roots: Iterable[Node], facts: Canonicalizer | None = None, calls: Effects | None = None) -> None:
        self.roots = tuple(roots)
        self.by_memory: dict[Expr, list[Access]] = {}
        self.by_variable: dict[Expr, list[Access]] = {}
        self.escaped: set[Expr] = set()  # memory whose address is used
        self.defined: set[Var] = set()
        self.depths: dict[Expr, int] = {}  # how many loops are around the definition of a memory or a variable
        self.opaque: list[Node] = []  # what may have effects beyond these accesses: unknown calls, returns and threads
        self.failing: list[Node] = []  # checks, asserts and calls
        self._facts, self._calls = facts, calls
        self._views = dict(facts.views) if facts else {}
        self._cells: dict[Var, Buffer] = {}
        self._tiles: set[Node] = set()  # the views of blocks, which are all that C code in such a block may touch
        self._count = 0
        stack: list[_Visit] = [(root, Place(), root) for root in self.roots][::-1]
        while stack:
            node, place, stmt = stack.pop()
            if type(node) is Call and node.op.is_elementwise and not (node.op.lazy or node.op.divides):
                stack += [(arg, place, stmt) for arg in reversed(node.args) if type(arg) is not IntImm]
            elif type(node) is _Reached:
                self._record(node.node, place, stmt)
            elif type(node) is not Var or node.mutable or not node.dtype.is_number:
                visit = self._statement(node, place) if isinstance(node, Stmt) else self._value(node, place, stmt)
                stack += reversed(list(visit))

    def __iter__(self) -> Iterator[Access]:
        """The accesses of memory, without those of variables."""
        return (access for accesses in self.by_memory.values() for access in accesses)

    @cached_property
    def groups(self) -> dict[Expr, list[Access]]:
        """The accesses by memory and by variable."""
        return self.by_memory | self.by_variable

    @cached_property
    def written(self) -> set[Expr]:
        return {key for key, accesses in self.groups.items() if any(access.writes for access in accesses)}

    def touches(self, memory: Expr) -> bool:
        return memory in self.groups or memory in self.escaped

    @cached_property
    def all(self) -> list[Access]:
        """The accesses of memory and of variables, in the order of the text."""
        return sorted((access for group in self.groups.values() for access in group), key=lambda each: each.position)

    def made_by(self, *roots: Node) -> list[Access]:
        """The accesses that these statements make."""
        chosen = set(statements(roots))
        return [access for access in self.all if access.stmt in chosen]

    def _statement(self, stmt: Stmt, place: Place) -> Iterator[_Visit]:
        if isinstance(stmt, AllocBuffer | Allocate | Local):
            self.depths[stmt.buffer.data if isinstance(stmt, AllocBuffer) else stmt.var] = len(place.loops)
        if isinstance(stmt, Store):
            yield from ((part, place, stmt) for part in (stmt.value, *stmt.indices, stmt.predicate) if part is not None)
            yield _Reached(stmt), place, stmt
        elif isinstance(stmt, Let | Local | Assign):
            self.defined.update(bound_by(stmt))
            if stmt.value is not None:
                yield stmt.value, place, stmt
                if stmt.var.mutable:
                    yield _Reached(Store(stmt.value, self._cell(stmt.var), (), span=stmt.span)), place, stmt
        elif isinstance(stmt, For):
            self.defined.add(stmt.var)
            yield from ((part, place, stmt) for part in (stmt.start, stmt.stop, stmt.step) if part is not None)
            inner = Place((*place.loops, stmt), place.gate)
            yield from _body(stmt.body, inner.under(None) if any(type(j) is Break for j in jumps(stmt.body)) else inner)
        elif isinstance(stmt, If):
            yield stmt.condition, place, stmt
            yield from _body(stmt.then, place.under(stmt.condition, True))
            yield from _body(stmt.orelse, place.under(stmt.condition, False))
        elif isinstance(stmt, While):
            yield stmt.condition, (turn := place.under(None, repeats=True)), stmt
            yield from _body(stmt.body, turn.under(stmt.condition))
        elif isinstance(stmt, Block):
            yield from self._block(stmt, place)
        elif isinstance(stmt, AllocBuffer | MatchBuffer | DeclBuffer):
            yield from ((part, place, stmt) for part in self._declaration(stmt))
        elif not isinstance(stmt, Realize):
            self.defined.update(bound_by(stmt))
            self.opaque += [stmt] * isinstance(stmt, Return | LaunchThread)
            self.failing += [stmt] * isinstance(stmt, Assert)
            skipped = stmt.var if isinstance(stmt, Allocate | AllocateConst) else getattr(stmt, "subject", None)
            parts = [stmt.value] if isinstance(stmt, Attr) else children(stmt)
            yield from ((part, place, stmt) for part in parts if part is not skipped and not isinstance(part, Stmt))
            yield from _body(getattr(stmt, "body", ()), place)

    def _block(self, block: Block, place: Place) -> Iterator[_Visit]:
        self.defined.update(axis.var for axis in block.axes)
        self._tiles.update(stmt.buffer.data for stmt in block.body if isinstance(stmt, MatchBuffer))
        if block.predicate is not None:
            yield block.predicate, place, block
            place = place.under(block.predicate)
        yield from ((axis.value, place, block) for axis in block.axes)
        for stmt, at, _ in _body(block.body, place):
            if isinstance(stmt, Init):
                is_first = is_first_iteration(block)
                yield from _body(stmt.body, at if isinstance(is_first, IntImm) else at.under(is_first))
            else:
                yield stmt, at, stmt

    def _declaration(self, stmt: AllocBuffer | MatchBuffer | DeclBuffer) -> list[Expr]:
        """Record a declaration, and give the expressions that it evaluates."""
        buffer = stmt.buffer
        operands = [*buffer.shape, *buffer.strides, buffer.elem_offset]
        if isinstance(stmt, DeclBuffer):
            return operands if isinstance(buffer.data, Var) else [*operands, buffer.data]
        self.defined.update(var for var in bound_by(stmt) if var is buffer.data)
        if isinstance(stmt, MatchBuffer):
            self._views[buffer.data] = stmt
            known = self._facts.is_bound if self._facts else lambda _: False
            self.defined.update(var for var in bound_by(stmt) if not known(var))
            operands += [end for each in stmt.source.ranges for end in (each.start, each.stop) if end is not None]
        return operands

    def _value(self, node: Any, place: Place, stmt: Node) -> Iterator[_Visit]:
        if type(node) is Load:
            yield from ((part, place, stmt) for part in (*node.indices, node.predicate) if part is not None)
            yield _Reached(node), place, stmt
        elif type(node) is Var:
            if node.mutable:
                yield _Reached(Load(self._cell(node), ())), place, stmt
            if node.dtype.kind == "handle":
                self._escape(node)
        elif type(node) is Buffer:
            self._escape(node.data)
        elif type(node) is Call and node.op is ops.ADDRESS_OF and isinstance(element := node.args[0], Load):
            self._escape(element.buffer.data)
            yield from ((index, place, stmt) for index in element.indices)
        elif type(node) is Call and node.op.lazy:
            first, *arms = node.args
            yield first, place, stmt
            for position, arm in enumerate(arms):
                yield arm, place.under(first, node.op is not ops.OR and not position), stmt
        else:
            if type(node) is LetExpr:
                self.defined.add(node.var)
            yield from ((child, place, stmt) for child in children(node))
            if (effect := own_effect(node)) is Effect.FAILS:
                self.failing.append(node)
            elif effect is not Effect.PURE:
                yield from ((_Reached(each), place.under(None), stmt) for each in self._touched_by(node))

    def _escape(self, memory: Expr) -> None:
        self.escaped.add(memory)
        while memory in self._views:
            self.escaped.add(memory := self._views[memory].source.buffer.data)

    def _touched_by(self, call: Call | FuncCall) -> Iterator[Load | Store]:
        """Accesses with no indices, which stand for all the elements of each buffer that a call is given."""
        given = {n: arg for n, arg in enumerate(call.args) if isinstance(arg, Buffer) or arg.dtype.kind == "handle"}
        buffers = {position: self._pointed_to(arg) for position, arg in given.items()}
        if isinstance(call, FuncCall):
            self.failing.append(call)
            written = self._calls.written_arguments(call.callee) if self._calls else None
        elif call.op is ops.CALL_PURE_EXTERN:
            written = set()
        elif call.op is ops.CALL_EXTERN and given and all(b and b.data in self._tiles for b in buffers.values()):
            written = {position for position, arg in given.items() if not _is_read_only(arg)}
        else:
            written = None
        if written is None or None in buffers.values():
            self.opaque.append(call)
        for position, buffer in buffers.items():
            if buffer is not None:
                yield Load(buffer, (), span=call.span)
                if written is None or position in written:
                    yield Store(Load(buffer, ()), buffer, (), span=call.span)

    def _pointed_to(self, arg: Expr | Buffer) -> Buffer | None:
        if isinstance(arg, Call) and arg.op is ops.ACCESS_PTR:
            arg = arg.args[1]
        elif isinstance(arg, Call) and arg.op is ops.ADDRESS_OF and isinstance(arg.args[0], Load):
            arg = arg.args[0].buffer.data
        return arg if isinstance(arg, Buffer) else self._views[arg].buffer if arg in self._views else None

    def _cell(self, var: Var) -> Buffer:
        if var not in self._cells:
            self._cells[var] = Buffer(var.name, var, var.dtype, (), (), IntImm(0))
        return self._cells[var]

    def _record(self, node: Load | Store, place: Place, stmt: Node) -> None:
        buffer, indices = node.buffer, node.indices
        elements: list[For] = []
        if len(indices) < len(buffer.shape):
            elements = [_over(size) for size in buffer.shape]
            indices = tuple(loop.var for loop in elements)
        elif indices and (last := indices[-1]).dtype.is_vector:
            is_ramp = isinstance(last, Call) and last.op is ops.RAMP and not last.dtype.scalable
            elements = [_over(IntImm(last.dtype.lanes) if is_ramp else buffer.shape[-1])]
            lane: Expr = elements[0].var
            if isinstance(last, Call) and is_ramp:
                lane = last.args[0] + last.args[1] * build.cast(lane, last.args[1].dtype)
            indices, place = (*indices[:-1], lane), place if is_ramp else place.under(None)
        while view := self._views.get(buffer.data):
            if view.buffer is not buffer:  # another view of the view's pointer may touch any of its region
                elements += (anywhere := [_over(size) for size in view.buffer.shape])
                indices, place = tuple(loop.var for loop in anywhere), place.under(None)
            buffer, indices = view.source.buffer, _in_source(view, indices)
        if node.predicate is not None:
            place = place.under(None)
        self.defined.update(loop.var for loop in elements)
        self._count += 1
        groups = self.by_variable if getattr(buffer.data, "mutable", False) and not buffer.shape else self.by_memory
        groups.setdefault(buffer.data, []).append(
            Access(node, place, stmt, self._count, buffer, indices, tuple(elements))
        )


def _body(body: Body, place: Place) -> Iterator[_Visit]:
    for stmt in body:
        yield stmt, place, stmt
        if stmt is not body[-1] and not isinstance(stmt, Store | Let | For | Assign) and any(jumps((stmt,))):
            place = place.under(None)


def _over(size: Expr) -> For:
    return For(IntImm(0, INT64), build.cast(size, INT64), None, Var("", INT64), ())


def _is_read_only(pointer: Expr | Buffer) -> bool:
    return (
        isinstance(pointer, Call)
        and pointer.op is ops.ACCESS_PTR
        and getattr(pointer.args[4], "value", 0) == _READ_ONLY
    )


def _in_source(view: MatchBuffer, indices: Sequence[Expr]) -> tuple[Expr, ...]:
    offsets = dict(zip(kept_axes(view), indices, strict=True))
    starts = (build.cast(each.start, INT64) for each in view.source.ranges)
    return tuple(start + build.cast(offsets[n], INT64) if n in offsets else start for n, start in enumerate(starts))
