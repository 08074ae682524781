"""Puts indices in canonical form, settles the conditions that loop bounds decide, and removes dead code."""

from tscript.lowering.context import Context
from tscript.nodes import PrimFunc
from tscript.transforms import simplify as shared


def simplify(func: PrimFunc, context: Context) -> PrimFunc:
    return shared.simplify(func)
