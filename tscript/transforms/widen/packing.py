"""Gives the steps that have no mask a body in which each iteration handles its neighbouring elements together."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from itertools import groupby

from tscript import ops
from tscript.analysis.control import jumps
from tscript.arith.analyzer import Analyzer
from tscript.core.trampoline import Task, run
from tscript.machine import Machine
from tscript.nodes import Assign, Body, Call, Expr, For, IntImm, Let, Load, Local, Stmt, Store, Var, build
from tscript.nodes.traversal import walk, with_bodies
from tscript.transforms.loops import constant_count, counted, is_counted
from tscript.transforms.substitute import refresh
from tscript.transforms.widen.accumulations import carried_variables
from tscript.transforms.widen.dot_products import is_narrow_product, with_dot_products
from tscript.transforms.widen.groups import columns_per_block, grouped, is_interleaved, is_row
from tscript.transforms.widen.strides import Strides
from tscript.transforms.widen.variance import Variance

_STRAIGHT = (Let, Local, Assign, Store)
_MAX_UNROLLED_NODES = 4000
_MAX_UNROLLED_COUNT = 16


def packed(loop: For, facts: Analyzer, machine: Machine, lanes: int, known: Container[Expr]) -> For:
    """The loop with short vectors in it, which only `widened` takes. `known` memory overlaps no other."""
    if any(jumps(loop.body)):
        return loop
    unrolled = _with_runs(loop, facts, lambda strides, body: _unrolled(body, strides, lanes))
    splits_offsets = machine.has("ssse3")

    def in_dots(strides: Strides, body: Body) -> Body:
        is_apart = all(node.buffer.data in known for node in walk(body) if isinstance(node, Load | Store))
        return with_dot_products(body, strides, splits_offsets=splits_offsets) if is_apart else body

    result = _with_runs(unrolled, facts, _on_straight_runs(in_dots))
    result = _with_runs(result, facts, _on_straight_runs(lambda strides, body: grouped(body, strides, lanes, known)))
    return loop if result.body == unrolled.body else result


def in_terms(loop: For, facts: Analyzer, count: Expr, terms: int) -> For:
    """The first `count` groups of `terms` iterations of a loop that only accumulates, a group to an iteration."""

    def body(group: Var) -> Iterator[Stmt]:
        copies = [refresh(loop.body, {loop.var: group * terms + term}) for term in range(terms)]
        order = {var: number for number, var in enumerate(carried_variables(loop))}
        stmts = [stmt for copy in copies for stmt in copy]
        return iter(sorted(stmts, key=lambda stmt: order[stmt.var] if isinstance(stmt, Assign) else -1))

    made = counted(loop.var.name, count, body, loop.kind).replace(annotations=loop.annotations, span=loop.span)
    facts.bind_all((made,))
    return made


def has_dot_products(loop: For) -> bool:
    return any(isinstance(node, Call) and node.op is ops.DOT_PRODUCT for node in walk(loop.body))


Rewrite = Callable[[Strides, Body], Body]


def _with_runs(loop: For, facts: Analyzer, change: Rewrite) -> For:
    """`change` applied to each body that all lanes run together, inner ones first."""
    strides = Strides(facts, Variance(loop, carried_variables(loop)))

    def changed(body: Body) -> Task[Body]:
        done = []
        for stmt in body:
            done.append(stmt if strides.variance.diverges(stmt) else (yield with_bodies(stmt, changed)))
        facts.bind_all(made := change(strides, tuple(done)))
        return made

    return loop.replace(body=run(changed(loop.body)))


def _on_straight_runs(change: Rewrite) -> Rewrite:
    def on_body(strides: Strides, body: Body) -> Body:
        runs = groupby(body, lambda stmt: isinstance(stmt, _STRAIGHT))
        return tuple(
            stmt for is_straight, each in runs for stmt in (change(strides, (*each,)) if is_straight else each)
        )

    return on_body


def _unrolled(body: Body, strides: Strides, lanes: int) -> Body:
    """Inner loops that walk over neighbouring elements, written out so far that those are in one straight run."""
    done: list[Stmt] = []
    for stmt in body:
        is_open = isinstance(stmt, For) and is_counted(stmt) and not strides.variance.diverges(stmt)
        if isinstance(stmt, For) and is_open and all(isinstance(each, _STRAIGHT) for each in stmt.body):
            done += _by_factor(stmt, _factor(stmt, strides, lanes), strides.facts)
        else:
            done.append(stmt)
    return tuple(done)


def _factor(inner: For, strides: Strides, lanes: int) -> int:
    nodes, count = list(walk(inner.body)), constant_count(inner)
    has_products = any(is_narrow_product(node, strides) for node in nodes)
    factors = [1]
    for node in nodes:
        position = strides.position(node) if isinstance(node, Load | Store) else None
        step = abs(strides.along(position, inner.var) or 0) if position else 0
        if not (position and step):
            continue
        if is_interleaved(position) and (has_products or isinstance(node, Store)):
            factors.append(count if count is not None and count <= _MAX_UNROLLED_COUNT else 1)
        elif is_row(position):
            factors.append(max(columns_per_block(position, lanes) // step, 1))
    factor = max(factors) if count is None else min(max(factors), count)
    return factor if factor * len(nodes) <= _MAX_UNROLLED_NODES else 1


def _by_factor(inner: For, factor: int, facts: Analyzer) -> Iterator[Stmt]:
    def copies(first: Expr) -> Iterator[Stmt]:
        return (stmt for k in range(factor) for stmt in refresh(inner.body, {inner.var: first + k}))

    zero = IntImm(0, inner.var.dtype)
    if factor <= 1 or not facts.exact(inner.stop).is_stable:
        yield inner
    elif constant_count(inner) == factor:
        yield from copies(zero)
    else:
        total = build.apply(ops.MAX, inner.stop, zero)
        yield counted(inner.var.name, total // factor, lambda block: copies(block * factor)).replace(span=inner.span)
        yield refresh(inner.replace(start=total // factor * factor, stop=total))
