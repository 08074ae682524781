"""Runs the nests that depend only on weights once. It follows `schedule`, which makes the nests that pack them."""

from __future__ import annotations

from tscript.graph import hoisting
from tscript.lowering.check.guard_overlap import IN_ORDER
from tscript.lowering.context import Context
from tscript.nodes import PrimFunc


def hoist_constants(func: PrimFunc, context: Context) -> list[PrimFunc]:
    applies = context.options.optimize and not func.attrs.get(IN_ORDER)
    return hoisting.hoist_constants(func, context.fresh_name) if applies else [func]
