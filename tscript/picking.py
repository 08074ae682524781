"""One function of a program, apart from the rest."""

from __future__ import annotations

from tscript.analysis.effects import reachable
from tscript.diagnostics import ScriptError
from tscript.nodes import PACKED_PREFIX, IRModule, PrimFunc, as_module

Program = PrimFunc | IRModule


def with_callees(program: Program, name: str) -> Program:
    """The function `name`, made public, with those that it calls, and with its packed entry if it is lowered."""
    from tscript.lowering.pipeline import made_public

    module = as_module(program)
    functions = module.prim_funcs
    if name not in functions:
        raise ScriptError(f"`{name}` is a Relax function, which is only kept as text", module[name].span)
    picked = made_public(functions[name])
    by_symbol = {func.symbol: func for func in functions.values()}
    entry = by_symbol.get(f"{PACKED_PREFIX}{picked.symbol}", picked)
    kept = {func.name: func for func in reachable(entry, functions)} | {name: picked}
    return picked if len(kept) == 1 else IRModule(tuple(kept.values()), span=module.span)
