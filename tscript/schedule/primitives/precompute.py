"""`precompute`."""

from __future__ import annotations

from collections.abc import Sequence

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import mentions, nested
from tscript.analysis.regions import bounds
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import range_of
from tscript.core.dtypes import INT64
from tscript.core.trampoline import run
from tscript.nodes import AllocBuffer, Body, Expr, For, If, Let, Load, Node, Store, Var, build
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.ops.records import Effect
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import at_least_zero, is_entered, require_unit_step, safely
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.expressions import Value, expression
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import commit_keeping_kinds, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.mutator import AnalyzingMutator
from tscript.transforms.substitute import free_variables, refresh, substitute

_MOST_FIXED = 64  # an axis that is never longer gets a constant size
_WIDEST = 4096  # a greater bound that no loop gives is that of a type, and no table could be so long


@primitive()
def precompute(
    sch: State, loop: Loop, value: Value, before: Loop, name: str = "table", order: Sequence[Loop] = ()
) -> list[LoopHandle]:
    """Compute a value that a loop uses into a compact table, before an outer loop. It gives the loops that fill it.

        for i, k, j in T.grid(m, n, 4):      for k, j in T.grid(n, 4): table[k, j] = B[j, k] * 2
            C[i, j] += B[j, k] * 2           for i, k, j in T.grid(m, n, 4): C[i, j] += table[k, j]

    The table has an axis for each loop from `before` to `loop` that the value depends on. Those of `order` come last.
    """
    site, outer = sch.loop(loop), sch.loop(before)
    if outer.stmt not in site.path:
        raise refusal(f"the loop over `{outer.stmt.var.name}` is not around the other", outer.stmt)
    facts, inside = outer.facts, outer.scope.inside
    require_seen(outer, inside)
    wanted = expression(value, site)
    key, size = facts.form(wanted).key, sum(1 for _ in walk(wanted))
    alike = (n for n in walk(site.stmt.body) if type(n) is type(wanted) and getattr(n, "dtype", None) is wanted.dtype)
    uses = {node for node in alike if isinstance(node, Expr) and facts.form(node).key == key}
    if not uses or not wanted.dtype.is_number or size == 1:
        raise refusal(f"the loop over `{site.stmt.var.name}` does not compute `{wanted.script()}`", site.stmt)
    wanted = _in_counters(wanted, outer)
    between = [each for each in site.path[len(outer.around) :] if isinstance(each, For)]
    axes = [each for each in between if mentions(wanted, each.var)]
    _require_unchanging(outer, wanted, axes, uses)
    last = [sch.loop(each).stmt for each in order]
    layout = [each for each in axes if each not in last] + [each for each in last if each in axes]
    spans = [_span(each, inside.defined, facts) for each in layout]
    table = build.new_buffer(name, [length for _, length in spans], wanted.dtype)
    indices = tuple(build.cast(each.var, INT64) - start for each, (start, _) in zip(layout, spans, strict=True))
    filling = _filling(outer, site, wanted, uses, axes, Store(wanted, table, indices))
    lookups: dict[Node, Expr] = dict.fromkeys(uses, Load(table, indices))
    changed = site.stmt.replace(body=rewrite(site.stmt.body, lookups.get, lambda node: node not in lookups))
    (rest,) = outer.with_inner(site, changed)
    func = outer.replaced(AllocBuffer(table), *filling, rest)
    if Accesses(outer.loops[:1]).written.isdisjoint(
        node.buffer.data for node in walk(wanted) if isinstance(node, Load)
    ):
        sch.commit(func)
    else:  # the table may hold elements that the loops did not read, and that other threads write
        commit_keeping_kinds(sch, func, filling)
    return [sch.loop_handle(each) for each in statements(filling) if isinstance(each, For)]


def _in_counters(value: Expr, outer: Site[For]) -> Expr:
    """The value with each name that the outer loop binds replaced by its definition."""
    values = {var: each for var, each in outer.facts.values.items() if var in outer.scope.inside.defined}
    for _ in values:
        if values.keys().isdisjoint(free_variables(value)):
            break
        value = substitute(value, values)
    return value


def _require_unchanging(outer: Site[For], value: Expr, axes: list[For], uses: set[Expr]) -> None:
    scope = outer.scope
    changing = (scope.inside.defined | scope.inside.written.intersection(scope.inside.by_variable)) - {
        e.var for e in axes
    }
    for var in changing.intersection(free_variables(value)):
        raise refusal(f"the value depends on `{getattr(var, 'name', '')}`, which the loop sets", outer.stmt)
    if scope.facts.form(value).effect > Effect.READS:
        raise refusal("the value has a check in it, which may not be made ahead", value)
    loads = {node for node in walk((*uses, *(s.value for s in _bindings_of(uses, outer)))) if isinstance(node, Load)}
    reads = [access for access in scope.inside if access.node in loads]
    if found := scope.ordered((access for access in scope.inside if access.writes), reads):
        raise conflict(found, f"the loop may change `{found.first.buffer.name}` before the value reads it")


def _bindings_of(uses: set[Expr], outer: Site[For]) -> list[Let]:
    """The bindings in the outer loop that the uses depend on."""
    used, found = set(walk(uses)), []
    for stmt in reversed(list(statements(outer.stmt))):
        if isinstance(stmt, Let) and stmt.var in used:
            found.append(stmt)
            used.update(walk(stmt.value))
    return found


def _hull(loop: For, inner: set[Var], facts: Analyzer) -> tuple[Polynomial, Polynomial]:
    """A start and a stop for all values of `inner`."""
    require_unit_step(loop)
    start, stop = (bounds(facts, facts.exact(end), inner) for end in (loop.start, loop.stop))
    if start is None or stop is None or not has_stable_bounds(loop, facts):
        raise refusal(f"the range of the loop over `{loop.var.name}` is not known ahead", loop)
    return start[0], stop[1]


def _span(loop: For, inner: set[Var], facts: Analyzer) -> tuple[Expr, Expr]:
    """The first value of an axis of the table, and its size."""
    start, stop = _hull(loop, inner, facts)
    safely(facts, stop - start, loop)
    most = range_of(stop - start)[1]
    if most > _MOST_FIXED and not all(bounds(facts, facts.exact(e), inner, _WIDEST) for e in (loop.start, loop.stop)):
        raise refusal(f"nothing ahead bounds the range of the loop over `{loop.var.name}` but its type", loop)
    length = Polynomial(constant=max(most, 0)) if most <= _MOST_FIXED else at_least_zero(stop - start, facts)
    return safely(facts, start, loop), length.expr(INT64)


def _filling(outer: Site[For], site: Site[For], value: Expr, uses: set[Expr], axes: list[For], store: Store) -> Body:
    facts, inside = outer.facts, outer.scope.inside
    others = inside.defined - {each.var for each in axes}
    loops = []
    for each in axes:
        start, stop = (safely(facts, end, each, each.var.dtype) for end in _hull(each, others, facts))
        loops.append(For(start, stop, None, each.var, ()))
    loads = [node for node in walk(value) if isinstance(node, Load)]
    parameters, filling = {param.buffer for param in outer.func.params}, refresh(nested(loops, (store,)))
    temporaries = [load.buffer.name for load in loads if load.buffer not in parameters]
    guarded = None if temporaries else run((guard := _InRange(outer.outside())).body(filling))
    if guarded is not None and not guard.has_guarded:  # with no condition, a table of weights can be filled once
        return outer.simplified(filling)
    if (certain := _when_certain(outer, site, axes, uses)) is not None:
        return outer.simplified((If(certain, filling),))
    if guarded is None:
        raise refusal(f"the table might read elements of `{temporaries[0]}` that have no value", site.stmt)
    return outer.simplified(guarded)


def _when_certain(outer: Site[For], site: Site[For], axes: list[For], uses: set[Expr]) -> Expr | None:
    """A condition under which the loops evaluate the value at every point of the table, if there is one."""
    facts, inside = outer.facts, outer.scope.inside
    others = inside.defined - {each.var for each in axes}
    if inside.failing or any(mentions((each.start, each.stop), *others) for each in axes):
        return None
    probe = build.new_buffer("probe", (), next(iter(uses)).dtype)
    body = rewrite(site.stmt.body, lambda node: Load(probe, ()) if node in uses else None, lambda n: n not in uses)
    for access in Accesses(outer.with_inner(site, site.stmt.replace(body=body))).by_memory.get(probe.data, ()):
        runs = [
            is_entered(each, facts)
            for each in access.place.loops
            if each.var in others and has_stable_bounds(each, facts)
        ]
        is_plain = access.place.gate is None and len(runs) == len(access.place.loops) - len(axes)
        if is_plain and inside.defined.isdisjoint(free_variables(tuple(runs))):
            return build.all_of(runs)
    return None


class _InRange(AnalyzingMutator):
    """Makes each load that may be out of range give zero there. The original loop never uses such an element."""

    has_guarded = False

    def on_expression(self, expr: Expr) -> Expr:
        if not isinstance(expr, Load):
            return expr
        axes = zip(expr.indices, expr.buffer.shape, strict=True)
        open_axes = [(index, size) for index, size in axes if not self.facts.is_within(self.facts.exact(index), size)]
        if not open_axes:
            return expr
        self.has_guarded = True
        inside = build.all_of(test for index, size in open_axes for test in (index >= 0, index < size))
        return build.call(ops.IF_THEN_ELSE, inside, expr, build.const(0, expr.dtype))
