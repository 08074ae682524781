"""Runs the nests that depend only on weights once. It follows `schedule`, which makes the nests that pack them."""

from __future__ import annotations

from tscript.graph import hoisting
from tscript.lowering.context import Context
from tscript.nodes import PrimFunc


def hoist_constants(func: PrimFunc, context: Context) -> list[PrimFunc]:
    return hoisting.hoist_constants(func, context.fresh_name) if context.optimizes(func) else [func]
