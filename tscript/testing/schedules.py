"""Random runs of primitives on generated programs. Each step must be refused, or keep the results and read back.

python -m tscript.testing.schedules 20000
"""

from __future__ import annotations

import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np

from tscript.driver import interpret
from tscript.nodes import For, IRModule, LoopKind, Node
from tscript.nodes.traversal import rewrite_statements
from tscript.parser import parse
from tscript.schedule.errors import ScheduleError
from tscript.schedule.legality import CONCURRENT
from tscript.schedule.schedule import Schedule
from tscript.schedule.trace import Trace
from tscript.testing.runnable.drawing import Drawer
from tscript.testing.runnable.staged import Staged, staged
from tscript.transforms.comparison import assert_structural_equal
from tscript.transforms.widen.accumulations import carried_variables, is_regroupable

# For the primitives that few programs allow: what to ask of `staged`.
_NEEDS: dict[str, dict[str, Any]] = {
    "compute_at": {"temporaries": 1},
    "reverse_compute_at": {"temporaries": 1},
    "compute_inline": {"temporaries": 1},
    "reverse_compute_inline": {"temporaries": 1, "last": "elementwise"},
    "merge": {"temporaries": 1},
    "transform_layout": {"temporaries": 1},
    "decompose_padding": {"last": "padded"},
    "decompose_reduction": {"last": "product", "has_blocks": True},
    "rfactor": {"last": "product"},
    "rfactor_within": {"last": "running_total"},
    "rfactor_order": {"last": "product"},
    "rfactor_lanes": {"last": "search"},
    "expand": {"last": "running_total"},
    "hoist": {"last": "running_total"},
    "promote": {"last": "product", "has_blocks": False},
    "carry": {"last": "recurrence"},
    "unswitch": {"last": "switched"},
    "distribute": {"last": "paired"},
    "forward": {"last": "paired"},
    "inline": {"temporaries": 1, "has_blocks": False},
    "clean_up": {"has_blocks": False},
    "tile_time": {"last": "time_steps"},
}
NAMES = (
    *("split", "fuse", "reorder", "parallel", "vectorize", "unroll", "bind", "loop_partition", "add_unit_loop"),
    *("cache_read", "cache_write", "set_scope", "storage_align", "blockize", "tensorize"),
    *("tile", "cut", "peel", "shift", "skew", "jam", "version", "precompute", "simplify", "parallel_if"),
    "prefetch",
    *_NEEDS,
)
_COMMON = ("split", "fuse", "reorder", "parallel", "cache_write", "compute_at", "reverse_compute_at")


@dataclass
class Tally:
    tried: Counter[str] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    failures: dict[int, str] = field(default_factory=dict)


def _results(module: IRModule, program: Staged, sizes: Iterable[int]) -> list[Any]:
    """The arrays after a call with each value of `n`. The interpreter looks for races only in parallel loops."""

    def as_parallel(stmt: Node) -> Node | None:
        if not isinstance(stmt, For) or stmt.kind not in CONCURRENT:
            return None
        carried = carried_variables(stmt) if stmt.kind is LoopKind.VECTORIZED else []
        has_copies = carried and all(is_regroupable(var, stmt) for var in carried)
        return None if has_copies else stmt.replace(kind=LoopKind.PARALLEL, thread=None)

    function, results = interpret(rewrite_statements(module["main"], as_parallel))["main"], []
    for n in sizes:
        random = np.random.default_rng(0)
        shapes = ([n if isinstance(size, str) else size for size in shape] for shape in program.shapes)
        function(*(arrays := [(random.random(shape) * 9 - 3).astype(program.dtype) for shape in shapes]))
        results += arrays
    return results


def _parameters(module: IRModule) -> list[Any]:
    return [param.buffer and param.buffer.shape for param in module["main"].params]


class _Run:
    """The steps so far on one program."""

    def __init__(self, program: Staged, seed: int) -> None:
        self.program, self.random = program, Random(-seed)
        self.sch = self.trial = Schedule(parse(program.text), seed=seed)
        self.original, self.is_exact = self.sch.mod, True
        self.sizes = [3]
        if "n" in program.shapes[0]:
            with suppress(IndexError):  # some programs need a row
                _results(self.original, program, [few := self.random.randint(0, 1)])
                self.sizes.append(few)
        self.wanted = _results(self.original, program, self.sizes)

    def step(self, name: str) -> bool:
        """Whether it is accepted. One that lays out a parameter anew does not count, as callers would differ."""
        self.trial, before = self.sch.copy(), self.sch.functions
        try:
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always")
                getattr(self.trial, name)(*Drawer(self.trial, self.random, self.program.dtype).arguments(name))
        except ScheduleError:
            return False
        assert self.sch.functions is before, "a copy changed its original"
        if _parameters(module := self.trial.mod) != _parameters(self.original):
            return False
        self.sch, self.is_exact = self.trial, self.is_exact and not said and "rfactor" not in name
        assert_structural_equal(parse(module.script()), module)
        for got, want in zip(_results(module, self.program, self.sizes), self.wanted, strict=True):
            if not np.array_equal(got, want):
                assert not self.is_exact and self.program.dtype == "float32", f"{got} is not {want}"
                np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-2)
        return True

    def replay(self) -> None:
        for trace in Trace.from_python(self.sch.trace.as_python()), Trace.from_json(self.sch.trace.as_json()):
            with warnings.catch_warnings(action="ignore"):
                trace.apply_to_schedule(again := Schedule(self.original))
            assert_structural_equal(again.mod, self.sch.mod)


def run(seed: int, tally: Tally) -> None:
    """One run, of two to six steps. The seeds take turns over the primitives, each on a program that suits it."""
    random, featured = Random(seed), NAMES[seed % len(NAMES)]
    program = staged(seed, **_NEEDS.get(featured, {}))
    names = random.choices((*NAMES, *_COMMON * 4), k=random.choice([1, 2, 2, 3, 3, 5]))
    names.insert(random.choice([0, 0, 1, 2]), featured)
    state = _Run(program, seed)
    try:
        for name in names:
            tally.tried[name] += 1
            tally.accepted[name] += state.step(name)
        if random.random() < 0.05:
            state.replay()
    except Exception:
        steps = "".join(line for line in str(state.trial.trace).splitlines(keepends=True) if "sch.get_" not in line)
        tally.failures[seed] = f"{program.text}{steps}{name}: {traceback.format_exc(limit=-3)}"


def campaign(seeds: Iterable[int]) -> Tally:
    tally = Tally()
    for seed in seeds:
        run(seed, tally)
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
