"""Reshapes loops to the rows of their arrays: short rows that follow each other become one, a counter that is divided
becomes two, and a short loop that decides the counts of others is written out."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import has_loops, mentions, stride
from tscript.autoschedule.estimates import span_of, work
from tscript.autoschedule.plan import Plan, is_parallel, loops_in, size_of
from tscript.nodes import Call, For, Load, Store
from tscript.nodes.traversal import rewrite, walk
from tscript.schedule.primitives.fuse import fuse
from tscript.schedule.primitives.partition import peel
from tscript.schedule.primitives.simplify import simplify
from tscript.schedule.primitives.tile import tile
from tscript.schedule.sites import Site
from tscript.transforms.loops import is_counted

_LONG = 8  # iterations; fewer do not fill a vector
_CHEAP = 16  # operations; a body with more gains from vectors even if it must gather
_SHORT_ROW = 64  # elements
_WHOLE_VECTORS = 16  # a row of a multiple of so many elements wastes no lane
_MOST_STAGES = 16
_MAX_WRITTEN_NODES = 6000


def write_out_stages(plan: Plan) -> None:
    """Unroll a loop over stages whose inner counts double, as in an FFT, so that each stage is planned alone."""
    for site in plan.loops():
        loop = site.stmt
        count = span_of(loop, site.facts).value or 0
        bounds = walk([end for inner in loops_in(loop.body) for end in (inner.start, inner.stop)])
        shifts = (node for node in bounds if isinstance(node, Call) and node.op in (ops.SHIFT_LEFT, ops.SHIFT_RIGHT))
        is_short = 0 < count <= _MOST_STAGES and not is_parallel(loop)
        if is_short and any(mentions(each.args[1], loop.var) for each in shifts):
            nests = [each for each in loop.body if isinstance(each, For)]
            if count * size_of(tuple(nests)) <= _MAX_WRITTEN_NODES:
                plan.tries(peel, plan.sch, loop, count)


def split_divided(plan: Plan) -> None:
    """Tile a loop whose counter is divided by a constant. Its accesses then are contiguous or stay in place."""
    for site in plan.loops():
        size = max(_divisors(site), default=None)
        if size is not None and _pays(site, size):
            plan.tries(lambda site, size: simplify(plan.sch, tile(plan.sch, site.stmt, size)[0]), site, size)


def _divisors(site: Site[For]) -> Iterator[int]:
    """The constants `c` of divisions `(counter + rest) // c` in the loop, where `c` divides `rest` and the count."""
    loop = site.stmt
    divisions = [n for n in walk(loop.body) if isinstance(n, Call) and n.op.divides and n.dtype.is_integer]
    for node in divisions if is_counted(loop) else ():
        facts = site.facts
        count, size = facts.exact(loop.stop), facts.exact(node.args[1]).value
        if size and 1 < size != count.value and count.is_stable:
            others = facts.exact(node.args[0]) - facts.form(loop.var)
            scales = (scale for form in (count, others) for scale in (form.constant, *form.terms.values()))
            if loop.var not in others.variables and all(scale % size == 0 for scale in scales):
                yield size


def _pays(site: Site[For], size: int) -> bool:
    """Whether the split pays: the new inner loop must be long, unless the body is cheap and has no loops."""
    loop = site.stmt
    if not has_loops(loop.body):
        return size >= _LONG or work(loop.body, site.facts).constant <= _CHEAP
    stores = [access for access in Accesses(loop.body) if access.writes]
    return size >= _LONG and all(stride(store, loop.var, site.facts) == 1 for store in stores)


def join_rows(plan: Plan) -> None:
    for site in plan.inner_loops_first():
        rows = site.stmt
        columns = rows.body[0] if len(rows.body) == 1 else None
        if isinstance(columns, For) and _are_one_row(site, columns) and plan.band(site)[1:]:
            plan.tries(fuse, plan.sch, rows, columns)


def _are_one_row(site: Site[For], columns: For) -> bool:
    """Whether the rows are too short for whole vectors, and follow each other in every array."""
    rows, facts = site.stmt, site.facts
    width = span_of(columns, facts).value
    if not width or width % _WHOLE_VECTORS == 0 or width > _SHORT_ROW or is_parallel(rows) or is_parallel(columns):
        return False
    for access in Accesses(columns.body):
        if (stride(access, rows.var, facts), stride(access, columns.var, facts)) not in ((0, 0), (width, 1)):
            return False
    unindexed = rewrite(columns.body, lambda node: node.replace(indices=()) if isinstance(node, Load | Store) else None)
    return not mentions(unindexed, rows.var, columns.var)
