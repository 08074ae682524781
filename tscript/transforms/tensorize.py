"""Replaces the loops around a block by the implementation of an intrinsic."""

from __future__ import annotations

from itertools import permutations
from typing import TypeVar

from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import Dependences, Order
from tscript.analysis.nests import mentions, nested
from tscript.analysis.wellformed import check_well_formed
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.core.diagnostics import ScriptError, did_you_mean, listed
from tscript.core.trampoline import run
from tscript.nodes import (
    AxisKind,
    Block,
    Body,
    Buffer,
    Expr,
    For,
    If,
    Init,
    IRModule,
    Let,
    Load,
    LoopKind,
    MatchBuffer,
    Node,
    PrimFunc,
    Scope,
    Stmt,
    Store,
    Var,
    as_module,
    build,
    leading_buffers,
)
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import bodies, children, rewrite, rewrite_statements, statements, walk
from tscript.ops.records import Effect
from tscript.transforms.instantiate import instantiate, without_root
from tscript.transforms.intrinsics import TensorIntrin, resolved
from tscript.transforms.matching import Match
from tscript.transforms.simplify import Simplifier, simplify
from tscript.transforms.substitute import refresh, substitute

Program = TypeVar("Program", PrimFunc, IRModule)


def tensorize(node: Program, block_name: str, intrin_name: str | TensorIntrin) -> Program:
    """New IR in which an intrinsic's implementation takes the place of the inner loops around a block.

    The loops must be those of its description, up to names and offsets. If not, a ScriptError says where they differ.
    """
    intrin = resolved(intrin_name)
    func, block = _find(as_module(node), block_name)
    try:
        old, new = _replacement(func, block, intrin)
        result = rewrite(node, {old: new}.get)
        check_well_formed(result)
    except ScriptError as error:
        name = intrin_name if isinstance(intrin_name, str) else intrin.desc.name
        message = f"the block `{block_name}` cannot be tensorized with `{name}`: {error.message}"
        raise ScriptError(message, error.span or block.span, error.hint) from None
    return result


def _find(module: IRModule, name: str) -> tuple[PrimFunc, Block]:
    blocks = [(f, stmt) for f in module.prim_funcs.values() for stmt in statements(f) if isinstance(stmt, Block)]
    found = [(func, block) for func, block in blocks if block.name == name]
    if not found:
        known = dict.fromkeys(block.name for _, block in blocks)
        advice = did_you_mean(name, known) or f"there is {listed(map(repr, known)) if known else 'none at all'}"
        raise ValueError(f"there is no block {name!r}; {advice}")
    if found[1:]:
        functions = listed({f"`{func.name}`": None for func, _ in found})
        raise ValueError(f"{len(found)} blocks are named {name!r}, in {functions}: give each a name of its own")
    return found[0]


def _replacement(func: PrimFunc, block: Block, intrin: TensorIntrin) -> tuple[Stmt, Body]:
    """The statement to take out, and those that stand in its place."""
    desc = refresh(intrin.desc)
    needed = _depth(without_root(desc.body)) - _depth(_update(block))
    if needed <= 0:  # the block holds the loops itself
        update = _update(block)
        new = _Site(func, update).replaced(block, desc, intrin.impl)
        return block, (block.replace(body=(*block.body[: len(block.body) - len(update)], *new)),)
    loops = _loops_around(func, block)
    if len(loops) < needed:
        raise ScriptError(f"the description needs {needed} loops around it, and it has {len(loops)}")
    outermost = loops[needed - 1]
    return outermost, _Site(func, (outermost,)).replaced(block, desc, intrin.impl)


def _update(block: Block) -> Body:
    return tuple(stmt for stmt in block.body[leading_buffers(block.body) :] if not isinstance(stmt, Init))


def _depth(body: Body) -> int:
    """Of the deepest loop, outside any T.init."""
    deepest, stack = 0, [(stmt, 0) for stmt in body]
    while stack:
        stmt, depth = stack.pop()
        depth += isinstance(stmt, For)
        deepest = max(deepest, depth)
        stack += [(each, depth) for part in bodies(stmt).values() for each in part if not isinstance(each, Init)]
    return deepest


def _loops_around(func: PrimFunc, block: Block) -> list[For]:
    """The innermost first."""
    parents = {child: parent for parent in (func, *statements(func)) for child in children(parent)}
    path: list[Node] = [block]
    while path[-1] is not func:
        path.append(parents[path[-1]])
    return [each for each in path if isinstance(each, For)]


class _Unwrapped(Analyzer):
    """For axes and indices, which would leave their ranges before their sums could wrap."""

    def exact(self, expr: Expr) -> Polynomial:
        return self.form(expr) if expr.dtype.kind == "int" and expr.dtype.bits >= 32 else super().exact(expr)


def _with_axes(facts: Analyzer, func: PrimFunc) -> Analyzer:
    """With every loop, binding and axis of the function recorded."""
    for stmt in statements(func):
        if isinstance(stmt, For):
            facts.bind_loop(stmt)
        elif isinstance(stmt, Let):
            facts.bind(stmt.var, stmt.value)
        for axis in stmt.axes if isinstance(stmt, Block) else ():
            facts.bind(axis.var, build.cast(axis.value, axis.var.dtype))
    return facts


class _Site:
    """The statements that are to be replaced, with what is known about the function that holds them."""

    def __init__(self, func: PrimFunc, body: Body) -> None:
        self.body = body
        self.facts, self.index_facts = _with_axes(Analyzer(func), func), _with_axes(_Unwrapped(func), func)
        self.origins: dict[Node, Node] = {}  # the pointer that each other one is derived from
        for stmt in statements(func):
            if isinstance(stmt, Let) and stmt.var.dtype.kind == "handle":
                pointers = (each for each in walk(stmt.value) if isinstance(each, Var) and each.dtype.pointee)
                source = next(pointers, stmt.var)
                self.origins[stmt.var] = self.origins.get(source, source)
            elif isinstance(stmt, MatchBuffer):
                self.origins[stmt.buffer.data] = self._memory(stmt.source.buffer)

    def _memory(self, buffer: Buffer) -> Node:
        return self.origins.get(buffer.data, buffer.data)

    def _written(self, body: Body) -> set[Node]:
        return {self._memory(stmt.buffer) for stmt in statements(body) if isinstance(stmt, Store)}

    def _is_unchanging(self, expr: Expr, written: set[Node]) -> bool:
        return not any(
            self._memory(node.buffer) in written
            if isinstance(node, Load)
            else own_effect(node) is not Effect.PURE or getattr(node, "mutable", False)
            for node in walk(expr)
        )

    def replaced(self, block: Block, desc: PrimFunc, impl: PrimFunc) -> Body:
        inner, theirs = self._without_blocks(self.body), self._without_blocks(without_root(desc.body))
        loops: list[For] = []
        guards: list[Expr] = []  # the conditions that hold for all of the loops or for none
        while len(inner) == 1:
            if isinstance(only := inner[0], For):
                loops.append(only)
                inner = only.body
            elif isinstance(only, If) and not only.orelse and self._is_outer(only.condition, loops):
                guards.append(only.condition)
                inner = only.then
            else:
                break
        before: Body = ()
        if inner and isinstance(init := inner[0], Init) and not any(isinstance(s, Init) for s in statements(theirs)):
            inner = inner[1:]
            before = self._hoisted(f"{block.name}_init", init, loops, inner)
        written = self._written(self.body)
        match = Match(desc, self.facts, lambda expr: self._is_unchanging(expr, written))
        match.check(nested(loops, inner), theirs)
        self._check_apart(match, self._written(theirs))
        body = (*before, *instantiate(f"{block.name}_tile", desc, impl, match, self.facts))
        return (If(build.all_of(guards), body, span=block.span),) if guards else body

    def _is_outer(self, condition: Expr, loops: list[For]) -> bool:
        return self.facts.form(condition).is_stable and not mentions(condition, *(loop.var for loop in loops))

    def _without_blocks(self, body: Body) -> Body:
        """With values in the place of axes and other names. What an Init holds is put under its condition."""

        def opened(stmt: Node) -> Body | None:
            if not isinstance(stmt, Block):
                return stmt.body if isinstance(stmt, Scope) else None
            reduced = [axis for axis in stmt.axes if axis.kind is AxisKind.REDUCE]
            is_first = build.all_of(build.equal(axis.var, axis.start) for axis in reduced)
            inner = (
                *(Let(build.cast(axis.value, axis.var.dtype), axis.var, span=axis.span) for axis in stmt.axes),
                *(
                    s.replace(body=(If(is_first, s.body, span=s.span),)) if isinstance(s, Init) else s
                    for s in stmt.body
                ),
            )
            if stmt.predicate is None or is_constant(run(Simplifier(self.facts).expression(stmt.predicate)), 1):
                return inner
            return (If(stmt.predicate, inner, span=stmt.span),)

        body = rewrite_statements(body, opened)
        written, values = self._written(body), dict[Node, Node]()
        for stmt in statements(body):
            if isinstance(stmt, Let) and stmt.var.dtype.is_number and self._is_unchanging(stmt.value, written):
                values[stmt.var] = rewrite(stmt.value, values.get)
        body = rewrite_statements(body, lambda stmt: () if isinstance(stmt, Let) and stmt.var in values else None)
        return substitute(body, values)

    def _hoisted(self, name: str, init: Init, loops: list[For], update: Body) -> Body:
        """The block's T.init in loops of its own, to run before an implementation that only updates."""
        (first,) = init.body
        assert isinstance(first, If)
        self._check_hoistable(first, loops, update)
        kept: list[For] = []
        starts: dict[Var, Expr] = {}
        for loop in loops:
            if self._is_only_at_start(first.condition, loop):
                starts[loop.var] = substitute(loop.start, starts)
            else:
                kept.append(substitute(loop.replace(body=(), kind=LoopKind.SERIAL, thread=None), starts))
        condition = simplify(substitute(first.condition, starts))
        body: Body = (Block(name, None, (), substitute(first.then, starts), span=init.span),)
        if not self._is_outer(condition, kept):
            return refresh(nested(kept, (If(condition, body, span=init.span),)))
        body = refresh(nested(kept, body))
        return body if is_constant(condition, 1) else (If(condition, body, span=init.span),)

    def _is_only_at_start(self, condition: Expr, loop: For) -> bool:
        """Whether a loop has a first iteration, and the condition can hold in no other."""
        facts, start = self.index_facts, self.index_facts.exact(loop.start)
        if loop.step is not None or not facts.is_nonnegative(facts.exact(loop.stop) - start - 1):
            return False
        with facts.scope():
            facts.learn(condition)
            return facts.is_nonnegative(start - facts.exact(loop.var))

    def _check_hoistable(self, init: If, loops: list[For], update: Body) -> None:
        updates, inits = (Accesses(nested(loops, body)) for body in (update, (init,)))
        scope, order = Dependences(self.index_facts, Accesses(nested(loops, (init, *update)))), dict[Var, Order]()
        written = self._written((init, *update))
        pairs = ((a.buffer, b.buffer) for a in updates for b in inits if a.memory is not b.memory)
        meets = any(self._memory(a) is self._memory(b) and self._memory(a) in written for a, b in pairs)
        for loop in loops:
            later = order | {loop.var: Order.LATER}
            meets = meets or loop.step is not None or bool(scope.between(updates, inits, [later]))
            order[loop.var] = Order.SAME
        if meets:
            message = "its T.init cannot be moved before the loops, as it may touch what an earlier iteration does"
            raise ScriptError(message, init.span, "describe the T.init too, or give it a block of its own")

    def _check_apart(self, match: Match, written: set[Node]) -> None:
        """An implementation may take its buffers to be distinct."""
        for first, second in permutations(match.tiles, 2):
            a, b = match.tiles[first], match.tiles[second]
            if first.data not in written or self._memory(a.buffer) is not self._memory(b.buffer):
                continue
            ranges = zip(match.region(first).ranges, match.region(second).ranges, strict=True)
            gaps = (
                self.facts.exact(high.start) - self.facts.exact(low.start + 1 if low.stop is None else low.stop)
                for pair in ranges
                for low, high in (pair, pair[::-1])
            )
            if a.buffer is not b.buffer or not any(map(self.facts.is_nonnegative, gaps)):
                message = (
                    f"the description writes `{first.name}`, which may overlap its `{second.name}` in `{a.buffer.name}`"
                )
                raise ScriptError(message, hint="for work in place, use a description with one buffer for both")
