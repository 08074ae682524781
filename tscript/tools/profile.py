"""Times each nest of a function, and each kernel that it calls, by reading the clock around them."""

from __future__ import annotations

import operator
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import HANDLE, INT32, INT64
from tscript.driver import Passes, build, lower, prepared
from tscript.lowering.pipeline import UserPass, is_past
from tscript.nodes import build as make
from tscript.nodes.traversal import may_hold_statements, rewrite, statements, walk
from tscript.testing.arguments import Arguments, copied
from tscript.tools.errors import KernelRaised, Misuse
from tscript.transforms.substitute import refresh

_FEWEST_RUNS = 3


class PartTime(NamedTuple):
    name: str
    calls: int  # of a kernel, in the function's text
    seconds: float  # of them all, in the median run


class Profiler:
    def __init__(self, program: n.Program, name: str, options: dict[str, Any], passes: Passes = ()) -> None:
        options = {name: value for name, value in options.items() if name != "cpu" or isinstance(value, str)}
        module, _ = prepared(program, options)
        options["params"] = None  # they are bound now
        entry = module[name]
        caller = entry.attrs.get(n.C_ENTRY, name)
        if any(isinstance(stmt, n.For) for stmt in statements(module[caller].body)):  # its nests are timed as planned
            module = n.as_module(lower(module, "schedule", passes=passes, **options))
            passes = [each for each in passes if isinstance(each, UserPass) and not is_past(module, each.after)]
        self.parts = dict(_parts(module[caller].body))
        self.calls = Counter(self.parts.values())
        if not self.calls:
            raise Misuse(f"`{name}` has no loop and calls no kernel, so it has no profile")
        self.totals = make.new_buffer("nanoseconds", [len(self.calls)], INT64)
        timed = {name: self._forwarding(module[name], caller), caller: self._timed(module[caller])}
        module = n.IRModule(tuple((module.prim_funcs | timed).values()))
        self.function = build(module, passes=passes, **options)[entry.entry_name]

    def _with_totals(self, func: n.PrimFunc, body: n.Body) -> n.PrimFunc:
        """With a last parameter for the nanoseconds of each part."""
        return refresh(
            func.replace(params=(*func.params, n.Param(n.Var("nanoseconds", HANDLE), self.totals)), body=body)
        )

    def _forwarding(self, entry: n.PrimFunc, caller: str) -> n.PrimFunc:
        def rule(call: n.Node) -> n.Node | None:
            is_wanted = isinstance(call, n.FuncCall) and call.callee == caller
            return call.replace(args=(*call.args, self.totals)) if isinstance(call, n.FuncCall) and is_wanted else None

        return self._with_totals(entry, rewrite(entry.body, rule))

    def _timed(self, func: n.PrimFunc) -> n.PrimFunc:
        totals, now, names = self.totals, make.new_buffer("now", [2], INT64), list(self.calls)

        def clocked(slot: int, change: Callable[[n.Expr, n.Expr], n.Expr]) -> list[n.Stmt]:
            read = make.call(
                ops.CALL_EXTERN, n.StringImm("clock_gettime"), n.IntImm(time.CLOCK_MONOTONIC), now.data, dtype=INT32
            )
            return [n.Evaluate(read), make.store(totals, [slot], change(totals[slot], now[0] * 10**9 + now[1]))]

        def rule(stmt: n.Node) -> list[n.Stmt] | None:
            if not isinstance(stmt, n.Stmt) or stmt not in self.parts:
                return None
            slot = names.index(self.parts[stmt])
            return [*clocked(slot, operator.sub), stmt, *clocked(slot, operator.add)]

        body = rewrite(func.body, rule, lambda node: node not in self.parts and not isinstance(node, n.Expr))
        return self._with_totals(func, (n.AllocBuffer(now), *body))

    def times(self, args: Arguments, seconds: float) -> list[PartTime]:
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
        found = (PartTime(*each, median) for each, median in zip(self.calls.items(), medians, strict=True))
        return sorted(found, key=lambda each: -each.seconds)


def _parts(body: n.Body, depth: int = 0) -> Iterator[tuple[n.Stmt, str]]:
    """The calls and the nests, each with its name. A loop of steps around several nests is looked into."""
    outer = walk(body, lambda node: may_hold_statements(node) and not isinstance(node, n.For | n.While))
    found = [stmt for stmt in outer if isinstance(stmt, n.For | n.While | n.Evaluate)]
    for at, stmt in enumerate(found):
        if isinstance(stmt, n.Evaluate):
            call = stmt.value
            yield from (
                [(stmt, call.callee)] if isinstance(call, n.FuncCall) and not call.callee.endswith("_in_order") else ()
            )
            continue
        is_serial = depth == 0 and getattr(stmt, "kind", n.LoopKind.SERIAL) is n.LoopKind.SERIAL
        inner = list(_parts(stmt.body, depth + 1)) if is_serial else []
        lines = (each.span.line for each in statements(found[at:]) if isinstance(each, n.For | n.While) and each.span)
        # A nest that a step has made, as for a panel, counts with the one that it serves.
        yield from inner if len({name for _, name in inner}) > 1 else [(stmt, f"line {next(lines, '?')}")]
