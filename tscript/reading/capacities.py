"""The size of the buffer of a list that grows: the number of its appends, if every branch were taken.

Memory cannot be reallocated in the IR, so the loops around the appends are counted where the list is made.

    found = []                          room = 0
    for i in range(n):                  for i in range(n):
        for j in range(i):                  room += max(i, 0)
            if near(i, j):              found = np.empty(room)
                found.append(j)
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import FLOAT64, INT64, UINT64
from tscript.core.trampoline import Task, run
from tscript.nodes import (
    Assign,
    Body,
    Buffer,
    Expr,
    For,
    If,
    IntImm,
    Let,
    Local,
    PrimFunc,
    Stmt,
    Store,
    Var,
    While,
    build,
)
from tscript.nodes.folding import can_drop, value_of
from tscript.nodes.traversal import bodies, bound_by, rewrite, rewrite_bodies, statements, walk
from tscript.reading.lists import HOW_TO_COUNT

_NONE = build.const(0, FLOAT64)


def with_capacities(function: PrimFunc, unsized: Mapping[Stmt, Buffer]) -> PrimFunc:
    plain = (*function.params, *(each for each in statements(function) if isinstance(each, Let | For)))
    known = {var for node in plain for var in bound_by(node)}

    def sized(body: Body) -> Iterator[Stmt]:
        for position, statement in enumerate(body):
            if isinstance(statement, Let) and statement in unsized:
                yield from _Counter(unsized[statement], body[position + 1 :], known).definition(statement)
            else:
                yield statement

    return rewrite_bodies(function, sized)


class _Counter:
    """`rest` is the statements that follow the list's start. Only an append stores straight into its `buffer`.

    `known` is the variables that a parameter, a `Let` or a loop defines, even if a view's shape names them again.
    """

    def __init__(self, buffer: Buffer, rest: Body, known: set[Var]) -> None:
        self.buffer, self.rest = buffer, rest
        self.room = Var("room", FLOAT64, mutable=True)  # which cannot wrap, and is exact for any size that fits
        self.needed: dict[Var, For] = {}  # each with a loop whose bounds depend on it
        self.too_late: set[Var] = set()  # the variables whose values the count cannot have
        for statement in statements(rest):
            self.too_late |= {statement.var} if isinstance(statement, Assign) else set(bound_by(statement)) - known

    def definition(self, stand_in: Let) -> Body:
        before, amount = run(self._count(self.rest))
        if any(isinstance(statement, For | If) for statement in before):
            before, amount = [Local(_NONE, self.room), *before], self.room + amount
        amount = build.cast(build.apply(ops.MIN, amount, build.const(2**62, FLOAT64)), INT64)
        own = {var: var.replace() for node in walk([*before, amount]) for var in bound_by(node)}
        counting: Body = rewrite((*before, stand_in.replace(value=amount)), own.get)
        return counting

    def _count(self, body: Body) -> Task[tuple[list[Stmt], Expr]]:
        """Statements that add some of a body's appends to `room`, and the number of the others."""
        before: list[Stmt] = []
        total: Expr = _NONE
        for statement in reversed(body):
            if isinstance(statement, Store) and statement.buffer is self.buffer:
                total += 1
            elif isinstance(statement, Let) and statement.var in self.needed:
                self._need(statement.value, self.needed[statement.var])
                before.insert(0, statement.replace())
            for inner in bodies(statement).values():
                counting, amount = yield self._count(inner)
                if (counting or value_of(amount) != 0) and isinstance(statement, For | While):
                    counting, amount = self._repeated(statement, counting, amount)
                before[:0], total = counting, total + amount
        return before, total

    def _repeated(self, loop: For | While, counting: list[Stmt], amount: Expr) -> tuple[list[Stmt], Expr]:
        if isinstance(loop, While):
            hint = f"write `for _ in range(most)` with a `break`, or {HOW_TO_COUNT}"
            raise ScriptError("a list cannot grow in a `while` loop, since nothing bounds its length", loop.span, hint)
        step = IntImm(1) if loop.step is None else loop.step
        for bound in (loop.start, loop.stop, step):
            self._need(bound, loop)
        if isinstance(step, IntImm) and not counting and loop.var not in self.needed:
            return [], _turns(loop, step.value) * amount
        body = (*counting, Assign(self.room + amount, self.room))
        counter: Stmt = For(loop.start, loop.stop, loop.step, loop.var, body, span=loop.span)
        # A step of zero is an error only if the program reaches the loop.
        return [counter if isinstance(step, IntImm) else If(build.apply(ops.NE, step, 0), (counter,))], _NONE

    def _need(self, value: Expr, loop: For) -> None:
        """The count evaluates `value` early, and whether or not the program reaches it."""
        if not can_drop(value) or any(isinstance(node, Buffer) or node in self.too_late for node in walk(value)):
            hint = f"give its bounds names before the list is made, or {HOW_TO_COUNT}"
            raise ScriptError(
                "a list grows in this loop, whose length is not known where the list is made", loop.span, hint
            )
        self.needed |= {node: loop for node in walk(value) if isinstance(node, Var)}


def _turns(loop: For, step: int) -> Expr:
    """At least its count, as a float. The distance between any two int64s fits a uint64."""
    first, last = (build.cast(end, INT64) for end in (loop.start, loop.stop)[:: 1 if step > 0 else -1])
    distance = build.cast(build.apply(ops.MAX, first, last), UINT64) - build.cast(first, UINT64)
    return build.cast(distance if abs(step) == 1 else distance // abs(step) + 1, FLOAT64)
