"""Times each kernel that a function calls, by reading the clock around the calls."""

from __future__ import annotations

import operator
import statistics
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import HANDLE, INT32, INT64
from tscript.driver import Passes, build, prepared
from tscript.nodes import build as make
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.testing.arguments import Arguments, copied
from tscript.tools.errors import KernelRaised, Misuse

_FEWEST_RUNS = 3


class KernelTime(NamedTuple):
    name: str
    calls: int  # in the function's text
    seconds: float  # of them all, in the median run


class Profiler:
    def __init__(self, program: n.Program, name: str, options: dict[str, Any], passes: Passes = ()) -> None:
        module, _ = prepared(program, {name: value for name, value in options.items() if name != "cpu"})
        entry = module[name]
        caller = module[entry.attrs.get(n.C_ENTRY, name)]
        self.calls = Counter(call.callee for stmt in statements(caller.body) if (call := _call_in(stmt)) is not None)
        if not self.calls:
            raise Misuse(f"`{name}` calls no kernel, so it has no profile")
        timed = {caller.name: self._timed(caller, list(self.calls))}
        timed.setdefault(name, self._timed(entry, []))
        module = n.IRModule(tuple((module.prim_funcs | timed).values()))
        self.function = build(module, passes=passes, **options | {"params": None})[entry.entry_name]

    def _timed(self, func: n.PrimFunc, kernels: list[str]) -> n.PrimFunc:
        """With a last parameter for the nanoseconds of each kernel, which it passes on in any other call."""
        totals, now = make.new_buffer("nanoseconds", [len(self.calls)], INT64), make.new_buffer("now", [2], INT64)

        def clocked(slot: int, change: Callable[[n.Expr, n.Expr], n.Expr]) -> list[n.Stmt]:
            read = make.call(
                ops.CALL_EXTERN, n.StringImm("clock_gettime"), n.IntImm(time.CLOCK_MONOTONIC), now.data, dtype=INT32
            )
            return [n.Evaluate(read), make.store(totals, [slot], change(totals[slot], now[0] * 10**9 + now[1]))]

        def rule(stmt: n.Node) -> n.Node | list[n.Stmt] | None:
            if not isinstance(stmt, n.Stmt) or (call := _call_in(stmt)) is None:
                return None
            if not kernels:
                return n.Evaluate(call.replace(args=(*call.args, totals)))
            slot = kernels.index(call.callee)
            return [*clocked(slot, operator.sub), stmt, *clocked(slot, operator.add)]

        params = *func.params, n.Param(n.Var("nanoseconds", HANDLE), totals)
        return func.replace(params=params, body=(n.AllocBuffer(now), *rewrite_statements(func.body, rule)))

    def times(self, args: Arguments, seconds: float) -> list[KernelTime]:
        """The slowest first. The first run only warms up."""
        runs: list[Any] = []
        start = time.perf_counter()
        while len(runs) <= _FEWEST_RUNS or time.perf_counter() - start < seconds:
            runs.append(np.zeros(len(self.calls), "int64"))
            try:
                self.function(*copied(args), runs[-1])
            except Exception as error:
                raise KernelRaised from error
        medians = (statistics.median(run[slot] for run in runs[1:]) / 1e9 for slot in range(len(self.calls)))
        found = (KernelTime(*each, median) for each, median in zip(self.calls.items(), medians, strict=True))
        return sorted(found, key=lambda each: -each.seconds)


def _call_in(stmt: n.Stmt) -> n.FuncCall | None:
    return stmt.value if isinstance(stmt, n.Evaluate) and isinstance(stmt.value, n.FuncCall) else None
