"""Replaces the loops around a block by the implementation of an intrinsic."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import TypeVar

from tscript.analysis.accesses import Accesses
from tscript.analysis.arithmetic import Arithmetic
from tscript.analysis.dependences import Order, may_meet
from tscript.analysis.nests import mentions, nested
from tscript.analysis.wellformed import check_well_formed
from tscript.diagnostics import ScriptError, did_you_mean, listed
from tscript.nodes import (Assign, AxisKind, Block, Body, Expr, For, If, Init, IRModule, Let, Load, LoopKind, MatchBuffer, Node, PrimFunc, Scope, Stmt, Store, Var, as_module, build, leading_buffers)
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import bodies, children, rewrite, rewrite_statements, statements, walk
from tscript.ops.records import Effect
from tscript.transforms.instantiate import instantiate, without_root
from tscript.transforms.intrinsics import TensorIntrin, resolved
from tscript.transforms.matching import Match, quoted
from tscript.transforms.substitute import defined_variables, refresh, substitute

Program = TypeVar("Program", PrimFunc, IRModule)


def tensorize(node: Program, block_name: str, intrin_name: str | TensorIntrin) -> Program:
    """New IR in which an intrinsic's implementation takes the place of the inner loops around a block.

    The loops must be those of its description, up to names and offsets. If not, a ScriptError says where they differ.
    """
    intrin = resolved(intrin_name)
    func, block = _find(as_module(node), block_name)
    try:
        old, new = _replacement(func, block, intrin)
        result = rewrite(node, lambda each: new if each is old else None, lambda each: each is not old)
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
        raise ScriptError(f"the description has {needed} loops around it, and the program has {len(loops)}")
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


class _Site:
    """The statements that are to be replaced, with what is known about the function that holds them."""

    def __init__(self, func: PrimFunc, body: Body) -> None:
        self.body, self.facts = body, Arithmetic(func)
        self.inits: set[Expr] = set()  # the conditions of the `if`s that stand for a T.init
        self.origins: dict[Node, Node] = {}  # the pointer that each view's is derived from
        for stmt in statements(func):
            if isinstance(stmt, For):
                self.facts.bind_loop(stmt)
            elif isinstance(stmt, Let):
                self.facts.bind(stmt.var, stmt.value)
                self.origins[stmt.var] = self.origin(stmt.value) if isinstance(stmt.value, Var) else stmt.var
            elif isinstance(stmt, MatchBuffer):
                self.origins[stmt.buffer.data] = self.origin(stmt.source.buffer.data)
            for axis in stmt.axes if isinstance(stmt, Block) else ():
                self.facts.bind(axis.var, build.cast(axis.value, axis.var.dtype))

    def origin(self, pointer: Node) -> Node:
        return self.origins.get(pointer, pointer)

    def replaced(self, block: Block, desc: PrimFunc, impl: PrimFunc) -> Body:
        ours, theirs = self._without_blocks(self.body), self._without_blocks(without_root(desc.body))
        loops, inner = _perfect(ours)
        guards: list[Expr] = []
        while len(inner) == 1 and isinstance(only := inner[0], If) and self._is_hoistable(only, loops):
            guards.append(only.condition)
            inner = only.then
        before: Body = ()
        if loops and inner and self._is_init(inner[0]) and not any(map(self._is_init, statements(theirs))):
            first, inner = inner[0], inner[1:]
            assert isinstance(first, If)
            before = self._hoisted_init(f"{block.name}_init", loops, first, inner)
        ours = nested(loops, inner)
        self._check_inits(ours, theirs)
        match = Match(desc, self.facts, _Writes(self, self.body).spare)
        match.check(ours, theirs)
        self._check_apart(match, theirs)
        body = (*before, *instantiate(f"{block.name}_tile", desc, impl, match, self.facts))
        for guard in reversed(guards):
            body = (If(guard, body, span=block.span),)
        return body if len(body) == 1 else (Block(f"{block.name}_o", None, (), body, span=block.span),)

    def _without_blocks(self, body: Body) -> Body:
        """The same computation, with each axis and each name for a value replaced by that value."""
        writes, values = _Writes(self, body), dict[Node, Node]()

        def opened(stmt: Node) -> Body | None:
            if isinstance(stmt, Scope):
                return stmt.body
            if not isinstance(stmt, Block):
                return None
            reduced = [axis for axis in stmt.axes if axis.kind is AxisKind.REDUCE]
            is_first = build.all_of(build.equal(axis.var, axis.start) for axis in reduced)
            inner = (
                *(Let(build.cast(axis.value, axis.var.dtype), axis.var, span=axis.span) for axis in stmt.axes),
                *(_InitIf(is_first, s.body, span=s.span) if isinstance(s, Init) else s for s in stmt.body),
            )
            always = stmt.predicate is None or self._always(stmt.predicate)
            return inner if always or stmt.predicate is None else (If(stmt.predicate, inner, span=stmt.span),)

        def inlined(node: Node) -> Node | Body | None:
            if isinstance(node, Let) and node.var in values:
                return ()
            return values.get(node)

        body = rewrite_statements(body, opened)
        for stmt in statements(body):
            if isinstance(stmt, Let) and stmt.var.dtype.is_number and writes.spare(stmt.value):
                values[stmt.var] = rewrite(stmt.value, values.get)
        body = rewrite_statements(body, lambda stmt: () if isinstance(stmt, Let) and stmt.var in values else None)
        return substitute(body, values)
