"""Makes two loops of one whose counter is divided by a constant: one for the quotient, and one for the remainder.

The accesses of a fused loop, or of an enlarged image, are then contiguous or stay in place.
"""

from __future__ import annotations

from collections.abc import Iterator

from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import has_loops, stride, work
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import Call, For, IntImm, PrimFunc, Var
from tscript.nodes.traversal import walk
from tscript.transforms.loops import counted
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import refresh

_LONG = 8  # iterations; fewer do not fill a vector
_CHEAP = 16  # operations; a body with more gains from vectors even if it must gather


@optimization
def split_divided(nests: LoopContext) -> PrimFunc:
    result = nests.rewrite_loops(lambda loop, _: (_split(loop, nests),))
    return result if result.body == nests.func.body else simplify(result)


def _split(loop: For, nests: LoopContext) -> For:
    size = max(_divisors(loop, nests), default=None) if nests.is_plain(loop) else None
    if size is None or not _pays(loop, size, nests):
        return loop
    nests.say(loop, f"split the loop over `{loop.var.name}` by {size}, which it is divided by")
    factor = IntImm(size, loop.var.dtype)

    def remainders(quotient: Var) -> Iterator[For]:
        inner = counted(loop.var.name, factor, lambda rest: refresh(loop.body, {loop.var: quotient * factor + rest}))
        yield inner.replace(span=loop.span)

    nests.made([outer := counted(loop.var.name, loop.stop // factor, remainders).replace(span=loop.span)])
    return _split(outer, nests)


def _divisors(loop: For, nests: LoopContext) -> Iterator[int]:
    """Those that divide the count evenly, and of whose dividend all but the counter is a multiple."""
    facts = nests.facts
    count, counter = facts.exact(loop.stop), facts.form(loop.var)
    for node in walk(loop.body):
        if not (isinstance(node, Call) and node.op.divides and node.dtype.is_integer):
            continue
        if (size := facts.exact(node.args[1]).value) and 1 < size != count.value and count.is_stable:
            others = facts.exact(node.args[0]) - counter
            scales = (scale for form in (count, others) for scale in (form.constant, *form.terms.values()))
            if loop.var not in others.variables and all(scale % size == 0 for scale in scales):
                yield size


def _pays(loop: For, size: int, nests: LoopContext) -> bool:
    """A division by an outer counter is seldom made, and a short inner loop suits only a cheap body."""
    if not has_loops(loop.body):
        return size >= _LONG or work(loop.body, nests.facts, set()).constant <= _CHEAP
    stores = [access for access in Accesses(loop.body) if access.writes]
    return size >= _LONG and all(stride(store, loop.var, nests.facts) == 1 for store in stores)
