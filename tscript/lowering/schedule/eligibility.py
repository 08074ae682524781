"""Which loops the optimiser may touch, and the frame that its passes share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps

from tscript import ops
from tscript.analysis.control import leaves_early
from tscript.analysis.memory import Memory, known_memory
from tscript.analysis.nests import has_loops
from tscript.arith.analyzer import Analyzer
from tscript.core.trampoline import Task, run
from tscript.lowering.check.guard_overlap import IN_ORDER
from tscript.lowering.context import Context
from tscript.nodes import Assert, Body, Buffer, Call, Expr, For, Load, LoopKind, Node, PrimFunc, Stmt, Store, While
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import bodies, rewrite, statements, walk, with_bodies
from tscript.ops.records import Effect
from tscript.transforms.loops import is_counted

STRAIGHT = (LoopKind.VECTORIZED, LoopKind.UNROLL)  # the kinds of loop that become straight code
_MAX_NODES = 2000
_MAX_SCHEDULED_NODES = 20_000


class LoopContext:
    """One function, as a pass of the optimiser sees it."""

    def __init__(self, func: PrimFunc, context: Context) -> None:
        self.func, self.context, self.options = func, context, context.options
        self._obstacles: dict[tuple[For, bool], str | None] = {}

    @cached_property
    def facts(self) -> Analyzer:
        return Analyzer.of(self.func)

    @cached_property
    def memory(self) -> dict[Expr, Memory]:
        return known_memory(self.func)

    def obstacle(self, loop: For, *, vectors: bool = False) -> str | None:
        """Why a loop must stay as it is, if it must. With `vectors`, scheduled code will do too."""
        if (loop, vectors) not in self._obstacles:
            self._obstacles[loop, vectors] = self._first_obstacle(loop, vectors)
        return self._obstacles[loop, vectors]

    def _first_obstacle(self, loop: For, vectors: bool) -> str | None:
        for count, node in enumerate(walk(loop, lambda node: type(node) is not Buffer)):
            if count > (_MAX_SCHEDULED_NODES if vectors else _MAX_NODES):
                return "its body is too long"
            if node.roles.child_names and (reason := self._hindrance(node, vectors)):
                return reason
        if any(isinstance(inner, For) and leaves_early(inner.body) for inner in statements(loop)):
            return "it may end early"
        return None

    def _hindrance(self, node: Node, vectors: bool) -> str | None:
        if isinstance(node, For) and node.kind is not LoopKind.SERIAL and not vectors:
            return "its author has scheduled it"
        if isinstance(node, While) or (isinstance(node, For) and not is_counted(node)):
            return "the count of a loop is not known before it starts"
        if isinstance(node, Load | Store) and node.buffer.data not in self.memory:
            return f"`{node.buffer.name}` is a view of a raw pointer, which may overlap anything"
        if isinstance(node, Assert):
            return "it has an assert"
        if isinstance(node, Expr):
            is_opaque = isinstance(node, Call) and (node.op.effect is Effect.READS or node.op is ops.ADDRESS_OF)
            if own_effect(node) is Effect.WRITES or is_opaque or (node.dtype.is_tagged and isinstance(node, Call)):
                return "it makes a call whose effects are not known"
            if node.dtype.is_vector and not vectors:
                return "it has vectors already"
        return None

    def is_plain(self, stmt: Node) -> bool:
        return isinstance(stmt, For) and self.obstacle(stmt) is None

    def is_scheduled(self, loop: For) -> bool:
        """Whether nothing but its author's schedule keeps the loop from being plain."""
        return self.obstacle(loop) is not None and self.obstacle(loop, vectors=True) is None

    def say(self, node: Node, text: str) -> None:
        self.context.explain(node, text)

    def made(self, body: Iterable[Stmt]) -> Body:
        """Statements that a pass has made, with their loops, bindings and allocations recorded."""
        self.facts.bind_all(made := tuple(body))
        self.memory.update(known_memory(self.func.replace(body=made)))
        return made

    def rewrite_loops(self, rule: Callable[[For, Sequence[Stmt]], Iterable[Stmt]]) -> PrimFunc:
        """Outer loops first, then those inside what replaces them. The rule also gets the statements before a loop."""

        def rewritten(body: Body) -> Task[Body]:
            done: list[Stmt] = []
            for stmt in body:
                for piece in tuple(rule(stmt, done)) if isinstance(stmt, For) else (stmt,):
                    done.append((yield with_bodies(piece, rewritten)))
            return tuple(done)

        return self.func.replace(body=run(rewritten(self.func.body)))

    def rewrite_bodies(self, rule: Callable[[Body], Iterable[Stmt]]) -> PrimFunc:
        """Inner bodies first, but none inside a loop that is to become vectors or straight code."""

        def is_open(node: Node) -> bool:
            is_fixed = isinstance(node, For) and node.kind in STRAIGHT
            return not (is_fixed or isinstance(node, Expr | Buffer))

        def change(node: Node) -> Node | None:
            changed = {
                name: new for name, old in bodies(node).items() if is_open(node) and (new := tuple(rule(old))) != old
            }
            return node.replace(**changed) if changed else None

        return rewrite(self.func, change, is_open)


def optimization(optimize: Callable[[LoopContext], PrimFunc]) -> Callable[[PrimFunc, Context], PrimFunc]:
    """Make a pass of a function on nests. It may take different parameters to be different memory."""

    @wraps(optimize)
    def as_pass(func: PrimFunc, context: Context) -> PrimFunc:
        applies = context.options.optimize and not func.attrs.get(IN_ORDER)
        return optimize(LoopContext(func, context)) if applies and has_loops(func.body) else func

    return as_pass
