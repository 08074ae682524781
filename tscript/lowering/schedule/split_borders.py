"""Cuts the loop that will run in vectors at its borders and seams, so that its long stretches have none.

A border is written as a condition, as a clamped index or as one that wraps around.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.borders import Border, borders
from tscript.analysis.nests import contiguous_loop, has_loops, independent_band, mentions, nested
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64
from tscript.lowering.schedule.contractions import Contraction
from tscript.lowering.schedule.eligibility import STRAIGHT, LoopContext, optimization
from tscript.nodes import Body, Expr, For, IntImm, PrimFunc, Stmt, Var, build
from tscript.nodes.traversal import statements, walk
from tscript.transforms.loops import constant_count, counted, with_wide_counters
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import defined_variables, refresh

_LONG = 8  # iterations; fewer do not fill a vector
_MAX_NODES = 2000  # of all the pieces


@optimization
def split_borders(nests: LoopContext) -> PrimFunc:
    closed: set[Stmt] = set()

    def rule(loop: For, _: Sequence[Stmt]) -> Body:
        if loop in closed:
            return (loop,)
        result = (loop,) if loop.kind in STRAIGHT else _split(loop, nests)
        closed.update(statements(result or ()))
        return result or (loop,)

    result = nests.rewrite_loops(rule)
    return result if result.body == nests.func.body else simplify(result)


def _split(nest: For, nests: LoopContext) -> Body | None:
    """None if only the loops inside it might gain."""
    if not nests.is_plain(nest) or not any(_borders(each, [], nests) for each in statements(nest) if type(each) is For):
        return None
    nests.made([wide := with_wide_counters(nest, nests.facts)])
    band = independent_band(wide, nests.facts)
    if not (across := contiguous_loop(band, nests.facts)):
        return None
    body = band[-1].body
    if has_loops(body) and (contraction := Contraction.of(band, across, nests)) and contraction.panels:
        return (nest,)  # its borders are met once, as it packs
    order = [*(each for each in band if each is not across), across]
    # A pixel's few channels go with it.
    depth = len(order) - 1 - (len(order) > 1 and (constant_count(across) or _LONG) < _LONG)
    (loop,) = nested(order[depth:], body)
    assert isinstance(loop, For)
    cuts = _cuts(loop, _borders(loop, band, nests), nests)
    if not cuts or (len(cuts) + 1) * sum(1 for _ in walk(loop.body)) > _MAX_NODES:
        return None
    nests.say(nest, f"split the loop over `{loop.var.name}` at its borders, into {len(cuts) + 1} pieces")
    return nests.made(nested(order[:depth], _pieces(loop, cuts)))


def _borders(loop: For, band: list[For], nests: LoopContext) -> list[Border]:
    """Those that are in one place for the whole band."""
    found = borders(loop, set(defined_variables(loop.body)), nests.facts)
    return [each for each in found if all(end.variables.isdisjoint(outer.var for outer in band) for end in each)]


def _cuts(loop: For, found: list[Border], nests: LoopContext) -> list[Expr]:
    fixed = [(start.value, stop.value) for start, stop in found if start.value is not None and stop.value is not None]
    if (count := constant_count(loop)) is None or len(fixed) < len(found):
        return _around_interior(loop, found, nests)
    ends = sorted({0, count, *(end for border in fixed for end in border if 0 < end < count)})
    stretches = [
        (first, last)
        for first, last in pairwise(ends)
        if last - first >= _LONG and not any(start <= first < stop for start, stop in fixed)
    ]
    return [IntImm(cut, INT64) for cut in sorted({end for stretch in stretches for end in stretch} - {0, count})]


def _around_interior(loop: For, found: list[Border], nests: LoopContext) -> list[Expr]:
    """With their order unknown, borders that grow with a size are taken to end it, and the others to start it."""
    axes = (pair for each in Accesses(loop.body) for pair in zip(each.node.indices, each.buffer.shape, strict=True))
    lengths = [loop.stop, *(size for index, size in axes if mentions(index, loop.var))]
    sizes = {node for node in walk(lengths) if isinstance(node, Var)}

    def grows(form: Polynomial) -> bool:
        return any(scale > 0 and any(sizes & atom.variables for atom in term) for term, scale in form.terms.items())

    narrow = [each for each in found if not grows(each.stop - each.start)]
    starts = [each.stop for each in narrow if not grows(each.stop)]
    stops = [each.start for each in narrow if grows(each.stop)]
    sides = (ops.MAX, starts), (ops.MIN, stops)
    return [_extreme(op, ends, nests) for op, ends in sides if ends]


def _extreme(op: ops.Op, forms: list[Polynomial], nests: LoopContext) -> Expr:
    ends = (form.expr(INT64) for form in {form.key: form for form in forms}.values())
    return nests.facts.canonical(reduce(partial(build.apply, op), ends))


def _pieces(loop: For, cuts: list[Expr]) -> Body:
    """They cover the loop once, wherever the cuts lie. Simplifying then settles what it can in each."""
    end = build.apply(ops.MAX, loop.stop, 0)  # less a start, a very negative stop would wrap

    def piece(start: Expr, stop: Expr) -> For:
        count = build.apply(ops.MIN, stop, end) - start
        made = counted(loop.var.name, count, lambda step: refresh(loop.body, {loop.var: start + step}))
        return made.replace(span=loop.span)

    starts = accumulate(cuts, partial(build.apply, ops.MAX), initial=build.const(0, INT64))
    return tuple(map(piece, starts, (*cuts, end)))
