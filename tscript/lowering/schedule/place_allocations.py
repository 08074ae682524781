"""Moves each temporary into the innermost loop whose iterations do not share it, and shrinks it to what one uses."""

from __future__ import annotations

from tscript.arith.analyzer import Analyzer
from tscript.lowering.context import Context
from tscript.nodes import PrimFunc
from tscript.nodes.traversal import rewrite_bodies
from tscript.transforms.allocations import Placer


def place_allocations(func: PrimFunc, context: Context) -> PrimFunc:
    return rewrite_bodies(func, Placer(Analyzer.of(func)).placed)
