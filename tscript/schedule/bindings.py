"""Putting new counters and conditions into the body of a loop, in the form that blocks have them."""

from __future__ import annotations

from collections.abc import Mapping

from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import contains
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Axis, AxisKind, Block, Body, Expr, For, If, IntImm, Let, Node, Stmt, Var, build
from tscript.nodes.traversal import rewrite, rewrite_statements, statements, walk
from tscript.transforms.substitute import free_variables, substitute


def axis_over(loop: For, kind: AxisKind) -> Axis:
    """An axis that stands for a loop's counter. It is an int32 or an int64, whatever the counter is."""
    dtype = INT32 if contains(INT32.limits, loop.var.dtype.limits) else INT64
    start, stop = (build.cast(end, dtype) for end in (loop.start, loop.stop))
    return Axis(start, stop, loop.var, Var(f"v{loop.var.name}", dtype), kind)


def counter_of(axis: Axis) -> Expr:
    """The counter that such an axis stands for, as its block sees it."""
    return build.cast(axis.var, axis.value.dtype)


def guarded(body: Body, condition: Expr, facts: Analyzer) -> Body:
    """The body under a stable condition. Loops that hold only blocks get it as their `T.where`, and so stay perfect."""
    if isinstance(condition, IntImm) and condition.value:
        return body
    if not holds_only_blocks(body, facts):
        return (If(condition, body),)

    def rule(stmt: Node) -> Node | None:
        if not isinstance(stmt, Block):
            return None
        return stmt.replace(predicate=build.all_of(each for each in (condition, stmt.predicate) if each is not None))

    return rewrite(body, rule, lambda node: isinstance(node, For))


def holds_only_blocks(body: Body, facts: Analyzer) -> bool:
    outer = (node for node in walk(body, lambda node: isinstance(node, For)) if isinstance(node, Stmt))
    return all(isinstance(stmt, Block) or (isinstance(stmt, For) and has_stable_bounds(stmt, facts)) for stmt in outer)


def has_stable_bounds(loop: For, facts: Analyzer) -> bool:
    return all(facts.form(end).is_stable for end in (loop.start, loop.stop, loop.step) if end is not None)


def with_tidy_axes(body: Body, facts: Analyzer, *, keeps_counters: bool) -> Body:
    """The body with each axis's value in canonical form. `keeps_counters` keeps those of unit loops in them."""

    def tidy(value: Expr) -> Expr:
        if not keeps_counters:
            units = [var for var in free_variables(value) if var in facts.loops and facts.interval(var) == (0, 0)]
            return facts.canonical(substitute(value, dict.fromkeys(units, 0)))
        simple = facts.canonical(value)
        return simple if set(free_variables(simple)) == set(free_variables(value)) else value

    def rule(stmt: Node) -> Node | None:
        if not isinstance(stmt, Block) or not stmt.axes:
            return None
        return stmt.replace(axes=tuple(axis.replace(value=tidy(axis.value)) for axis in stmt.axes))

    return rewrite_statements(body, rule)


def stable_bindings(body: Body, facts: Analyzer) -> dict[Var, Expr]:
    """The values, in terms of other variables, of the integers in a body that can be computed again anywhere."""
    values: dict[Var, Expr] = {}
    for stmt in statements(body):
        if isinstance(stmt, Let) and is_index(stmt.var.dtype) and facts.form(stmt.value).is_stable:
            values[stmt.var] = substitute(stmt.value, values)
    return values


def without_bindings(body: Body, values: Mapping[Var, Expr]) -> Body:
    """The body with values in the place of their names."""
    kept = rewrite_statements(body, lambda stmt: () if isinstance(stmt, Let) and stmt.var in values else None)
    return substitute(kept, values)
