"""Every fault of a program that shows without a C compiler."""

from __future__ import annotations

from typing import Any

from tscript.analysis.calls import uncalled
from tscript.analysis.effects import reachable
from tscript.core.diagnostics import ScriptError
from tscript.driver import generate, lower, with_callees
from tscript.graph.lowering import refusals, warn_of_refusals
from tscript.graph.steps import NotBuilt
from tscript.nodes import IRModule, Program, as_module


def _without_text(program: Program) -> Program:
    """Reading has warned of the functions that are kept as text."""
    module = as_module(program)
    read = (*module.prim_funcs.values(), *module.graph_funcs.values())
    return module.replace(functions=read) if isinstance(program, IRModule) else program


def graph_faults(program: Program) -> list[ScriptError]:
    """Those of the Relax functions alone. One that is sound but not built, as in TVM's early stages, is a warning."""
    try:
        warn_of_refusals(refusals(as_module(_without_text(program))))
    except ScriptError as error:
        return error.errors
    return []


def build_faults(program: Program, options: dict[str, Any]) -> list[ScriptError]:
    """What lowering and the writing of C find. They stop at the first fault, so then each function is tried alone."""
    functions = as_module(program).prim_funcs
    if not functions:
        return graph_faults(program)
    program = _without_text(program)
    try:
        generate(program, options)
    except NotBuilt:
        whole = graph_faults(program)
    except ScriptError as error:
        whole = error.errors
    else:
        return []
    if whole and (as_module(program).graph_funcs or "params" in options):
        return whole
    if whole and len(functions) == 1:
        return whole
    has_public = any(func.symbol for func in functions.values())
    roots = uncalled(functions)
    faults = []
    for name, func in functions.items():
        try:
            if func.symbol or (name in roots and not has_public):
                generate(with_callees(program, name), options)
            else:
                lower(IRModule(tuple(reachable(func, functions))), **options)
        except ScriptError as error:
            faults += error.at(func.span).errors
    # That a module of private functions has no entry is no fault, since each of them can be built by its name.
    return whole if has_public and not faults else faults
