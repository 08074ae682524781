"""Cuts a module into parts that are lowered and compiled apart from each other.

Each function with loops that can be called knowing only its parameters gets a part. A caller in another part sees a
stub in its place, so the caller's C does not change when the function's body does. A callee that cannot be stubbed,
such as a helper that lowering may inline, is copied into each part that calls it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from tscript import ops
from tscript.analysis.calls import callees_of, recursive_in
from tscript.analysis.effects import Effects
from tscript.analysis.nests import has_loops
from tscript.analysis.results import result_of
from tscript.backend_c.names import identifier
from tscript.core.dtypes import VOID
from tscript.lowering.pipeline import is_past
from tscript.nodes import Evaluate, FuncCall, IRModule, PrimFunc, StringImm, build
from tscript.nodes.equality import first_difference, structural_hash


class Part(NamedTuple):
    module: IRModule
    own: tuple[str, ...]  # the functions whose entries and symbols it defines
    stubs: tuple[str, ...] = ()  # those that other parts define


class Partition:
    def __init__(self, module: IRModule) -> None:
        self.module, self.functions = module, module.prim_funcs
        self.effects = Effects(self.functions)
        self.callees = {
            name: dict.fromkeys(callee for callee in callees_of(func) if callee in self.functions)
            for name, func in self.functions.items()
        }

    @cached_property
    def separable(self) -> set[str]:
        """The functions for which a stub can stand."""
        recursive = recursive_in(self.callees)
        return {
            name
            for name, func in self.functions.items()
            if any(param.buffer for param in func.params)
            and all(param.buffer or param.var.dtype.is_number for param in func.params)
            and result_of(func) is VOID
            and self.effects.written_arguments(name) is not None
            and name not in recursive
        }

    @cached_property
    def kernels(self) -> list[str]:
        """The functions that are worth a part each. It is empty if the module is best built whole."""
        looping = [name for name, func in self.functions.items() if has_loops(func.body)]
        entries = [identifier(func.entry_name) for func in self.functions.values() if func.symbol]
        # Lowering has cut each function into several; and only a whole module can report entries that clash.
        if len(looping) < 2 or is_past(self.module, None) or len(set(entries)) < len(entries):
            return []
        found = [name for name in looping if name in self.separable or self.functions[name].symbol]
        return found if len(found) > 1 else []

    def twins(self) -> dict[str, str]:
        """For each kernel that differs from an earlier one only in names, that one."""
        firsts: dict[int, PrimFunc] = {}
        found = {}
        for name in filter(self.separable.__contains__, self.kernels):
            func = self.functions[name].replace(symbol=None)
            first = firsts.setdefault(structural_hash(func), func)
            if first is not func and first_difference(first, func) is None:
                found[name] = first.name
        return found

    def part(self, name: str) -> Part:
        return self._part([name])

    def rest(self, forwarded: Mapping[str, str]) -> Part:
        """The functions that are in no other part, and the twins that are `forwarded`, as calls of their likes."""
        for name, like in forwarded.items():
            func = self.functions[name]
            call = FuncCall(like, tuple(param.buffer or param.var for param in func.params), VOID, span=func.span)
            self.functions[name], self.callees[name] = func.replace(body=(Evaluate(call),)), {like: None}
        apart = set(self.kernels).difference(forwarded)
        called = set(self._closure([callee for name in apart for callee in self.callees[name]]))
        others = [name for name, func in self.functions.items() if func.symbol or name not in called]
        return self._part([name for name in dict.fromkeys((*others, *forwarded)) if name not in apart])

    def _part(self, own: Sequence[str]) -> Part:
        elsewhere = self.separable.intersection(self.kernels).difference(own)
        reached = self._closure(own, elsewhere)
        stubs = tuple(sorted(elsewhere.intersection(reached)))
        functions = {name: self.functions[name].replace(symbol=None) for name in reached}
        functions |= {name: self.functions[name] for name in own} | {name: self._stub(name) for name in stubs}
        return Part(IRModule(tuple(functions.values()), self.module.attrs), tuple(own), stubs)

    def _stub(self, name: str) -> PrimFunc:
        """It has the function's parameters, and may write what the function does."""
        func = self.functions[name]
        written = self.effects.written[name]
        pointers = [param.buffer.data for param in func.params if param.buffer and param.buffer.data in written]
        call = build.call(ops.CALL_EXTERN, StringImm("elsewhere"), *pointers, dtype=VOID)
        return PrimFunc(name, func.params, (Evaluate(call),))

    def _closure(self, names: Sequence[str], leaves: set[str] | frozenset[str] = frozenset()) -> list[str]:
        """These functions and all that they call, but not what `leaves` call."""
        found, seen = list(names), set(names)
        for name in found:
            fresh = [] if name in leaves else [callee for callee in self.callees[name] if callee not in seen]
            seen.update(fresh)
            found += fresh
        return found
