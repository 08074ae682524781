"""Statements and whole functions to steps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from operator import eq, not_
from typing import Any, NamedTuple

from tscript import nodes, ops
from tscript.analysis.returns import check_returns
from tscript.analysis.threads import as_launch, axis_of, cooperation, kernel_at
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import ANY
from tscript.core.trampoline import Task, each, run
from tscript.interpreter import buffers, kernels, lanes
from tscript.interpreter.accesses import add_store
from tscript.interpreter.code import ALWAYS, RACES, RESULT, Block, Code, Frame, Launch
from tscript.interpreter.expressions import access, converted, expression, settled
from tscript.interpreter.faults import Failure, exception_named
from tscript.interpreter.races import ParallelLoop, Race, Races
from tscript.nodes.folding import can_drop

_NAMED_KIND = re.compile(r"([A-Z]\w*(?:Error|Exception)): ?", re.ASCII)


class _Loop(NamedTuple):
    head: Block
    end: Block


def translate(code: Code) -> Code:
    func = code.func
    if code.is_source:
        check_returns(func, code.result)
    run(buffers.parameters(code))
    run(_Statements(code).body(func.body))
    return code


class _Statements:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.loops: list[_Loop] = []
        self.parallel_depth = 0
        self.declared_depth: dict[nodes.Var, int] = {}  # how many parallel loops are around each local
        self.on_chip: dict[nodes.Expr, nodes.Stmt] = {}  # the host's allocations that each thread or block makes again
        self.host_locals: set[int] = set()  # those that a kernel only has copies of
        self.in_plain_kernel = False  # one whose threads run as loops

    def body(self, body: nodes.Body, block: nodes.Block | None = None) -> Task[None]:
        code = self.code
        with code.scope():
            for position, stmt in enumerate(body):
                code.span = stmt.span or code.span
                if axis_of(stmt):
                    yield self.threads(kernel_at(body, position))
                    if not isinstance(stmt, nodes.For):
                        return
                else:
                    yield self.init(stmt, block) if isinstance(stmt, nodes.Init) else self.statement(stmt)

    def threads(self, bound: nodes.Body) -> Task[None]:
        """A loop or a launch that binds a thread axis, with the statements that it runs."""
        if self.code.launch:
            yield self.one_thread(self.code.launch, bound)
        elif not self.in_plain_kernel and cooperation(bound) is not None:
            yield self.kernel(bound)
        else:
            outer, self.in_plain_kernel = self.in_plain_kernel, True
            yield self.loop(_as_loop(bound))
            self.in_plain_kernel = outer

    def kernel(self, kernel: nodes.Body) -> Task[None]:
        code, host_loops = self.code, self.loops
        launch = yield kernels.launch_of(code, kernel)
        allocations = [stmt for pointer, stmt in self.on_chip.items() if pointer in code.names]
        self.loops, self.host_locals = [], set(code.mutable)
        with kernels.inside(code, launch):
            for stmt in allocations:
                yield self.statement(stmt)
            yield self.one_thread(launch, kernel)
        self.loops, self.host_locals = host_loops, set()

    def one_thread(self, launch: Launch, bound: nodes.Body) -> Task[None]:
        """A thread runs the one iteration that has its index, if there is one."""
        code, loop, axis = self.code, _as_loop(bound), axis_of(bound[0])
        index = launch.indices[axis]
        values = code.apply(_values, *(yield self.bounds(loop)))
        end = code.branch(code.apply(lambda values, index: index < len(values), values, index))
        outer, self.loops = self.loops, []
        with code.scope():
            code.names[loop.var], launch.axes[loop.var] = code.apply(range.__getitem__, values, index), axis
            yield self.body(loop.body)
        self.loops = outer
        code.start(end)

    def statement(self, stmt: nodes.Stmt) -> Task[None]:
        code = self.code
        match stmt:
            case nodes.Store():
                value = yield expression(code, stmt.value)
                target, indices, mask = yield access(code, stmt.buffer, stmt.indices, stmt.predicate)
                add_store(code, value, target, indices, mask, stmt.value.dtype)
            case nodes.Let():
                code.names[stmt.var] = yield settled(code, stmt.value, stmt.var.dtype)
            case nodes.For():
                yield self.loop(stmt)
            case nodes.DeclBuffer():
                yield buffers.declare(code, stmt.buffer, owns=False)
            case nodes.AllocBuffer():
                self.note_allocation(stmt.buffer.data, stmt)
                yield buffers.declare(code, stmt.buffer, owns=True)
            case nodes.If():
                otherwise, end = code.branch((yield expression(code, stmt.condition))), Block()
                yield self.body(stmt.then)
                code.jump(end, otherwise)
                yield self.body(stmt.orelse)
                code.start(end)
            case nodes.Local() | nodes.Assign():
                yield self.assign(stmt)
            case nodes.Block():
                yield self.block(stmt)
            case nodes.Assert():
                yield self.check(stmt)
            case nodes.Evaluate(value=nodes.Call(op=ops.CALL_PACKED) as unused):
                yield expression(code, unused.replace(dtype=ANY))
            case nodes.Evaluate():
                yield expression(code, stmt.value)
            case nodes.Attr(subject=nodes.Reducer() as reducer):
                code.reducer = reducer
            case nodes.Attr():
                if not can_drop(stmt.value):
                    yield expression(code, stmt.value)
            case nodes.Return():
                yield self.leave(stmt.value)
            case nodes.Break() | nodes.Continue():
                if not self.loops:
                    raise ScriptError("there is no loop to leave", code.span)
                code.jump(self.loops[-1].end if isinstance(stmt, nodes.Break) else self.loops[-1].head)
            case nodes.While():
                head = code.start(Block())
                with code.scope():
                    end = code.branch((yield expression(code, stmt.condition)))
                    yield self.repeat(_Loop(head, end), stmt.body)
            case nodes.Scope():
                yield self.body(stmt.body)
            case nodes.Allocate():
                self.note_allocation(stmt.var, stmt)
                yield buffers.allocation(code, stmt)
            case nodes.AllocateConst():
                buffers.constants(code, stmt)
            case nodes.MatchBuffer():
                yield buffers.match(code, stmt)
            case nodes.Realize():
                yield buffers.declare(code, stmt.region.buffer, owns=True)
            case _:
                raise AssertionError(f"the interpreter lacks {type(stmt).__name__}")

    def note_allocation(self, pointer: nodes.Expr, stmt: nodes.Stmt) -> None:
        if kernels.is_on_chip(pointer):
            self.on_chip[pointer] = stmt

    def assign(self, stmt: nodes.Local | nodes.Assign) -> Task[None]:
        code, var = self.code, stmt.var
        if stmt.value is None:
            value = code.register(lanes.zero(var.dtype))
        else:
            value = yield converted(code, stmt.value, var.dtype)
        if isinstance(stmt, nodes.Local):
            code.names[var], self.declared_depth[var] = code.copy(value), self.parallel_depth
            code.mutable.add(code.names[var])
            return
        if code.variable(var) in self.host_locals:
            raise ScriptError(f"a kernel's threads cannot assign `{var.name}`, which is the host's", code.span)
        code.copy(value, code.variable(var))
        sharing = self.parallel_depth - self.declared_depth[var]
        if sharing:
            code.apply(partial(_note_assignment, var, sharing), RACES)

    def block(self, block: nodes.Block) -> Task[None]:
        code = self.code
        end = code.branch(ALWAYS if block.predicate is None else (yield expression(code, block.predicate)))
        with code.scope():
            for axis in block.axes:
                code.names[axis.var] = yield settled(code, axis.value, axis.var.dtype)
            yield self.body(block.body, block)
        code.start(end)

    def init(self, stmt: nodes.Init, block: nodes.Block | None) -> Task[None]:
        code, end = self.code, Block()
        for axis in block.axes if block else ():
            if axis.kind is nodes.AxisKind.REDUCE:
                code.branch(
                    code.apply(eq, code.names[axis.var], (yield converted(code, axis.start, axis.var.dtype))), end
                )
        yield self.body(stmt.body)
        code.start(end)

    def bounds(self, loop: nodes.For) -> Task[list[int]]:
        step = nodes.IntImm(1, loop.var.dtype) if loop.step is None else loop.step
        return each(converted(self.code, bound, loop.var.dtype) for bound in (loop.start, loop.stop, step))

    def loop(self, loop: nodes.For) -> Task[None]:
        code = self.code
        counter, current, goes_on = code.apply(_count, *(yield self.bounds(loop))), code.register(), code.register()

        def advance(frame: Frame) -> None:
            frame[current] = value = next(frame[counter], None)
            frame[goes_on] = value is not None

        is_parallel = loop.kind is nodes.LoopKind.PARALLEL and not code.launch
        if is_parallel:
            code.apply(Races.enter_loop, RACES, code.register(loop.var.name))
            self.parallel_depth += 1
        head = code.start(Block())
        code.add(advance)
        end = code.branch(goes_on)
        if is_parallel:
            code.apply(Races.start_iteration, RACES, current)
        with code.scope():
            code.names[loop.var] = current
            yield self.repeat(_Loop(head, end), loop.body)
        if is_parallel:
            code.apply(Races.leave_loop, RACES)
            self.parallel_depth -= 1

    def repeat(self, loop: _Loop, body: nodes.Body) -> Task[None]:
        # A thread that continues must wait for the others at the end of the body.
        latch = Block() if self.code.launch else None
        self.loops.append(_Loop(latch or loop.head, loop.end))
        yield self.body(body)
        self.loops.pop()
        if latch:
            self.code.start(latch)
        self.code.jump(loop.head, loop.end)

    def leave(self, value: nodes.Expr | None) -> Task[None]:
        if value is not None:
            self.code.copy((yield converted(self.code, value, self.code.result)), RESULT)
        self.code.jump(None)

    def check(self, stmt: nodes.Assert) -> Task[None]:
        code, parts = self.code, []
        end = code.branch(code.apply(not_, (yield expression(code, stmt.condition))))
        with code.scope():
            for part in stmt.message:
                parts.append((yield converted(code, part, ANY)))
        has_place = code.func.is_packed or (stmt.kind is not None and not code.is_source)
        code.apply(partial(_fail, stmt, has_place), *parts)
        code.jump(None, end)


def _as_loop(bound: nodes.Body) -> nodes.For:
    if launch := as_launch(bound[0]):
        return nodes.For(nodes.IntImm(0, launch.var.dtype), launch.extent, None, launch.var, bound[1:])
    assert isinstance(bound[0], nodes.For)
    return bound[0]


def _values(start: int, stop: int, step: int) -> range:
    if not step:
        raise Failure(ValueError, "the step of a loop cannot be zero")
    return range(start, stop, step)


def _count(start: int, stop: int, step: int) -> Iterator[int]:
    return iter(_values(start, stop, step))


def _note_assignment(var: nodes.Var, sharing: int, races: Races) -> None:
    """The innermost `sharing` parallel loops share the local."""
    for loop in races.loops[-sharing:]:
        if isinstance(loop, ParallelLoop) and (race := loop.write(var)):
            races.found.append(Race(f"a race on `{var.name}`: {race}"))


def _fail(stmt: nodes.Assert, has_place: bool, *parts: Any) -> None:
    text = "".join(map(str, parts)) if parts else f"assert {stmt.condition.script()[:200]}"
    name, named = stmt.kind, _NAMED_KIND.match(text)
    if name is None and named:
        name, text = named[1], text[named.end() :]
    kind = exception_named(name or "AssertionError")
    if kind is None:
        kind, text = RuntimeError, f"{name}: {text}"
    raise kind(text) if has_place else Failure(kind, text)
