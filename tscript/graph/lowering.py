"""A module with Relax functions and weights to one of tensor functions."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tscript.analysis.calls import callees_first, callees_of
from tscript.analysis.effects import Effects
from tscript.core.diagnostics import ScriptWarning
from tscript.graph.constants import split_off_constants
from tscript.graph.copies import as_views, in_place
from tscript.graph.emission import Functions
from tscript.graph.entries import add_entries
from tscript.graph.flatten import flatten
from tscript.graph.fusion import fuse
from tscript.graph.layouts import choose_layouts
from tscript.graph.nests import Nests
from tscript.graph.steps import NotBuilt, Step, without_dead_steps
from tscript.graph.weights import Weights
from tscript.nodes import ForeignFunc, IRModule
from tscript.nodes.graphs import GraphFunc


def lower_graphs(
    module: IRModule, names: Sequence[str], params: Mapping[str, Any], *, optimize: bool, keeps_all: bool = False
) -> IRModule:
    """The Relax functions of these names become tensor functions. The other Relax functions are gone, and so are
    the private kernels, unless `keeps_all`."""
    weights, kept = Weights(params, module), module.prim_funcs
    graphs = [module[name] for name in names]
    if graphs and not keeps_all:
        calls = {name: callees_of(func) for name, func in kept.items()}
        roots = [name for name, func in kept.items() if func.symbol]
        helpers = [callee for callees in calls.values() for callee in callees]  # functions that kernels call
        kept = {name: kept[name] for name in callees_first(calls, [*roots, *helpers]) if name in kept}
    functions = Functions([*kept, *(func.name for func in graphs)])
    for func in graphs:
        _lower(func, module, weights, functions, optimize)
    effects = Effects(kept) if params else None
    for func in kept.values():
        functions.made += weights.bound(func, effects, functions.fresh_name) if effects else [func]
    return IRModule(tuple(map(weights.filled, functions.made)), module.attrs, span=module.span)


def refusals(module: IRModule) -> dict[str, NotBuilt]:
    """For each public Relax function that is not built, the reason."""
    found = {}
    for func in module.functions:
        if isinstance(func, ForeignFunc) and func.reason and "private=True" not in func.text.partition("def ")[0]:
            found[func.name] = NotBuilt(func.complaint, func.span)
        elif isinstance(func, GraphFunc) and func.symbol:
            try:
                flatten(func, module, Weights({}, module), optimize=False)
            except NotBuilt as error:
                found[func.name] = error
    return found


def warn_of_refusals(refused: Mapping[str, NotBuilt]) -> None:
    for name, error in refused.items():
        warnings.warn(ScriptWarning(f"`{name}` is not built: {error.message}", error.span), stacklevel=3)


def built_graphs(module: IRModule) -> list[str]:
    refused = refusals(module)
    return [name for name, func in module.graph_funcs.items() if func.symbol and name not in refused]


def _lower(func: GraphFunc, module: IRModule, weights: Weights, functions: Functions, optimize: bool) -> None:
    flat = flatten(func, module, weights, optimize=optimize)
    once, steps, nests = list[Step](), without_dead_steps(flat.steps), Nests()
    if optimize:
        once, steps = split_off_constants(as_views(steps, nests), nests)
        # In the new layouts some transposes are plain copies, and so become views too.
        steps = as_views(choose_layouts(steps, nests), nests)
        once, steps = fuse(once, nests), in_place(fuse(steps, nests))
    add_entries(func, flat, once, steps, functions)
