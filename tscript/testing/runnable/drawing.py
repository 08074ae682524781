"""The arguments of a random step of a schedule."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from random import Random
from typing import Any, cast

from tscript import ops
from tscript.analysis.nests import has_loops
from tscript.nodes import Block, For, If, Init, Let, Load, Local, PrimFunc, Store
from tscript.nodes.traversal import walk
from tscript.parser import parse
from tscript.schedule.errors import refusal
from tscript.schedule.intrinsics import TensorIntrin
from tscript.schedule.primitives.hoist import hoistable
from tscript.schedule.schedule import Schedule
from tscript.schedule.sites import Site


class Drawer:
    """Draws the arguments of a step, with a lean towards those that might be accepted."""

    def __init__(self, sch: Schedule, random: Random, dtype: str) -> None:
        self.sch, self.random, self.dtype = sch, random, dtype
        sites = [site.up(site.stmt) for site in sch.sites() if isinstance(site.stmt, For)]
        self.all_loops = sites or [sch.loop(sch.add_unit_loop(self.block))]
        inner = random.choice([site for site in self.all_loops if not has_loops(site.stmt.body)])
        self.loops = [*inner.loops, inner.stmt]
        self.loop = random.choice(self.loops)

    @cached_property
    def blocks(self) -> list[Any]:
        if not (found := self.sch.get_child_blocks("root")):
            raise refusal("earlier steps have left no statement")
        return found

    @cached_property
    def block(self) -> Any:
        return self.random.choice(self.blocks)

    def block_with(self, test: Callable[[Block], bool]) -> list[Any]:
        """A block for which the test holds, if there is one, and a loop around it."""
        block = self.random.choice([each for each in self.blocks if test(self.sch.block(each).stmt)] or self.blocks)
        return [block, self.random.choice(self.sch.get_loops(block) or self.loops)]

    def chain(self, length: int) -> list[Any]:
        start = self.random.randint(0, max(len(self.loops) - length, 0))
        return self.loops[start : start + length]

    def loop_apart(self, block: Any, others: list[Any]) -> Any:
        """One that is around another block, and if possible not around this one."""
        theirs, own = self.sch.get_loops(self.random.choice(others or self.blocks)), self.sch.get_loops(block)
        return self.random.choice([each for each in theirs if each not in own] or self.loops)

    def producer(self) -> Any:
        return self._first_with(self.sch.get_consumers)

    def consumer(self) -> Any:
        return self._first_with(self.sch.get_producers)

    def _first_with(self, neighbours: Callable[[Any], list[Any]]) -> Any:
        return next(filter(neighbours, self.random.sample(self.blocks, len(self.blocks))), self.block)

    def with_loop(self, test: Callable[[Site[For]], object]) -> For:
        """A loop for which the test holds, if there is one."""
        sites = self.random.sample(self.all_loops, len(self.all_loops))
        return next((site.stmt for site in sites if site.stmt.body and test(site)), self.loop)

    def intrinsic(self) -> list[Any]:
        """A copy of a few elements, for the loop that a cache brings."""
        copy = self.sch.cache_read(self.block, 0, "global")
        inner = (self.sch.get_loops(copy) or self.loops)[-1]
        count = getattr(self.sch.loop(inner).stmt.stop, "value", 1)
        size = self.random.choice([each for each in (1, 2, 3, 4, 5) if count % each == 0] + [2])
        return [self.sch.split(inner, [None, size])[1], _copying(size, self.dtype)]

    def siblings(self) -> list[Any]:
        site = self.random.choice([each for each in self.all_loops if len(each.siblings) > 1] or self.all_loops)
        loops = [stmt for stmt in site.siblings if isinstance(stmt, For)]
        return loops[(start := self.random.randint(0, max(len(loops) - 2, 0))) : start + 2]

    def table(self) -> list[Any]:
        loads = [node for node in walk(self.loops[-1].body) if isinstance(node, Load)]
        return [self.loops[-1], self.random.choice(loads) if loads else 0, self.loop]

    def accumulating(self) -> list[Any]:
        """A loop with a dependence, and one around it or itself."""
        site = self.sch.loop(self.with_loop(lambda site: any(site.scope.carried(site.stmt))))
        return [site.stmt, self.random.choice([site.stmt, site.stmt, *site.loops[-1:]])]

    def arguments(self, name: str) -> list[Any]:
        sch, pick, small = self.sch, self.random.choice, self.random.randint(1, 4)
        choices: dict[str, Callable[[], list[Any]]] = {
            "split": lambda: [self.loop, pick([[None, small], [small, None], [2, None, 2], [3, 2]])],
            "fuse": lambda: self.chain(pick([2, 2, 3])),
            "reorder": lambda: self.random.sample(self.loops, min(len(self.loops), pick([2, 2, 3, 4]))),
            "rfactor_order": lambda: self.random.sample(self.loops, min(len(self.loops), pick([2, 2, 3, 4]))),
            "merge": self.siblings,
            "loop_partition": lambda: [self.loop, pick([[1, None], [None, 2], [1, 1]])],
            "add_unit_loop": lambda: [pick([self.loop, self.block])],
            "bind": lambda: [self.loop, "blockIdx.x"],
            "compute_at": lambda: [
                block := self.producer(),
                self.loop_apart(block, sch.get_consumers(block)),
                small > 2,
            ],
            "reverse_compute_at": lambda: [
                block := self.consumer(),
                self.loop_apart(block, sch.get_producers(block)),
                small > 2,
            ],
            "compute_inline": lambda: [self.producer()],
            "reverse_compute_inline": lambda: [self.consumer()],
            "cache_read": lambda: [self.block, pick([0, 0, 1]), pick(["global", "local"])],
            "cache_write": lambda: [self.block, 0, pick(["global", "local"])],
            "set_scope": lambda: [self.producer(), 0, "local"],
            "storage_align": lambda: [self.producer(), 0, 0, 4, 1],
            "transform_layout": lambda: [self.producer(), ("write", 0), pick(_LAYOUTS), pick([None, 7])],
            "decompose_padding": lambda: self.block_with(_pads),
            "decompose_reduction": lambda: self.block_with(lambda block: any(isinstance(s, Init) for s in block.body)),
            "rfactor": lambda: [self.accumulating()[0], pick([0, -1])],
            "promote": lambda: self.accumulating()[:1],
            "prefetch": lambda: [self.loops[-1], self.loops[0], pick("AB")],
            "carry": lambda: self.loops[-1:],
            "hoist": lambda: [self.with_loop(lambda site: hoistable(site)[0])],
            "tensorize": self.intrinsic,
            "tile": lambda: [self.loop, small],
            "cut": lambda: [self.loop, pick([[2], [3, 1], [-1, 9], ["n - 1"], ["i"]])],
            "peel": lambda: [self.loop, pick([1, 2, -1, -2, 7])],
            "shift": lambda: [self.loop, pick([1, -2])],
            "skew": lambda: [self.loops[-1], self.loops[0], pick([1, 2, -1])],
            "distribute": lambda: [self.with_loop(lambda site: site.stmt.body[1:])],
            "jam": lambda: [
                pick([self.loop, sch.tile(self.loops[0], 2)[1]]) if small > 2 else self.loop,
                small % 2 == 0,
            ],
            "version": lambda: [
                self.loop,
                pick(["A.shape[0] > 2", *(each.var > 0 for each in self.loops[: self.loops.index(self.loop)])]),
            ],
            "unswitch": lambda: [self.with_loop(lambda site: isinstance(site.stmt.body[0], If))],
            "expand": lambda: [
                self.with_loop(lambda site: isinstance(site.stmt.body[0], Local)),
                pick(["total", "at"]),
            ],
            "forward": lambda: [self.with_loop(lambda site: isinstance(site.stmt.body[0], Let))],
            "inline": lambda: (sch.get_loops(self.producer()) or self.loops)[:1],
            "clean_up": list,
            "tile_time": lambda: [self.with_loop(lambda site: site.stmt.var.name == "step"), small, pick([1, 3, 6])],
            "parallel_if": lambda: [self.loop, "A.shape[0] > 2"],
            "precompute": self.table,
            "rfactor_within": self.accumulating,
            "rfactor_lanes": lambda: self.loops[-1:],
        }
        return choices.get(name, lambda: [self.loop])()


def _pads(block: Block) -> bool:
    return any(isinstance(stmt, Store) and getattr(stmt.value, "op", None) is ops.IF_THEN_ELSE for stmt in block.body)


_LAYOUTS: list[Callable[..., Any]] = [
    lambda *at: at[::-1],
    lambda *at: (*at[:-1], at[-1] // 4, at[-1] % 4) if at else (0,),
    lambda *at: (*at[:-1], at[-1] * 2 + 1) if at else (1,),
    lambda *at: (*at[:-1], at[-1] // 2) if at else (),
]


@cache
def _copying(size: int, dtype: str) -> str:
    """The name of an intrinsic that copies so many elements."""
    buffers = ", ".join(f'{name}: T.Buffer(({size},), "{dtype}", offset_factor=1)' for name in "XY")
    func = cast("PrimFunc", parse(f"@T.prim_func\ndef copy({buffers}):\n    for i in range({size}): Y[i] = X[i]"))
    TensorIntrin.register(name := f"copy_{size}_{dtype}", func, func, override=True)
    return name
