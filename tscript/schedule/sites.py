"""A statement in its function: the way to it, what is known there, and the function with it replaced."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Generic, TypeVar

from tscript.analysis.accesses import Accesses
from tscript.analysis.dependences import Dependence, Dependences
from tscript.analysis.effects import Effects
from tscript.arith.analyzer import Analyzer
from tscript.core.trampoline import run
from tscript.nodes import Assert, Block, Body, Expr, For, If, Node, PrimFunc, Stmt, build
from tscript.nodes.traversal import bodies
from tscript.transforms.simplify import Simplifier

S = TypeVar("S", bound=Stmt, covariant=True)
Other = TypeVar("Other", bound=Stmt)


@dataclass(eq=False)
class Site(Generic[S]):
    func: PrimFunc
    effects: Effects
    around: tuple[Stmt, ...]  # the outermost first
    stmt: S

    @property
    def path(self) -> tuple[Stmt, ...]:
        return (*self.around, self.stmt)

    @property
    def loops(self) -> list[For]:
        """The loops around the statement."""
        return [each for each in self.around if isinstance(each, For)]

    @property
    def parent(self) -> Site[Stmt] | None:
        return self.up(self.around[-1]) if self.around else None

    @cached_property
    def siblings(self) -> Body:
        """The body that it is in."""
        return _holding(self.around[-1] if self.around else self.func, self.stmt)[1]

    @property
    def position(self) -> int:
        return self.siblings.index(self.stmt)

    def up(self, stmt: Other) -> Site[Other]:
        return Site(self.func, self.effects, self.path[: self.path.index(stmt)], stmt)

    def down(self, child: Other) -> Site[Other]:
        return Site(self.func, self.effects, self.path, child)

    def beside(self, sibling: Other) -> Site[Other]:
        return Site(self.func, self.effects, self.around, sibling)

    def inside(self) -> Iterator[Site[Stmt]]:
        """This statement, and every statement in it."""
        return (Site(self.func, self.effects, around, stmt) for around, stmt in paths((self.stmt,), self.around))

    def earlier(self) -> Iterator[Stmt]:
        """The statements around it, and those before them in their bodies, in the order of the text."""
        for owner, stmt in zip((self.func, *self.around), self.path, strict=True):
            if isinstance(owner, Stmt):
                yield owner
            body = _holding(owner, stmt)[1]
            yield from body[: body.index(stmt)]

    @cached_property
    def given(self) -> list[tuple[Expr, bool]]:
        """The conditions that have been tested on the way to it."""
        found = [(each.condition, True) for each in self.earlier() if isinstance(each, Assert)]
        for owner, stmt in zip(self.around, self.path[1:], strict=True):
            if isinstance(owner, If):
                found.append((owner.condition, stmt in owner.then))
            elif isinstance(owner, Block) and owner.predicate is not None:
                found.append((owner.predicate, True))
        return found

    def outside(self) -> Analyzer:
        """A new analyzer that knows what is around the statement, and so can take another in its place."""
        facts, enclosing = Analyzer(self.func), set(self.around)
        for stmt in self.earlier():
            # New statements in a block may use its axes but not the outer loops, so the axes stay symbols.
            if stmt in enclosing and isinstance(stmt, Block):
                for axis in stmt.axes:
                    facts.bind(axis.var, build.cast(axis.value, axis.var.dtype), inlines=False)
            elif stmt in enclosing or not bodies(stmt):
                facts.bind_own(stmt)
        for loop in self.loops:
            facts.learn_entered(loop)
        for condition, holds in self.given:
            facts.learn(condition, holds)
        return facts

    def scope_of(self, body: Iterable[Stmt]) -> Dependences:
        """The dependences among statements, were they to stand here."""
        facts = self.outside()
        facts.bind_all(body := tuple(body))
        return Dependences(facts, Accesses(body, facts, self.effects), self.given)

    @cached_property
    def facts(self) -> Analyzer:
        facts = self.outside()
        facts.bind_all((self.stmt,))
        return facts

    @cached_property
    def scope(self) -> Dependences:
        return Dependences(self.facts, Accesses((self.stmt,), self.facts, self.effects), self.given)

    @cached_property
    def carried(self) -> list[Dependence]:
        """The dependences between the iterations of this loop."""
        return list(self.scope.carried(self.stmt)) if isinstance(self.stmt, For) else []

    def simplified(
        self, body: Iterable[Stmt], keeping: Iterable[For] | None = None, *, thoroughly: bool = False
    ) -> Body:
        """Statements that are to stand here, with what is known here used. All loops stay, or those of `keeping`."""
        facts = self.outside()
        facts.is_thorough = thoroughly
        return run(_LoopKeeper(facts, keeping).body(tuple(body)))

    def replaced(self, *new: Stmt) -> PrimFunc:
        return self.with_siblings((*self.siblings[: self.position], *new, *self.siblings[self.position + 1 :]))

    def with_inner(self, inner: Site[Stmt], *new: Stmt) -> Body:
        """This statement, with others in the place of one that is inside it or is itself."""
        for owner, child in reversed(list(pairwise(inner.path[len(self.around) :]))):
            name, old = _holding(owner, child)
            position = old.index(child)
            new = (owner.replace(**{name: (*old[:position], *new, *old[position + 1 :])}),)
        return new

    def with_siblings(self, body: Body) -> PrimFunc:
        """The function with `body` in the place of the one that this statement is in."""
        if not self.around:
            return self.func.replace(body=body)
        owner, top = self.up(self.around[-1]), self.up(self.around[0])
        return top.replaced(*top.with_inner(owner, owner.stmt.replace(**{_holding(owner.stmt, self.stmt)[0]: body})))


class _LoopKeeper(Simplifier):
    def __init__(self, facts: Analyzer, kept: Iterable[For] | None) -> None:
        super().__init__(facts)
        self.kept = None if kept is None else {loop.var for loop in kept}

    def on_entry(self, stmt: Stmt) -> Stmt | Sequence[Stmt]:
        for axis in stmt.axes if isinstance(stmt, Block) else ():
            self.facts.bind(axis.var, build.cast(axis.value, axis.var.dtype), inlines=False)
        stays = isinstance(stmt, For) and (self.kept is None or stmt.var in self.kept)
        return stmt if stays else super().on_entry(stmt)


def _holding(owner: Node, stmt: Stmt) -> tuple[str, Body]:
    return next((name, body) for name, body in bodies(owner).items() if stmt in body)


def paths(body: Body, around: tuple[Stmt, ...] = ()) -> Iterator[tuple[tuple[Stmt, ...], Stmt]]:
    """Every statement, after those that are around it."""
    stack = [(around, stmt) for stmt in reversed(body)]
    while stack:
        around, stmt = stack.pop()
        yield around, stmt
        if inner := [each for part in bodies(stmt).values() for each in part]:
            path = (*around, stmt)
            stack += [(path, each) for each in reversed(inner)]


def parting(first: Site[Stmt], second: Site[Stmt]) -> tuple[Site[Stmt], Site[Stmt]] | None:
    """The two statements of one body that hold them. None if one holds the other, or they are in two arms."""
    for a, b in zip(first.path, second.path, strict=False):
        if a is not b:
            return (first.up(a), second.up(b)) if b in first.up(a).siblings else None
    return None
