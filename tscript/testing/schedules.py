"""Random runs of primitives on generated programs. Each step must be refused, or keep the results and read back.

python -m tscript.testing.schedules 20000
"""

from __future__ import annotations

import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from tscript.analysis.nests import has_loops
from tscript.driver import interpret
from tscript.nodes import For, If, IRModule, Load, Local
from tscript.nodes.traversal import walk
from tscript.parser import parse
from tscript.schedule.errors import ScheduleError
from tscript.schedule.intrinsics import TensorIntrin
from tscript.schedule.schedule import Schedule
from tscript.schedule.sites import Site
from tscript.schedule.trace import Trace
from tscript.testing.runnable.staged import Staged, staged
from tscript.transforms.comparison import assert_structural_equal

_STEPS = 6


@dataclass
class Tally:
    tried: Counter[str] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    failures: dict[int, str] = field(default_factory=dict)


class _Drawer:
    """Draws the arguments of a step, with a lean towards those that might be accepted."""

    def __init__(self, sch: Schedule, random: Random, dtype: str) -> None:
        self.sch, self.random, self.dtype = sch, random, dtype
        self.all_loops: list[Any] = [site for site in sch.sites() if isinstance(site.stmt, For)] or [
            sch.loop(sch.add_unit_loop(self.block))
        ]
        inner = random.choice([site for site in self.all_loops if not has_loops(site.stmt.body)])
        self.loops = [*inner.loops, inner.stmt]
        self.loop = random.choice(self.loops)

    @cached_property
    def blocks(self) -> list[Any]:
        return self.sch.get_child_blocks("root")

    @cached_property
    def block(self) -> Any:
        return self.random.choice(self.blocks)

    def block_with(self, text: str) -> list[Any]:
        """A block whose script has the text, if there is one, and a loop around it."""
        block = self.random.choice([each for each in self.blocks if text in self.sch.get(each).script()] or self.blocks)
        return [block, self.loop_of([block])]

    def chain(self, length: int) -> list[Any]:
        start = self.random.randint(0, max(len(self.loops) - length, 0))
        return self.loops[start : start + length]

    def loop_of(self, blocks: list[Any]) -> Any:
        return self.random.choice(self.sch.get_loops(self.random.choice(blocks or self.blocks)) or self.loops)

    def temporary_writer(self) -> Any:
        return self.random.choice([each for each in self.blocks if self.sch.get_consumers(each)] or self.blocks)

    def consumer(self) -> Any:
        return self.random.choice([each for each in self.blocks if self.sch.get_producers(each)] or self.blocks)

    def with_loop(self, test: Callable[[Any], bool]) -> Any:
        """A loop for which the test holds, if there is one."""
        return self.random.choice(
            [site.stmt for site in self.all_loops if site.stmt.body and test(site.stmt)] or self.loops
        )

    def intrinsic(self) -> list[Any]:
        """A copy of a few elements, for the loop that a cache brings."""
        copy = self.sch.cache_read(self.block, 0, "global")
        inner = self.sch.split(self.sch.get_loops(copy)[-1], [None, size := self.random.randint(1, 3)])[1]
        buffers = ", ".join(f'{name}: T.Buffer(({size},), "{self.dtype}", offset_factor=1)' for name in "XY")
        func = parse(f"@T.prim_func\ndef copy({buffers}):\n    for i in range({size}): Y[i] = X[i]")
        TensorIntrin.register(name := f"copy_{size}_{self.dtype}", func, func, override=True)  # type: ignore[arg-type]
        return [inner, name]

    def siblings(self) -> list[Any]:
        site = self.random.choice([each for each in self.all_loops if len(each.siblings) > 1] or self.all_loops)
        loops = [stmt for stmt in site.siblings if isinstance(stmt, For)]
        return loops[(start := self.random.randint(0, max(len(loops) - 2, 0))) : start + 2]

    def table(self) -> list[Any]:
        loads = [node for node in walk(self.loops[-1].body) if isinstance(node, Load)]
        return [self.loops[-1], self.random.choice(loads) if loads else 0, self.loop]

    def search(self) -> list[Any]:
        loop = self.with_loop(
            lambda loop: isinstance(loop.body[0], If) and " at = " in loop.script() and not has_loops(loop.body)
        )
        return [self.sch.tile(loop, self.random.randint(1, 4))[1]]

    def accumulating(self) -> list[Any]:
        """A loop that leaves some store in place, and one around it or itself."""

        def stays(site: Site[Any]) -> bool:
            return isinstance(site.stmt, For) and any(site.scope.carried(site.stmt))

        site: Any = self.random.choice([each for each in self.sch.sites() if stays(each)] or [self.sch.loop(self.loop)])
        return [site.stmt, self.random.choice([site.stmt, *site.loops[-1:]])]

    def arguments(self, name: str) -> list[Any]:
        sch, pick, small = self.sch, self.random.choice, self.random.randint(1, 4)
        choices: dict[str, Callable[[], list[Any]]] = {
            "split": lambda: [self.loop, pick([[None, small], [small, None], [2, None, 2], [3, 2]])],
            "fuse": lambda: self.chain(pick([2, 2, 3])),
            "reorder": lambda: self.random.sample(self.loops, min(len(self.loops), pick([2, 2, 3, 4]))),
            "merge": lambda: self.siblings(),
            "loop_partition": lambda: [self.loop, pick([[1, None], [None, 2], [1, 1]])],
            "add_unit_loop": lambda: [pick([self.loop, self.block])],
            "bind": lambda: [self.loop, "blockIdx.x"],
            "compute_at": lambda: [block := self.temporary_writer(), self.loop_of(sch.get_consumers(block)), small > 2],
            "reverse_compute_at": lambda: [block := self.consumer(), self.loop_of(sch.get_producers(block)), small > 2],
            "compute_inline": lambda: [self.temporary_writer()],
            "reverse_compute_inline": lambda: [self.consumer()],
            "cache_read": lambda: [self.block, pick([0, 0, 1]), pick(["global", "local"])],
            "cache_write": lambda: [self.block, 0, pick(["global", "local"])],
            "set_scope": lambda: [self.temporary_writer(), 0, "local"],
            "storage_align": lambda: [self.temporary_writer(), 0, 0, 4, 1],
            "transform_layout": lambda: [self.temporary_writer(), ("write", 0), pick(_LAYOUTS), pick([None, 7])],
            "decompose_padding": lambda: self.block_with("= T.if_then_else"),
            "decompose_reduction": lambda: self.block_with("T.init"),
            "rfactor": lambda: [self.accumulating()[0], pick([0, -1])],
            "promote": lambda: self.accumulating()[:1],
            "hoist": lambda: [
                self.with_loop(lambda loop: "[i]" in (text := loop.script()) and text.count("for ") == 1)
            ],
            "tensorize": self.intrinsic,
            "tile": lambda: [self.loop, small],
            "cut": lambda: [self.loop, pick([[2], [3, 1], [-1, 9], ["n - 1"], ["i"]])],
            "peel": lambda: [self.loop, pick([1, 2, -1, -2, 7])],
            "shift": lambda: [self.loop, pick([1, -2])],
            "skew": lambda: [self.loops[-1], self.loops[0], pick([1, 2, -1])],
            "distribute": lambda: [self.with_loop(lambda loop: len(loop.body) > 1)],
            "jam": lambda: [
                pick([self.loop, sch.tile(self.loops[0], 2)[1]]) if small > 2 else self.loop,
                small % 2 == 0,
            ],
            "version": lambda: [
                self.loop,
                pick(["n > 2", *(f"{each.var.name} > 0" for each in self.loops[: self.loops.index(self.loop)])]),
            ],
            "unswitch": lambda: [self.with_loop(lambda loop: isinstance(loop.body[0], If))],
            "expand": lambda: [self.with_loop(lambda loop: isinstance(loop.body[0], Local)), pick(["total", "at"])],
            "precompute": self.table,
            "rfactor_within": self.accumulating,
            "split_search": self.search,
        }
        return choices.get(name, lambda: [self.loop])()


_LAYOUTS: list[Callable[..., Any]] = [
    lambda *at: at[::-1],
    lambda *at: (*at[:-1], at[-1] // 4, at[-1] % 4),
    lambda *at: (*at[:-1], at[-1] * 2 + 1),
    lambda *at: (*at[:-1], at[-1] // 2),
]
_NAMES = (
    *("split", "fuse", "reorder", "compute_at", "reverse_compute_at", "parallel") * 3,
    *("merge", "loop_partition", "add_unit_loop", "vectorize", "unroll", "bind", "compute_inline"),
    *("reverse_compute_inline", "cache_read", "cache_write", "set_scope", "storage_align", "transform_layout"),
    *("decompose_padding", "decompose_reduction", "rfactor", "blockize", "tensorize", "tile", "cut", "peel", "shift"),
    *("skew", "distribute", "jam", "version", "unswitch", "hoist", "expand", "promote", "precompute"),
    *("rfactor_within", "split_search", "simplify"),
)


def _results(module: IRModule, program: Staged) -> list[Any]:
    random = np.random.default_rng(0)
    shapes = (
        [program.sizes.get(size, size) if isinstance(size, str) else size for size in shape] for shape in program.shapes
    )
    arrays = [(random.random(shape) * 9 - 3).astype(program.dtype) for shape in shapes]  # type: ignore[arg-type]
    interpret(module)["main"](*arrays)
    return arrays


def _parameters(module: IRModule) -> list[Any]:
    return [param.buffer and param.buffer.shape for param in module["main"].params]


def run(seed: int, tally: Tally, *, replays: bool = False) -> None:
    """One program, and one run of steps on it."""
    program, random = staged(seed), Random(-seed)
    sch = Schedule(parse(program.text), seed=seed)
    original, is_exact = sch.mod, True
    try:
        wanted = _results(original, program)
    except IndexError:  # with no rows
        return
    try:
        for name in random.choices(_NAMES, k=_STEPS):
            trial, before = sch.copy(), sch.functions
            tally.tried[name] += 1
            try:
                with warnings.catch_warnings(record=True) as said:
                    warnings.simplefilter("always")
                    getattr(trial, name)(*_Drawer(trial, random, program.dtype).arguments(name))
            except ScheduleError:
                continue
            if _parameters(trial.mod) != _parameters(original):
                continue
            assert sch.functions is before, "a copy changed its original"
            sch, is_exact = trial, is_exact and not said and "rfactor" not in name
            tally.accepted[name] += 1
            assert_structural_equal(parse(sch.mod.script()), sch.mod)
            for got, want in zip(_results(sch.mod, program), wanted, strict=True):
                np.testing.assert_allclose(
                    got, want, *((0, 0) if is_exact or program.dtype == "int32" else (1e-3, 1e-2))
                )
        for trace in (
            (Trace.from_python(sch.trace.as_python()), Trace.from_json(sch.trace.as_json())) if replays else ()
        ):
            with warnings.catch_warnings(action="ignore"):
                trace.apply_to_schedule(again := Schedule(original))
            assert_structural_equal(again.mod, sch.mod)
    except Exception:
        steps = "".join(line for line in str(trial.trace).splitlines(keepends=True) if "sch.get_" not in line)
        tally.failures[seed] = f"{program.text}{steps}{name}: {traceback.format_exc(limit=-3)}"


def campaign(seeds: Iterable[int]) -> Tally:
    tally = Tally()
    for seed in seeds:
        run(seed, tally, replays=seed % 8 == 0)
    return tally


def main(count: int, first: int = 0) -> int:
    tally = campaign(range(first, first + count))
    for seed, failure in tally.failures.items():
        print(f"seed {seed}:\n{failure}\n")
    for name in sorted(tally.tried):
        print(f"{name}: {tally.accepted[name]} of {tally.tried[name]}")
    print(f"{len(tally.failures)} of {count} runs failed")
    return int(bool(tally.failures))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
