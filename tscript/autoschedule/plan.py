"""One function while it is planned: the steps so far, and what planners ask about its loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from tscript.analysis.control import leaves_early
from tscript.analysis.effects import Effects
from tscript.machine import Machine
from tscript.nodes import OPTIMIZE, Body, Buffer, Expr, For, LoopKind, Node, PrimFunc, Stmt, Var
from tscript.nodes.traversal import may_hold_statements, statements, walk
from tscript.schedule.errors import ScheduleError
from tscript.schedule.handles import Loop
from tscript.schedule.legality import require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State

STRAIGHT = (LoopKind.VECTORIZED, LoopKind.UNROLL)  # the kinds of loop that become straight code
_SCHEDULED = "its author has scheduled it"
_FORBIDDEN = "it is marked not to be optimised"
_MOST_GROWTH = 16  # in the number of loops, by the steps of one planner
_MAX_NODES = 3000  # of a nest; the proofs about a longer one take more time than they win


class Declined(ScheduleError):
    """Raised by a planner whose steps turn out not to pay, so that they are undone."""

    def __init__(self) -> None:
        super().__init__("the steps do not pay")


class Plan:
    def __init__(self, func: PrimFunc, effects: Effects, machine: Machine, *, exact: bool) -> None:
        self.sch = State({func.name: func}, effects, seed=0, is_detailed=False)
        self.name, self.machine, self.exact = func.name, machine, exact
        self.closed = _closed_loops(func.body)  # the loops that planners leave alone, each with the reason
        self.in_order: set[Var] = set()  # loops too short for threads, as are the loops inside them
        self.tidied: PrimFunc | None = None  # the function after the last clean-up
        self._independent: dict[For, bool] = {}

    @property
    def func(self) -> PrimFunc:
        return self.sch.functions[self.name]

    def site(self, loop: Loop) -> Site[For]:
        """Where a loop is now. Steps replace its node, but keep its variable."""
        return self.sch.loop(loop)

    def find(self, loop: Loop) -> Site[For] | None:
        """The loop's site, or None if a step has removed the loop."""
        try:
            return self.site(loop)
        except ScheduleError:
            return None

    def tries(self, steps: Callable[..., object], *args: Any) -> bool:
        """Call `steps(*args)`, and say whether it succeeded. If one step is refused, all are undone."""
        try:
            with self.sch.undone_on_error():
                steps(*args)
        except ScheduleError:
            return False
        return True

    def close(self, loops: Iterable[Loop], reason: str) -> None:
        """Keep later planners from these loops, and from those inside them."""
        for site in filter(None, map(self.find, loops)):
            self.closed |= {each.var: reason for each in loops_in(site.stmt)}

    def is_open(self, loop: For) -> bool:
        return loop.var not in self.closed

    def is_in_order(self, site: Site[For]) -> bool:
        return any(each.var in self.in_order for each in (*site.loops, site.stmt))

    def is_scheduled(self, loop: For) -> bool:
        return self.closed.get(loop.var) == _SCHEDULED

    def is_forbidden(self, loop: For) -> bool:
        return self.closed.get(loop.var) == _FORBIDDEN

    def loops(self, *, closed: bool = False) -> Iterator[Site[For]]:
        """Each open loop, or each closed one, outer ones first. Loops that steps make meanwhile get a turn too."""
        seen: set[Var] = set()
        finished: set[Stmt] = set()
        most = _MOST_GROWTH * sum(1 for _ in loops_in(self.func))
        while len(seen) < most and (top := next((stmt for stmt in self.func.body if stmt not in finished), None)):
            for loop in (each for each in loops_in(top) if each.var not in seen):
                seen.add(loop.var)
                before = self.func
                if self.is_open(loop) is not closed:
                    yield self.site(loop)
                if self.func is not before:
                    break
            else:
                finished.add(top)

    def inner_loops_first(self) -> Iterator[Site[For]]:
        """Each loop that is open now, inner ones first. A site is looked up only when it is yielded."""
        for loop in reversed(list(loops_in(self.func))):
            if self.is_open(loop) and (site := self.find(loop)):
                yield site

    def is_independent(self, site: Site[For]) -> bool:
        """Whether its iterations are proved to be free to run in any order."""
        loop = site.stmt
        if loop not in self._independent:
            self._independent[loop] = self.is_movable(site) and not site.carried
        return self._independent[loop]

    def is_movable(self, site: Site[For]) -> bool:
        """Whether it runs all of its iterations, and does nothing that its accesses do not show."""
        is_whole = site.stmt.step is None and not leaves_early(site.stmt.body)
        return is_whole and self.tries(require_seen, site, site.scope.inside)

    def has_threads_around(self, site: Site[For], least: int = 4) -> bool:
        """Whether a loop around it is parallel, or will be."""
        outer = (self.site(loop) for loop in site.loops)
        return any(
            each.stmt.kind is LoopKind.PARALLEL
            or (
                self.is_open(each.stmt)
                and each.facts.interval(each.stmt.stop)[1] >= least
                and self.is_independent(each)
            )
            for each in outer
        )

    def band(self, site: Site[For]) -> list[For]:
        """The independent loops from this one on that are each the whole body of the one before.

        The author's parallel loops keep their places, so one ends a band unless all before it are parallel too.
        """
        band: list[For] = []
        while self.is_open(site.stmt) and self.is_independent(site):
            band.append(loop := site.stmt)
            inner = loop.body[0] if len(loop.body) == 1 else None
            if not isinstance(inner, For) or (is_parallel(inner) and not is_parallel(loop)):
                break
            if not all(site.facts.form(end).is_stable for end in (inner.start, inner.stop)):
                break
            site = self.site(inner)
        return band


def is_parallel(loop: For) -> bool:
    return loop.kind is LoopKind.PARALLEL


def loops_in(root: Node | Body) -> Iterator[For]:
    """All loops in `root`, the outer ones first."""
    return (stmt for stmt in statements(root) if isinstance(stmt, For))


def outermost_loops(body: Iterable[Stmt]) -> list[For]:
    found = walk(body, lambda node: may_hold_statements(node) and not isinstance(node, For))
    return [stmt for stmt in found if isinstance(stmt, For)]


def size_of(root: Node | Body, limit: int = _MAX_NODES) -> int:
    """The count of nodes in `root`, up to `limit + 1`."""
    return sum(1 for _ in islice(walk(root, lambda node: type(node) is not Buffer), limit + 1))


def _closed_loops(body: Body) -> dict[Var, str]:
    closed: dict[Var, str] = {}
    for loop in loops_in(body):
        if loop.var in closed:
            continue
        if not loop.annotations.get(OPTIMIZE, True):
            closed |= dict.fromkeys((each.var for each in loops_in(loop)), _FORBIDDEN)
        elif loop.kind in STRAIGHT:
            closed |= dict.fromkeys((each.var for each in loops_in(loop)), _SCHEDULED)
        elif reason := _why_closed(loop):
            closed[loop.var] = reason
    return closed


def _why_closed(loop: For) -> str | None:
    """Why planners must leave this loop alone, or None. The loops inside it may still be open."""
    is_long = size_of(loop) > _MAX_NODES
    for node in islice(walk(loop), _MAX_NODES * 8):
        if isinstance(node, For) and not node.annotations.get(OPTIMIZE, True):
            return "a loop in it is marked not to be optimised"
        if (isinstance(node, For) and node.kind in STRAIGHT) or (isinstance(node, Expr) and node.dtype.is_vector):
            return _SCHEDULED
    return "its body is too long" if is_long else None
