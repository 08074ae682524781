"""How many lanes a loop's vectors have."""

from __future__ import annotations

from tscript.analysis.layouts import unchecked
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.nodes import Assign, Call, Expr, For, Load, Node, Store
from tscript.nodes.traversal import children, walk
from tscript.transforms.widen.accumulations import carried_variables
from tscript.transforms.widen.variance import Variance


def lanes_for(loop: For, facts: Analyzer, vector_bits: int) -> int:
    """How many of the widest varying value a register holds. Counters and addresses, mostly ramps, do not count."""
    variance = Variance(loop, carried_variables(loop))
    widest, pending = 8, list[Node](loop.body)
    while pending:
        node = pending.pop()
        if not variance.varies(node) or (isinstance(node, Call) and _is_counting(node, facts, variance)):
            continue
        if isinstance(node, Load | Store):
            pending += (each for each in walk(node.indices) if isinstance(each, Load))
            pending += [node.value] if isinstance(node, Store) else []
        else:
            pending += children(node)
        if isinstance(node, Store | Assign | Load | Call):
            dtype = node.dtype if isinstance(node, Expr) else node.value.dtype
            widest = max(widest, max(dtype.bits, 32) if dtype.kind == "float" else dtype.bits * dtype.is_number)
    return max(2, min(vector_bits // widest, 1 << loop.var.dtype.limits[1].bit_length() - 1))


def _is_counting(expr: Expr, facts: Analyzer, variance: Variance) -> bool:
    expr = unchecked(expr)  # a ramp is checked only at its ends
    form = facts.form(expr)
    return is_index(expr.dtype) and form.is_stable and form.variables & variance.varying <= {variance.loop.var}
