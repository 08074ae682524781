"""Cuts a loop at its borders and seams, so that its long stretches have none.

A border is written as a condition, as a clamped index or as one that wraps around.
"""

from __future__ import annotations

from itertools import pairwise

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.borders import Border, borders
from tscript.analysis.nests import contiguous_loop, has_loops, mentions
from tscript.arith.polynomials import Polynomial
from tscript.autoschedule.estimates import span_of
from tscript.autoschedule.plan import Plan, is_parallel, loops_in, outermost_loops, size_of
from tscript.core.dtypes import INT64
from tscript.nodes import Expr, For, IntImm, Var
from tscript.nodes.traversal import walk
from tscript.schedule.counting import extreme
from tscript.schedule.primitives.partition import cut
from tscript.schedule.primitives.reorder import reorder
from tscript.schedule.sites import Site
from tscript.transforms.loops import is_counted
from tscript.transforms.substitute import defined_variables

_LONG = 8  # iterations; fewer do not fill a vector
_MAX_NODES = 2400  # in all the pieces of a cut loop together


def cut_borders(plan: Plan) -> None:
    done: set[Var] = set()
    tiles = {step.result[0].var for step in plan.sch.steps if step.primitive.name == "tile"}  # these loops stay whole
    for site in (each for each in plan.loops() if each.stmt.var not in tiles):
        if site.stmt.var in done or not any(_borders(site, each, []) for each in loops_in(site.stmt)):
            done.update(each.var for each in loops_in(site.stmt))
        elif (band := plan.band(site)) and not _has_rows_inside(plan, band) and (chosen := _chosen(site, band)):
            plan.tries(_cut, plan, band, *chosen, done)


def _has_rows_inside(plan: Plan, band: list[For]) -> bool:
    """Whether the loop to cut stands below the band, as it does after a line that names a row's neighbours."""
    for site in map(plan.site, outermost_loops(band[-1].body)):
        across = contiguous_loop(inner, site.facts) if (inner := plan.band(site)) else None
        if across and (chosen := _chosen(site, inner)) and chosen[0] is across:
            return True
    return False


def _chosen(site: Site[For], band: list[For]) -> tuple[For, list[Expr]] | None:
    """The loop to cut, and where: the future vector loop, or else the next if that is short or in a contraction."""
    across = contiguous_loop(band, site.facts) or band[-1]
    is_short = (span_of(across, site.facts).value or _LONG) < _LONG
    others = [each for each in reversed(band) if each is not across]
    for loop in [across] * (not is_short) + others[: is_short or _is_contraction(band)]:
        cuts = _cuts(site, loop, _borders(site, loop, band)) if is_counted(loop) and not is_parallel(loop) else []
        if cuts and (len(cuts) + 1) * size_of(band[-1].body) <= _MAX_NODES:
            return loop, cuts
    return None


def _is_contraction(band: list[For]) -> bool:
    """Whether register tiles would share an operand between rows."""
    deep = [access for access in Accesses(band[-1].body) if access.place.loops]
    lacking = [{each for each in band if not mentions(access.node, each.var)} for access in deep]
    return sum(0 < len(each) < len(band) for each in lacking) > 1


def _cut(plan: Plan, band: list[For], loop: For, cuts: list[Expr], done: set[Var]) -> None:
    serial = [each for each in band if not is_parallel(each)]
    if has_loops(band[-1].body) and _is_contraction(band):  # each piece is then a whole band
        reorder(plan.sch, loop, *(each for each in serial if each is not loop))
    elif loop is contiguous_loop(band, plan.site(band[0]).facts):
        reorder(plan.sch, *(each for each in serial if each is not loop), loop)
    pieces = cut(plan.sch, loop, cuts)
    done.update(each.var for each in band)
    done.update(each.var for piece in pieces for each in loops_in(plan.site(piece).stmt))


def _borders(site: Site[For], loop: For, band: list[For]) -> list[Border]:
    """The loop's borders whose positions depend on no counter of the band."""
    found = borders(loop, set(defined_variables(loop.body)), site.facts)
    return [each for each in found if all(end.variables.isdisjoint(outer.var for outer in band) for end in each)]


def _cuts(site: Site[For], loop: For, found: list[Border]) -> list[Expr]:
    fixed = [(start.value, stop.value) for start, stop in found if start.value is not None and stop.value is not None]
    if (count := span_of(loop, site.facts).value) is None or len(fixed) < len(found):
        return _around_interior(site, loop, found)
    ends = sorted({0, count, *(end for border in fixed for end in border if 0 < end < count)})
    stretches = [
        (first, last)
        for first, last in pairwise(ends)
        if last - first >= _LONG and not any(start <= first < stop for start, stop in fixed)
    ]
    return [IntImm(point, INT64) for point in sorted({end for stretch in stretches for end in stretch} - {0, count})]


def _around_interior(site: Site[For], loop: For, found: list[Border]) -> list[Expr]:
    """The cuts around the interior. A border that grows with a size is taken to end it, and any other to start it."""
    axes = (pair for each in Accesses(loop.body) for pair in zip(each.node.indices, each.buffer.shape, strict=False))
    lengths = [loop.stop, *(size for index, size in axes if mentions(index, loop.var))]
    sizes = {node for node in walk(lengths) if isinstance(node, Var)}

    def grows(form: Polynomial) -> bool:
        return any(scale > 0 and any(sizes & atom.variables for atom in term) for term, scale in form.terms.items())

    narrow = [each for each in found if not grows(each.stop - each.start)]
    starts = {each.stop.key: each.stop.expr(INT64) for each in narrow if not grows(each.stop)}
    stops = {each.start.key: each.start.expr(INT64) for each in narrow if grows(each.stop)}
    sides = (ops.MAX, starts), (ops.MIN, stops)
    return [site.facts.canonical(extreme(op, ends.values())) for op, ends in sides if ends]
