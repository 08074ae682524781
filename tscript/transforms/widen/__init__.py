"""Runs consecutive iterations of an independent loop in the lanes of vectors, whatever control flow its body has."""

from tscript.transforms.widen.obstacles import why_not_widened
from tscript.transforms.widen.width import lanes_for

VECTORS = "tscript.vectors"  # the annotation of a vectorized loop that asks for several vectors in each step

__all__ = ["VECTORS", "lanes_for", "why_not_widened"]
