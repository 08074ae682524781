"""Moving a part of a block, such as its T.init, into loops of its own before one of the block's loops."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from tscript.analysis.nests import mentions, nested
from tscript.core.trampoline import run
from tscript.nodes import NO_ATTRIBUTES, Axis, Block, Body, Expr, For, If, IntImm, Let, Stmt, Var, build
from tscript.schedule.bindings import has_stable_bounds
from tscript.schedule.counting import is_entered
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import labelled
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.primitives.unswitch import holds_only_at_start
from tscript.schedule.sites import Site
from tscript.transforms.simplify import Simplifier
from tscript.transforms.substitute import free_variables, refresh, substitute


def require_may_go_first(outer: Site[For], part: Sequence[Stmt], title: str) -> None:
    """No access in the loop may have to come before one of the part's."""
    scope = outer.scope
    require_seen(outer, scope.inside)
    moved = scope.inside.made_by(*part)
    if found := scope.ordered((each for each in scope.inside.all if each not in moved), moved):
        raise conflict(
            found, f"{title} cannot be moved before the loops, as it may touch what an earlier iteration does"
        )


def hoisted(site: Site[Block], outer: Site[For], name: str, part: Body, when: Expr, fixed: Sequence[Axis]) -> Body:
    """The nest that runs a part of a block wherever `when` holds, which puts the `fixed` axes at their starts."""
    block, facts = site.stmt, outer.facts
    values: dict[Var, Expr] = {}
    loops: list[For] = []
    conditions: list[Expr] = []
    for owner, child in pairwise(site.path[len(outer.around) :]):
        if isinstance(owner, For) and has_stable_bounds(owner, facts):
            require_no_break(owner, nor_continue=True)
            loops.append(
                owner.replace(body=(), start=substitute(owner.start, values), stop=substitute(owner.stop, values))
            )
        elif isinstance(owner, If) and facts.form(owner.condition).is_stable:
            test = substitute(owner.condition, values)
            conditions.append(test if child in owner.then else build.negated(test))
        else:
            raise refusal(f"this stands between the loop and `{block.name}`", owner)
        for stmt in site.up(child).siblings:
            if isinstance(stmt, Let) and facts.form(stmt.value).is_stable:
                values[stmt.var] = substitute(stmt.value, values)
    axes = [axis.replace(value=substitute(axis.value, values)) for axis in block.axes if axis not in fixed]
    first = substitute(
        substitute(when, {axis.var: build.cast(axis.value, axis.var.dtype) for axis in block.axes}), values
    )
    conditions += [substitute(each, values) for each in (block.predicate, first) if each is not None]
    part = substitute(part, values | {axis.var: build.cast(axis.start, axis.var.dtype) for axis in fixed})
    starts: dict[Var, Expr] = {}
    kept: list[For] = []
    for loop in loops:
        is_used = mentions((*(axis.value for axis in axes), *part), loop.var)
        if not is_used and holds_only_at_start(build.all_of(conditions), loop, facts):
            conditions.append(is_entered(loop, facts))
            starts[loop.var] = substitute(loop.start, starts)
        else:
            counter = loop.var.replace(name=f"{loop.var.name}_{name.rpartition('_')[2]}")
            kept.append(substitute(loop.replace(annotations=NO_ATTRIBUTES), starts | {loop.var: counter}))
            starts[loop.var] = counter
    predicate = _simplified(outer, kept, substitute(build.all_of(conditions), starts))
    made = Block(name, None, tuple(axes), part, attrs=block.attrs, span=block.span)
    made = labelled(refresh(substitute(made, starts))).replace(predicate=None if _is_true(predicate) else predicate)
    for var in outer.scope.inside.defined.intersection(free_variables(nested(kept, (made,)))):
        raise refusal(f"it uses `{var.name}`, which has no value before the loop", block)
    return nested(kept, (made,))


def _simplified(outer: Site[For], loops: list[For], condition: Expr) -> Expr:
    facts = outer.outside()
    facts.bind_all(loops)
    simplifier = Simplifier(facts)
    return simplifier.on_operand(run(simplifier.expression(condition)))


def _is_true(condition: Expr) -> bool:
    return isinstance(condition, IntImm) and bool(condition.value)
