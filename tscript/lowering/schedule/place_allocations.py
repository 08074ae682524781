"""Moves each temporary into the innermost loop whose iterations do not share it, and shrinks it to what one uses."""

from __future__ import annotations

from tscript.lowering.context import Context
from tscript.nodes import PrimFunc
from tscript.transforms.allocations import with_placed_allocations


def place_allocations(func: PrimFunc, context: Context) -> PrimFunc:
    return with_placed_allocations(func)
