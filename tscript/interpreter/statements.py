"""Statements and whole functions to steps."""

from __future__ import annotations

import builtins
import re
from collections.abc import Mapping, Sequence
from functools import partial
from operator import eq
from typing import Any, NamedTuple

from tscript import nodes as n
from tscript import ops
from tscript.analysis.returns import check_returns
from tscript.diagnostics import ScriptError
from tscript.dtypes import ANY
from tscript.interpreter import buffers, lanes
from tscript.interpreter.accesses import add_store
from tscript.interpreter.code import ALWAYS, RACES, RESULT, Block, Code, Registers
from tscript.interpreter.expressions import access, converted, expression, settled
from tscript.interpreter.faults import Failure
from tscript.interpreter.races import ParallelLoop, Races
from tscript.nodes.folding import can_drop
from tscript.trampoline import Task, run

_NAMED_KIND = re.compile(r"([A-Z]\w*(?:Error|Exception)): ?", re.ASCII)


class _Loop(NamedTuple):
    head: Block
    end: Block


def translate(func: n.PrimFunc, functions: Mapping[str, n.PrimFunc]) -> Code:
    c = Code(func, functions)
    if c.is_source:
        check_returns(func, c.result)
    run(buffers.parameters(c))
    run(_Statements(c).body(func.body))
    return c


class _Statements:
    def __init__(self, c: Code) -> None:
        self.c = c
        self.loops: list[_Loop] = []
        self.parallel_depth = 0
        self.declared_depth: dict[n.Var, int] = {}  # how many parallel loops are around each local

    def body(self, body: Sequence[n.Stmt], block: n.Block | None = None) -> Task[None]:
        c = self.c
        with c.scope():
            for position, stmt in enumerate(body):
                c.span = stmt.span or c.span
                if launch := _as_launch(stmt):
                    start, rest = n.IntImm(0, launch.var.dtype), tuple(body[position + 1 :])
                    yield self.loop(n.For(start, launch.extent, None, launch.var, rest))
                    return
                yield self.init(stmt, block) if isinstance(stmt, n.Init) else self.statement(stmt)

    def statement(self, stmt: n.Stmt) -> Task[None]:
        c = self.c
        match stmt:
            case n.Store():
                value = yield expression(c, stmt.value)
                target, indices, mask = yield access(c, stmt.buffer, stmt.indices, stmt.predicate)
                add_store(c, value, target, indices, mask, stmt.value.dtype)
            case n.Let():
                c.names[stmt.var] = yield settled(c, stmt.value, stmt.var.dtype)
            case n.For():
                yield self.loop(stmt)
            case n.DeclBuffer() | n.AllocBuffer():
                yield buffers.declare(c, stmt.buffer, owns=isinstance(stmt, n.AllocBuffer))
            case n.If():
                otherwise, end = c.branch((yield expression(c, stmt.condition))), Block()
                yield self.body(stmt.then)
                c.jump(end, otherwise)
                yield self.body(stmt.orelse)
                c.jump(end, end)
            case n.Local() | n.Assign():
                yield self.assign(stmt)
            case n.Block():
                yield self.block(stmt)
            case n.Assert():
                yield self.check(stmt)
            case n.Evaluate(value=n.Call(op=ops.CALL_PACKED) as unused):
                yield expression(c, unused.replace(dtype=ANY))
            case n.Evaluate():
                yield expression(c, stmt.value)
            case n.Attr():
                yield None if can_drop(stmt.value) else expression(c, stmt.value)
            case n.Return():
                yield self.leave(stmt.value)
            case n.Break() | n.Continue():
                if not self.loops:
                    raise ScriptError("there is no loop to leave", c.span)
                c.jump(self.loops[-1].end if isinstance(stmt, n.Break) else self.loops[-1].head)
            case n.While():
                c.jump(head := Block(), head)
                with c.scope():
                    yield self.repeat(_Loop(head, c.branch((yield expression(c, stmt.condition)))), stmt.body)
            case n.Scope():
                yield self.body(stmt.body)
            case n.Allocate():
                yield buffers.allocation(c, stmt)
            case n.AllocateConst():
                buffers.constants(c, stmt)
            case n.MatchBuffer():
                yield buffers.match(c, stmt)
            case n.Realize():
                yield buffers.declare(c, stmt.region.buffer, owns=True)
            case _:
                raise AssertionError(f"the interpreter lacks {type(stmt).__name__}")

    def assign(self, stmt: n.Local | n.Assign) -> Task[None]:
        c, var = self.c, stmt.var
        value = c.register(lanes.zero(var.dtype)) if stmt.value is None else (yield converted(c, stmt.value, var.dtype))
        if isinstance(stmt, n.Local):
            c.names[var], self.declared_depth[var] = c.copy(value), self.parallel_depth
            c.mutable.add(c.names[var])
            return
        c.copy(value, c.variable(var))
        if sharing := self.parallel_depth - self.declared_depth[var]:
            c.apply(partial(_note_assignment, var, sharing), RACES)

    def block(self, block: n.Block) -> Task[None]:
        c = self.c
        end = c.branch(ALWAYS if block.predicate is None else (yield expression(c, block.predicate)))
        with c.scope():
            for axis in block.axes:
                c.names[axis.var] = yield settled(c, axis.value, axis.var.dtype)
            yield self.body(block.body, block)
        c.jump(end, end)

    def init(self, stmt: n.Init, block: n.Block | None) -> Task[None]:
        c, end = self.c, Block()
        for axis in block.axes if block else ():
            if axis.kind is n.AxisKind.REDUCE:
                c.branch(c.apply(eq, c.names[axis.var], (yield converted(c, axis.start, axis.var.dtype))), end)
        yield self.body(stmt.body)
        c.jump(end, end)

    def loop(self, loop: n.For) -> Task[None]:
        c, bounds = self.c, []
        for bound in (loop.start, loop.stop, n.IntImm(1, loop.var.dtype) if loop.step is None else loop.step):
            bounds.append((yield converted(c, bound, loop.var.dtype)))
        counter, current, goes_on = c.apply(_count, *bounds), c.register(), c.register()

        def advance(r: Registers) -> None:
            r[current] = value = next(r[counter], None)
            r[goes_on] = value is not None

        is_parallel = loop.kind is n.LoopKind.PARALLEL
        if is_parallel:
            title = f"the parallel loop over `{loop.var.name}`"
            c.apply(lambda races: races.loops.append(ParallelLoop(title)), RACES)
        c.jump(head := Block(), head)
        c.add(advance)
        end = c.branch(goes_on)
        if is_parallel:
            c.apply(lambda races, value: setattr(races.loops[-1], "iteration", value), RACES, current)
        self.parallel_depth += is_parallel
        with c.scope():
            c.names[loop.var] = current
            yield self.repeat(_Loop(head, end), loop.body)
        self.parallel_depth -= is_parallel
        if is_parallel:
            c.apply(lambda races: races.loops.pop(), RACES)

    def repeat(self, loop: _Loop, body: n.Body) -> Task[None]:
        self.loops.append(loop)
        yield self.body(body)
        self.loops.pop()
        self.c.jump(loop.head, loop.end)

    def leave(self, value: n.Expr | None) -> Task[None]:
        if value is not None:
            self.c.copy((yield converted(self.c, value, self.c.result)), RESULT)
        self.c.jump(None)

    def check(self, stmt: n.Assert) -> Task[None]:
        c, parts = self.c, []
        end = c.branch(c.apply(lambda holds: not holds, (yield expression(c, stmt.condition))))
        with c.scope():
            for part in stmt.message:
                parts.append((yield converted(c, part, ANY)))
        has_place = c.func.is_packed or (stmt.kind is not None and not c.is_source)
        c.apply(partial(_fail, stmt, has_place), *parts)
        c.jump(None, end)


def _as_launch(stmt: n.Stmt) -> n.LaunchThread | None:
    if isinstance(stmt, n.Attr) and isinstance(stmt.subject, n.IterVar):
        is_launch = stmt.key in ("thread_extent", "virtual_thread")
        return n.LaunchThread(stmt.value, stmt.subject.var, stmt.subject.thread) if is_launch else None
    return stmt if isinstance(stmt, n.LaunchThread) else None


def _count(start: int, stop: int, step: int) -> Any:
    if not step:
        raise Failure(ValueError, "the step of a loop cannot be zero")
    return iter(range(start, stop, step))


def _note_assignment(var: n.Var, sharing: int, races: Races) -> None:
    races.found += [f"a race on `{var.name}`: {race}" for loop in races.loops[-sharing:] if (race := loop.write(var))]


def _fail(stmt: n.Assert, has_place: bool, *parts: Any) -> None:
    name, text = stmt.kind, "".join(map(str, parts)) if parts else f"assert {stmt.condition.script()[:200]}"
    if name is None and (named := _NAMED_KIND.match(text)):
        name, text = named[1], text[named.end() :]
    kind = getattr(builtins, name or "AssertionError", None)
    if not (isinstance(kind, type) and issubclass(kind, Exception)) or issubclass(kind, UnicodeError | ExceptionGroup):
        kind, text = RuntimeError, f"{name}: {text}"
    raise kind(text) if has_place else Failure(kind, text)
